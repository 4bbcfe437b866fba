"""The `init` command."""

import shlex
from pathlib import Path

import click

from event_pipeline import plugins
from event_pipeline.cli import output
from event_pipeline.matching.prompts import packaged_prompts
from event_pipeline.settings import HOME_VARIABLE, SETTINGS_FILE, find_home

EXAMPLE_SETTINGS = Path(__file__).with_name("example_settings.yaml")


@click.command()
@output.json_option
def init(as_json: bool) -> None:
    """Write a commented settings file, editable copies of the prompts, and inbox/ in the home.

    Whatever is already there is kept as it is.
    """
    home, prompts = find_home(), packaged_prompts()
    settings = EXAMPLE_SETTINGS.read_bytes() + "".join(each.example_settings for each in plugins.every()).encode()
    originals = {SETTINGS_FILE: settings}
    originals |= {f"prompts/{path.relative_to(prompts)}": path.read_bytes() for path in sorted(prompts.rglob("*.md"))}
    is_new = {name: _copy_unless_there(original, home / name) for name, original in originals.items()}
    is_new["inbox/"] = not (home / "inbox").exists()
    (home / "inbox").mkdir(exist_ok=True)

    if as_json:
        created = [name for name in is_new if is_new[name]]
        output.print_json({"home": str(home), "created": created, "kept": [n for n in is_new if n not in created]})
        return
    output.line(f"In {home}:")
    for name, was_created in is_new.items():
        output.line(f"  {'created' if was_created else 'kept':<9}{name}")
    output.line()
    if home == Path.cwd().resolve():
        output.say("Put each partner's files in inbox/PARTNER/, then watch them with: event-pipeline up")
    else:
        # The variable may have been set for this command alone.
        output.say("Put each partner's files in inbox/PARTNER/ there, then watch them with:")
        output.line(f"  {HOME_VARIABLE}={shlex.quote(str(home))} event-pipeline up")


def _copy_unless_there(original: bytes, copy: Path) -> bool:
    copy.parent.mkdir(parents=True, exist_ok=True)
    try:
        with copy.open("xb") as stream:
            stream.write(original)
    except FileExistsError:
        return False
    return True
