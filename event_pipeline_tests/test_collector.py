import gc
import sys
from threading import Event

import pytest

from event_pipeline import imports


@pytest.mark.parametrize("is_ours", [True, False])
def test_only_the_command_s_own_process_has_its_collector_paused(tmp_path, monkeypatch, is_ours):
    (tmp_path / "watching.py").write_text("import gc\nwas_collecting = gc.isenabled()\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(imports, "process_is_ours", ours := Event())
    monkeypatch.setattr(gc, "freeze", (frozen := Event()).set)
    if is_ours:
        ours.set()

    module = imports.import_for_good("watching")
    del sys.modules["watching"]

    assert module.was_collecting != is_ours == frozen.is_set()
    assert gc.isenabled()
