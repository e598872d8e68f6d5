"""Show what a call changed in its parent's request as a short diff, using the text in the ring."""

from dataclasses import dataclass

from ...calls.dialects.transcript import Transcript

_CONTEXT_CHARS = 60
_CHANGED_CHARS = 200


@dataclass(frozen=True, slots=True)
class Rewrite:
    parent_span_id: str
    changes: tuple[str, ...]
    index: int | None
    role: str | None
    tool: str | None
    """The tool whose result the changed item is."""


def explain(rewrite: Rewrite, parent: Transcript, child: Transcript) -> str:
    lines = [", ".join(rewrite.changes)]
    for name, old in parent.render.items():
        if old != child.render.get(name, old):
            lines += [f"{name}:", *_diff(old, child.render[name])]
    index = rewrite.index
    if index is not None:
        lines.append(f"item {index} ({' '.join(filter(None, (rewrite.role, rewrite.tool)))}):")
        if index >= len(parent.items) or index >= len(child.items):
            lines.append("  [not among the items that the ring kept]")
        elif parent.items[index] == child.items[index]:
            lines.append("  [the same text in another form: an empty content, or a signature]")
        else:
            lines += _diff(parent.items[index], child.items[index])
    return "\n".join(lines)


def _diff(old: str, new: str) -> list[str]:
    """Return a "-" and a "+" line with the part in which two texts differ, and a little context."""
    head = _common_length(old, new)
    tail = _common_length(old[head:][::-1], new[head:][::-1])
    return [f"- {_excerpt(old, head, tail)}", f"+ {_excerpt(new, head, tail)}"]


def _common_length(left: str, right: str) -> int:
    differing = (index for index, (a, b) in enumerate(zip(left, right, strict=False)) if a != b)
    return next(differing, min(len(left), len(right)))


def _excerpt(text: str, head: int, tail: int) -> str:
    end = len(text) - tail
    changed = text[head:end]
    if len(changed) > _CHANGED_CHARS:
        half = _CHANGED_CHARS // 2
        changed = f"{changed[:half]}[... {len(changed) - 2 * half} more ...]{changed[-half:]}"
    before = ("..." if head > _CONTEXT_CHARS else "") + text[max(head - _CONTEXT_CHARS, 0) : head]
    after = text[end : end + _CONTEXT_CHARS] + ("..." if tail > _CONTEXT_CHARS else "")
    return (before + changed + after).replace("\n", "\\n")
