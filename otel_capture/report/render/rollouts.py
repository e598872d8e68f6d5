"""Show rollouts as rows of JSON, or as a summary for the terminal."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from ..analysis.rollouts import (
    BROKEN,
    CAUSES,
    CLEAN,
    DOUBTS,
    UNVERIFIED,
    Break,
    Rollout,
    Step,
    prompt_tokens,
)
from ..model.calls import ReportedCall, hex_ids
from .wording import counted


def rollout_row(rollout: Rollout) -> dict[str, Any]:
    return {
        "id": rollout.conversation.label,
        "dimensions": {key: value for call in rollout.conversation.calls for key, value in call.dimensions},
        "verdict": rollout.verdict,
        "ended_in_error": rollout.ended_in_error,
        "segments": [list(map(_step_row, segment)) for segment in rollout.segments],
        "breaks": list(map(_break_row, rollout.breaks)),
    }


def _step_row(step: Step) -> dict[str, Any]:
    return {
        "span_id": _span_id(step.call),
        "response_id": step.call.response_id,
        "choice": step.choice,
        "prompt_tokens": prompt_tokens(step.call),
        "sampled_tokens": step.sampled_tokens,
    }


def _break_row(found: Break) -> dict[str, Any]:
    return {"span_id": _span_id(found.call), "token": found.token, "cause": found.cause}


def _span_id(call: ReportedCall) -> str:
    return hex_ids(call.id)[1]


def summary_lines(rollouts: Sequence[Rollout]) -> Iterator[str]:
    verdicts = Counter(rollout.verdict for rollout in rollouts)
    yield (
        f"{counted(len(rollouts), 'rollout')}: {verdicts[CLEAN]:,} clean, {verdicts[BROKEN]:,} broken, "
        f"{verdicts[UNVERIFIED]:,} unverified."
    )
    yield _clean_share(rollouts)
    unfinished = sum(rollout.ended_in_error for rollout in rollouts)
    if unfinished:
        yield f"The last call failed in {counted(unfinished, 'rollout')}. That does not change a verdict."
    by_cause: dict[str, dict[int, tuple[Rollout, Break]]] = {}
    for number, rollout in enumerate(rollouts):
        for found in rollout.breaks:
            by_cause.setdefault(found.cause, {}).setdefault(number, (rollout, found))
    for cause, broken in sorted(by_cause.items(), key=lambda entry: -len(entry[1])):
        rollout, found = next(iter(broken.values()))
        place = "" if found.token is None else f", from about token {found.token:,}"
        yield ""
        yield f"{cause} in {counted(len(broken), 'rollout')}: {CAUSES[cause].meaning}."
        yield f"  Fix: {CAUSES[cause].advice}"
        yield f"  Example: {rollout.conversation.label}, at span {_span_id(found.call)}{place}"
    for doubt in DOUBTS:
        doubtful = [rollout for rollout in rollouts if doubt in rollout.doubts]
        if doubtful:
            yield ""
            yield f"Not checked in full in {counted(len(doubtful), 'rollout')}: {doubt.meaning}."
            yield f"  Fix: {doubt.advice}"
            yield f"  Example: {doubtful[0].conversation.label}"


def _clean_share(rollouts: Sequence[Rollout]) -> str:
    clean = whole = unknown = 0
    for rollout in rollouts:
        counts = [step.sampled_tokens for segment in rollout.segments for step in segment]
        known = sum(filter(None, counts))
        unknown += counts.count(None)
        whole += known
        clean += known if rollout.verdict == CLEAN else 0
    if not whole:
        return "The number of sampled tokens is not known."
    share = f"{1000 * clean // whole / 10:g}% of the sampled tokens ({clean:,} of {whole:,})"
    if unknown:
        return f"Clean rollouts hold at most {share}; {counted(unknown, 'call')} gave no count."
    return f"Clean rollouts hold {share}."
