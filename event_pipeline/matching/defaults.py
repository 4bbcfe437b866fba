"""The matcher's defaults, apart from it so that settings load quickly."""

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
