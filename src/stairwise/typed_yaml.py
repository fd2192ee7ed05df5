"""Reading and writing YAML that people type: every value is text, and a fault is named with its line and its fix."""

import codecs
import re
from pathlib import Path
from typing import Any

import yaml

from stairwise.errors import InputError
from stairwise.files import read_bytes, write_text
from stairwise.stored import M, validate

MAX_MEGABYTES = 8
MAX_DEPTH = 10
MAX_ITEMS = 4_000_000
"""Keys, values and brackets, with each alias written out."""

_NO_BREAK = "\N{NO-BREAK SPACE}"
_FENCE = re.compile(r"^```\w*[ \t]*(?=\r?$)", re.MULTILINE)
_LAYOUT = re.compile(rf"^[- {_NO_BREAK}]*(?:[\w ]+:[ {_NO_BREAK}]+)?", re.MULTILINE)
"""A line's indentation and any simple key, where a no-break space is no part of a name."""


def read_record(schema: type[M], path: Path) -> M:
    return validate(schema, top_level(path), path)


def top_level(path: Path) -> dict[str, object]:
    content = _read(path)
    try:
        return lower_keys(content)
    except ValueError as error:
        raise InputError(f"{path}: {error}.") from None


def lower_keys(content: object) -> dict[str, object]:
    if not isinstance(content, dict):
        raise ValueError("expected 'key: value' lines")
    lowered = {key.lower(): value for key, value in content.items()}
    if len(lowered) < len(content):
        raise ValueError("a key is given twice, in different letter case. Keep one")
    return lowered


class _AsTyped(yaml.CBaseLoader):
    """Keeps every value as text, so that `on` and `010` are names, and refuses repeated keys."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        seen = set()
        for key, _ in node.value:
            if key.value.strip() in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value!r} is given twice", problem_mark=key.start_mark)
            seen.add(key.value.strip())
        return mapping


def _read(path: Path) -> object:
    """The maps and lists in a file, with every value as text. An empty file is an empty map."""
    raw = read_bytes(path, MAX_MEGABYTES)
    try:
        text = _unpasted(raw)
        _check_size(text)
        return yaml.load(text, _AsTyped) or {}
    except yaml.MarkedYAMLError as error:
        raise InputError(f"{path}: {_fault(error, text)}") from None
    except (yaml.YAMLError, UnicodeDecodeError):
        raise InputError(f"{path}: is not UTF-8 text. Save it as plain text in UTF-8.") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}.") from None


def _check_size(text: str) -> None:
    """The C loader recurses without a limit, and aliases of aliases multiply, so measure first."""
    items = 0
    anchored: dict[object, int] = {}
    opened: list[tuple[object, int]] = []
    for event in yaml.parse(text, _AsTyped):
        items += anchored.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, items))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, first = opened.pop()
            anchored[anchor] = items - first
        if len(opened) > MAX_DEPTH:
            raise ValueError(f"is nested more than {MAX_DEPTH} levels deep. Check the path")
        if items > MAX_ITEMS:
            raise ValueError(f"holds over {MAX_ITEMS:,} items, with its aliases written out. Remove some")


def _unpasted(raw: bytes) -> str:
    """The text without what a copy from a web page brings: a Markdown fence, and no-break spaces in the layout."""
    text = raw.decode("utf-16" if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")
    text = _FENCE.sub("", text)
    return _LAYOUT.sub(lambda lead: lead[0].replace(_NO_BREAK, " "), text) if _NO_BREAK in text else text


def _fault(error: yaml.MarkedYAMLError, text: str) -> str:
    fix = "Check the indentation and the brackets, and quote names with punctuation."
    if not (mark := error.problem_mark):
        return f"{error.problem}. {fix}"
    line = "".join(text.splitlines()[mark.line : mark.line + 1])
    if "\t" in line:
        fix = "Indent with spaces, not tabs."
    elif _NO_BREAK in line:
        fix = "The line has a no-break space. Type a plain space in its place."
    elif "```" in line:
        fix = "Remove the Markdown fence, ```."
    return f"line {mark.line + 1}: {error.problem}. {fix}"


def dump_yaml(content: object) -> str:
    return yaml.dump(
        content, Dumper=yaml.CSafeDumper, sort_keys=False, default_flow_style=None, allow_unicode=True, width=4096
    )


def write_yaml(path: str | Path, text: str, fix: str) -> None:
    """Refuses what could not be read again."""
    if len(text.encode()) > MAX_MEGABYTES * 2**20:
        raise InputError(f"{path}: would be over the limit of {MAX_MEGABYTES} MB. {fix}.")
    write_text(Path(path), text)
