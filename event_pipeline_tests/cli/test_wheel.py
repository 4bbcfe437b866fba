from pathlib import Path
from zipfile import ZipFile

from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[2]


def files_under(folder):
    found = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(folder).as_posix() for path in found if not path.name.startswith(".")}


def test_the_wheel_holds_every_file_that_the_product_reads(tmp_path):
    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with ZipFile(wheel) as archive:
        packed = {name.removeprefix("event_pipeline/") for name in archive.namelist()}
    needed = files_under(ROOT / "event_pipeline") | {
        f"packaged_prompts/{name}" for name in files_under(ROOT / "prompts")
    }
    for part in ("packaged_prompts/tables/", "cli/samples/", "matching/data/", "ledger/migrations/versions/"):
        assert any(name.startswith(part) for name in needed)
    assert needed - packed == set()
