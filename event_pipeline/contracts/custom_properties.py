"""The custom properties that hold what the standard has no word for."""

from typing import Any

OTHER_HEADERS = "eventPipelineOtherHeaders"
UNIQUE = "eventPipelineUnique"
PATTERN = "eventPipelinePattern"
OTHER_NAMES = ("eventPipelineAlsoCalled", "eventPipelineNot")
BOUNDS = {"minimum": "eventPipelineMinimum", "maximum": "eventPipelineMaximum"}

PER_PARTNER = "per partner"


def take(element: dict[str, Any], name: str) -> Any:
    """The value of one of ours, which is then no longer among the element's."""
    given = element.get("customProperties") or []
    element["customProperties"] = [each for each in given if each.get("property") != name]
    return next((each.get("value") for each in given if each.get("property") == name), None)
