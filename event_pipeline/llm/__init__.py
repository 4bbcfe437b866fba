"""The optional language model: one client over several back ends."""
