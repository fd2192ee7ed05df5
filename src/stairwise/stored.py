"""Checking files against their pydantic schema, with errors that a user can act on."""

import json
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from stairwise.errors import InputError
from stairwise.files import read_bytes


class Record(BaseModel):
    """An immutable schema in which a misspelt key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


M = TypeVar("M", bound=BaseModel)


def validate(schema: type[M], content: object, path: Path) -> M:
    """`content`, read from `path`, as an instance of `schema`."""
    try:
        return schema.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        # People count list items from one.
        where = " > ".join(f"item {p + 1}" if isinstance(p, int) else p for p in first["loc"])
        cause = first["msg"].removeprefix("Value error, ")
        if first["type"] == "missing":
            cause = "is missing. Add it"
        elif first["loc"] == ("version",) and first["input"] == first.get("ctx", {}).get("expected"):
            cause = "must be a number. Take its quotes away"
        elif first["loc"] == ("version",):
            cause = f"{first['input']!r} is not a version that this release reads. Upgrade Stairwise"
        elif first["type"] == "extra_forbidden":
            cause = "is not a known key. Check its spelling and indentation"
        raise InputError(f"{path}: {where + ': ' if where else ''}{cause.rstrip('.')}.") from None


def read_json(schema: type[M], path: Path, limit_mb: int = 256) -> M:
    content = read_bytes(path, limit_mb)
    try:
        parsed = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: is not valid JSON ({error}). Correct it, or restore it from a copy.") from None
    return validate(schema, parsed, path)
