"""Copy the dimensions, such as a tenant, to a call's span: from the spans around it, or else from baggage."""

from collections.abc import Mapping
from typing import Any

from opentelemetry import baggage
from opentelemetry.context import Context

from .. import attributes
from ..privacy.names import is_dimension_value
from ..settings import warn_once
from .sdk import spans
from .sdk.spans import SdkSpan
from .span_state import SpanState, state_of

_USE_AN_ID = "Use an id of up to 128 ASCII letters, digits and _.:-"


class Dimensions:
    """The keys in use. A later ``install`` may change them."""

    def __init__(self) -> None:
        self.keys: tuple[str, ...] = ()

    def use(self, keys: tuple[str, ...]) -> None:
        self.keys = keys
        spans.LABELS.update(keys)

    def note_baggage(self, span: SdkSpan, context: Context | None) -> None:
        """A stream's span may end in another task, which has other baggage."""
        state_of(span).baggage = baggage.get_all(context)

    def copy_to(self, span: SdkSpan, state: SpanState) -> None:
        carried = baggage.get_all() if state.baggage is None else state.baggage
        holders = [spans.attributes_of(span), *(fields for _, fields in spans.enclosing(span)), carried]
        found: dict[str, Any] = {}
        for key in self.keys:
            value = _first(holders, key)
            # Baggage may come from outside, and a span processor may have copied it to the spans.
            if is_dimension_value(value, is_trusted=value != carried.get(key)):
                found[key] = value
            elif value is not None:
                warn_once(
                    f"A value of the dimension {key} was left out, because it could be text. {_USE_AN_ID}"
                )
        if found:
            spans.add_attributes(span, found | {attributes.DIMENSIONS: tuple(found)})


def _first(holders: list[Mapping[str, Any]], key: str) -> object:
    for fields in holders:
        if key in fields:
            return fields[key]
    return None
