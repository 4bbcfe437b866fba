"""The rules of a contract's property. Each is either carried over or noted."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from event_pipeline.contracts import custom_properties as custom
from event_pipeline.contracts.bounds import inclusive
from event_pipeline.contracts.documents import is_true
from event_pipeline.contracts.leftovers import label_of, not_carried
from event_pipeline.contracts.patterns import ANYTHING, differs_in_spaces, from_ecma
from event_pipeline.plans.declaration import checked
from event_pipeline.schema.rules import Rules
from event_pipeline.schema.types import ColumnType
from event_pipeline.values.rule_checks import MAX_PATTERN_LENGTH

MAX_VALUE_LENGTH = 1000
_MAX_REPEAT = 1000  # in RE2

# Version 3.1's metrics, then the rules that version 3.0's contracts use.
_NO_NULLS = ("nullValues", "missingValues", "nullCheck", "nullCount", "missingCount")
NO_DUPLICATES = ("duplicateValues", "duplicateCount", "uniqueCheck")
_NO_OTHERS = ("invalidValues", "validValues", "invalidCount")


def leniency(rule: dict[str, Any]) -> str | None:
    """Why a quality rule does not forbid every row that it counts, as a rule here would."""
    if str(rule.get("severity")).lower() in ("info", "warn", "warning"):
        return "it only warns, and a rule here quarantines"
    limits = {(key, str(value).removesuffix(".0")) for key, value in rule.items() if key.startswith("must")}
    strict = {("mustBe", "0"), ("mustBeLessOrEqualTo", "0")}
    if rule.get("unit") in (None, "rows"):
        strict.add(("mustBeLessThan", "1"))
    return "it allows some rows to break it, and a rule here allows none" if limits and not limits & strict else None


class FieldRules:
    """Takes what it reads out of the property, so that the rest can be named."""

    def __init__(self, name: str, kind: ColumnType, notes: list[str]) -> None:
        self._name, self._kind, self._notes = name, kind, notes
        self.rules = Rules()

    def take(self, element: dict[str, Any]) -> None:
        options = element.get("logicalTypeOptions") or {}
        if is_true(element.pop("required", None)):
            self.add("required", required=True)
        if is_true(element.pop("unique", None)):
            self.add("unique", unique="table")
        if unique := custom.take(element, custom.UNIQUE):
            with self._noting(custom.UNIQUE):
                if unique != custom.PER_PARTNER:
                    raise ValueError(f'its value can only be "{custom.PER_PARTNER}"')
                self._set(unique="partner")
        self._take_bound(element, options, "minimum")
        self._take_bound(element, options, "maximum")
        if listed := element.pop("enum", None):
            self._add_values([each.get("value") for each in listed])
        if pattern := options.pop("pattern", None):
            self._add_pattern(pattern)
        if pattern := custom.take(element, custom.PATTERN):
            self.add(f"the pattern {pattern}", pattern=str(pattern))
        element["quality"] = [rule for rule in element.get("quality") or () if not self._take_quality(rule)]
        self._take_lengths(options)

    def add(self, what: str, **said: Any) -> None:
        with self._noting(what):
            self._set(**said)

    def _set(self, **said: Any) -> None:
        new = checked(Rules(**said), self._kind)
        if any(getattr(self.rules, key) and getattr(self.rules, key) != getattr(new, key) for key in said):
            raise ValueError("the field has another rule of that kind, and can have only one")
        self.rules = checked(self.rules.replace(**{key: getattr(new, key) for key in said}), self._kind)

    @contextmanager
    def _noting(self, what: str) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            self._notes.append(not_carried(self._name, what, error))

    def _take_bound(self, element: dict[str, Any], options: dict[str, Any], key: str) -> None:
        """Version 3.0 makes a bound exclusive with `true`, and version 3.1 gives the exclusive bound itself."""
        exclusive_key, is_low = f"exclusive{key.title()}", key == "minimum"
        exclusive = options.pop(exclusive_key, None)
        flag = str(exclusive).lower()
        given = (
            (exclusive_key, None if flag in ("true", "false") else exclusive, True),
            (key, options.pop(key, None), flag == "true"),
            (key, custom.take(element, custom.BOUNDS[key]), False),
        )
        for name, bound, is_exclusive in (each for each in given if each[1]):
            with self._noting(f"{name} {bound}"):
                self._set(**{"low" if is_low else "high": inclusive(str(bound), self._kind, is_low, is_exclusive)})
                if is_exclusive and self._kind.kind == "double":
                    self._notes.append(
                        f"{self._name}: {bound} itself is allowed here, since a Range includes its ends."
                    )

    def _add_values(self, values: Any) -> None:
        with self._noting("the list of valid values"):
            if not isinstance(values, list) or not all(isinstance(each, str | None) for each in values):
                raise ValueError("it is not a list of single values")
            if not (filled := tuple(filter(None, values))):
                raise ValueError("it is empty")
            if max(map(len, filled)) > MAX_VALUE_LENGTH:
                raise ValueError(f"one is longer than {MAX_VALUE_LENGTH:,} characters")
            self._set(values=filled)

    def _add_pattern(self, pattern: Any) -> None:
        # Anchors make a contract's pattern a little longer than ours.
        is_text = isinstance(pattern, str) and len(pattern) <= 2 * MAX_PATTERN_LENGTH
        with self._noting(f"the pattern {pattern}" if is_text else "the pattern"):
            if not is_text:
                raise ValueError(f"it is not a text of at most {MAX_PATTERN_LENGTH:,} characters")
            self._set(pattern=from_ecma(pattern))
            if differs_in_spaces(pattern):
                self._notes.append(rf"{self._name}: in its pattern, \s means only the spaces of ASCII here.")

    def _take_quality(self, rule: dict[str, Any]) -> bool:
        metric, given = rule.get("metric") or rule.get("rule"), rule | (rule.get("arguments") or {})
        has_criteria = metric in _NO_OTHERS and ("validValues" in given or "pattern" in given)
        if not (has_criteria or metric in _NO_NULLS or (metric in NO_DUPLICATES and "properties" not in given)):
            return False
        with self._noting(f"the quality rule {label_of(rule)}"):
            if cause := leniency(rule):
                raise ValueError(cause)
            if metric in NO_DUPLICATES:
                self._set(unique="table")
            elif metric in _NO_NULLS:
                self._set(required=True)
                if isinstance(words := given.get("missingValues"), list) and any(words):
                    what = f"the missing values {', '.join(map(str, filter(None, words)))}"
                    self._notes.append(not_carried(self._name, what, "list them under null_words in the settings"))
            else:
                if "validValues" in given:
                    self._add_values(given["validValues"])
                if "pattern" in given:
                    self._add_pattern(given["pattern"])
        return True

    def _take_lengths(self, options: dict[str, Any]) -> None:
        """They make a pattern, if the field has no other."""
        least, most = str(options.get("minLength") or 0), str(options.get("maxLength") or "")
        fits = all(each.isdecimal() and len(each) < 5 and int(each) <= _MAX_REPEAT for each in (least, most) if each)
        if fits and self._kind.kind == "text" and not self.rules.pattern:
            options.pop("minLength", None)
            options.pop("maxLength", None)
            if most or int(least):
                self.add("the limits of length", pattern=f"{ANYTHING}{{{int(least)},{most and int(most)}}}")
