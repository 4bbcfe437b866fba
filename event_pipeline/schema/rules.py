"""What a declaration demands of a column's values."""

from typing import Literal

from event_pipeline.frozen import Frozen

# What becomes of a header that fills no field of a declared table.
OtherHeaders = Literal["keep", "ignore", "ask"]
RuleName = Literal["Required", "Values", "Range", "Pattern", "Unique"]


class Rules(Frozen):
    """Values and bounds are spelled 1234.5, 2025-04-03T20:00:00 and true. Only `required` objects to an empty cell."""

    required: bool = False
    values: tuple[str, ...] = ()
    low: str | None = None
    high: str | None = None
    pattern: str | None = None  # in RE2's syntax, for the whole value
    unique: Literal["table", "partner"] | None = None

    @property
    def stated(self) -> dict[RuleName, str]:
        """Each rule as an intent writes it."""
        said: dict[RuleName, str | None] = {
            "Required": "yes" if self.required else None,
            "Values": ", ".join(map(_listed, self.values)),
            "Range": self._range,
            "Pattern": self.pattern,
            "Unique": self.unique and {"table": "yes", "partner": "per partner"}[self.unique],
        }
        return {name: text for name, text in said.items() if text}

    @property
    def _range(self) -> str | None:
        if self.low and self.high:
            return f"{self.low} to {self.high}"
        return f"at least {self.low}" if self.low else self.high and f"at most {self.high}"

    def __str__(self) -> str:
        return "; ".join(f"{name}: {text}" for name, text in self.stated.items())


def _listed(value: str) -> str:
    is_plain = value == value.strip() and not set(value) & set(',"`')
    return value if is_plain else '"' + value.replace('"', '""') + '"'
