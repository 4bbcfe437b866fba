"""Where the editable prompts are."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent.parent


def packaged_prompts() -> Path:
    """A wheel carries the prompts inside the package; a checkout has them beside it."""
    in_wheel = PACKAGE / "packaged_prompts"
    return in_wheel if in_wheel.is_dir() else PACKAGE.parent / "prompts"


def prompt_folders(home: Path) -> list[Path]:
    """The folders to search, the one that wins first. The home's need not exist."""
    return [home / "prompts", packaged_prompts()]
