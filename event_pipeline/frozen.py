"""The base of every value that is stored or hashed."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    def but(self, **fields: Any) -> Self:
        """A copy with some fields replaced."""
        return self.model_copy(update=fields)
