"""Helpers that put a value back together from the pieces in which a stream sent it."""

from collections.abc import Iterable
from itertools import groupby
from typing import Any

from ...errors import check_depth
from ..items.json_text import parse_json
from ..items.values import Fields, as_fields, optional_fields, unwrap

# These strings are never split, but may be repeated on every piece, so we must not append them.
_NAMES = frozenset({"id", "type", "role", "name", "format", "phase", "mime_type"})


def join(pieces: list[Any], depth: int = 1) -> Fields:
    """One object from its pieces: text is appended, objects and lists are joined, else the last counts."""
    check_depth(depth)
    values: dict[str, list[Any]] = {}
    for piece in pieces:
        for key, value in optional_fields(piece).items():
            value = unwrap(value)
            if value is not None:
                values.setdefault(key, []).append(value)
    return {key: _join_values(key, found, depth) for key, found in values.items()}


def _join_values(key: str, values: list[Any], depth: int) -> Any:
    kinds = set(map(type, values))
    if key in _NAMES:
        return next(filter(None, values), values[0])
    if kinds == {str}:
        return "".join(values)
    if kinds == {bytes}:
        return b"".join(values)
    if kinds == {dict}:
        return join(values, depth + 1)
    if list in kinds and kinds <= {list, str}:  # Mistral sends blocks of reasoning, and then bare text
        lists = ([{"type": "text", "text": v}] if type(v) is str else v for v in values if v)
        members = [unwrap(member) for members in lists for member in members]
        if set(map(type, members)) != {dict}:
            return members
        return [join(group, depth + 1) for group in _groups(members)]
    return values[-1]


def _groups(pieces: list[Fields]) -> list[list[Fields]]:
    """The pieces of each member of a list. A piece continues the latest member with its index, or none."""
    groups: list[list[Fields]] = []
    open_groups: dict[Any, list[Fields]] = {}
    for piece in pieces:
        group = open_groups.get(index := piece.get("index"))
        if group is None or _starts_another(group[0], piece):
            groups.append(group := [])
            open_groups[index] = group
        group.append(piece)
    return groups


def _starts_another(first: Fields, piece: Fields) -> bool:
    """Some servers give every tool call the index 0, or none."""
    if any(piece.get(key) and first.get(key) and piece[key] != first[key] for key in ("id", "type")):
        return True
    has_place = piece.get("id") or piece.get("index") is not None
    return not has_place and bool(optional_fields(piece.get("function")).get("name"))


def with_whole_text(blocks: list[Any]) -> list[Fields]:
    """Merge text blocks that follow each other into one."""
    whole: list[Fields] = []
    for is_text, run in groupby(map(optional_fields, blocks), lambda block: "text" in block):
        pieces = list(run)
        whole += [join(pieces)] if is_text else pieces
    return whole


def latest(objects: Iterable[Any]) -> Fields:
    """Return the last value of each field. A stream may send its usage several times as it grows."""
    found: Fields = {}
    for fields in reversed(list(objects)):  # from the end, as most chunks only repeat fields
        for key, value in optional_fields(fields).items():
            if key not in found and value is not None and unwrap(value) not in (None, ""):
                found[key] = value
    return found


def by_index(pieces: Iterable[Any], key: str = "index") -> list[list[Fields]]:
    """Group the pieces by the choice or block that they belong to, sorted by its index."""
    groups: dict[int, list[Fields]] = {}
    for piece in map(as_fields, pieces):
        groups.setdefault(piece.get(key) or 0, []).append(piece)
    return [groups[index] for index in sorted(groups)]


def arguments(text: str) -> Any:
    """Streamed arguments as the object that a whole reply has. Those that were cut short stay text."""
    try:
        return parse_json(text or "{}")
    except ValueError:
        return text
