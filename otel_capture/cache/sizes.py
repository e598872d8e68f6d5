"""Tokens are shared out by size, since we have no tokenizer. A size is in characters."""

from ..call import Call
from ..lineage import Extent

# What an item's framing and a piece of media weigh.
_ITEM_CHARS, _MEDIA_CHARS = 16, 3000
# Few texts have more characters to a token than the first, and prose and code have at least the second.
SPARSE_CHARS, DENSE_CHARS = 5, 3


def size(extent: Extent) -> int:
    return extent.chars + _ITEM_CHARS * extent.items + _MEDIA_CHARS * extent.media


def request_size(call: Call) -> int:
    assert call.request is not None
    return size(Extent(call.request.count, call.request.chars, call.request.media))
