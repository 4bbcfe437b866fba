"""Names what is left of a contract's element, once all that has a meaning here has been taken out of it."""

from typing import Any

# These label an element, and demand nothing.
_LABELS = ("id",)
_DEFAULTS: tuple[object, ...] = (None, "", "false", "-1", [], {})


def left_out(place: str, element: dict[str, Any]) -> list[str]:
    names = []
    for key, value in element.items():
        if key in _LABELS or value in _DEFAULTS:
            continue
        if key == "customProperties":
            names += [f"the custom property {each.get('property')}" for each in value]
        elif key == "logicalTypeOptions":
            names += [f"the option {option}" for option, given in value.items() if given not in (None, "false")]
        elif key == "quality":
            names += [f"the quality rule {label_of(each)}" for each in value]
        else:
            names.append(key)
    return [not_carried(place, ", ".join(names))] if names else []


def label_of(rule: dict[str, Any]) -> str:
    kind = rule.get("metric") or rule.get("rule") or f"of type {rule.get('type') or 'text'}"
    name = rule.get("name") or rule.get("id")
    return f'{kind} ("{name}")' if name else kind


def not_carried(place: str, what: str, cause: object = None) -> str:
    return f"{place}: not carried over: {what}{f' ({cause})' if cause else ''}."
