"""The language model's advice on a plan."""
