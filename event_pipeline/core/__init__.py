"""The core: files come in, are planned, pass the gate and are loaded. Start at `run.py`."""
