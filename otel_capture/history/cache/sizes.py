"""Measure prompts in characters. We have no tokenizer, so we split a known token count by these sizes."""

from ...calls.call import Call
from ..lineage import Extent

# The characters that we count for an item's role and delimiters, and for one piece of media.
_ITEM_CHARS, _MEDIA_CHARS = 16, 3000
# Characters per token: few texts have more than 5, and prose and code have at least 3.
SPARSE_CHARS, DENSE_CHARS = 5, 3


def size(extent: Extent) -> int:
    return extent.chars + _ITEM_CHARS * extent.items + _MEDIA_CHARS * extent.media


def request_size(call: Call) -> int:
    assert call.request is not None
    return size(Extent(call.request.count, call.request.chars, call.request.media))
