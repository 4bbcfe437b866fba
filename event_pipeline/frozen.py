"""The base of every value that is stored or hashed."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict


class Frozen(BaseModel):
    """A field's alias is the name under which it is stored."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", defer_build=True, validate_by_name=True, serialize_by_alias=True
    )

    def replace(self, **fields: Any) -> Self:
        """A copy with some fields replaced."""
        return self.model_copy(update=fields)
