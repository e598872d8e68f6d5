"""The words that errors of every kind are made of. Two errors that share only these are unrelated."""

import errno
import os
import re
from http import HTTPStatus

_SENTENCES = """
    a after again all an and are as at be been before but by can cannot could did do does during for from had
    has have if in is it later least many may more most must no not of on one only or our out please should
    t than that the this to too was we were when while will with without you your
"""
_ERRORS = """
    aborted access allowed api argument attempts authentication call calling cancelled caused check client
    closed connect contact deadline denied disconnected empty errno error errors establish exceeded exception
    expected expired extra failed failure field format incorrect information inputs internal invalid key known
    length limit long max maximum missing new occurred overloaded parameter permission permitted problem
    processing provided provider quota rate reached read reason refused request requests required resolution
    response retries retry returned seconds sending something support timed timeout try unable unexpected
    unknown upstream valid validation went wrong
"""
_FIELDS = """
    array assistant body center code content data detail details false h1 head host hr html http https id
    input integer json list loc message messages metadata model msg name none null object param port raw role
    status string system text title tool tools true type url user value
"""
_OF_HTTP = " ".join(f"{status.value} {status.phrase}" for status in HTTPStatus)
_OF_THE_SYSTEM = " ".join(f"{number} {os.strerror(number)}" for number in errno.errorcode)

_STOCK_WORDS = frozenset(" ".join((_SENTENCES, _ERRORS, _FIELDS, _OF_HTTP, _OF_THE_SYSTEM)).lower().split())
_WORD = re.compile(r"[^\W_]+")


def is_stock_phrase(text: str) -> bool:
    """Whether the text has only stock words, as "Bad Gateway" and "invalid_request_error" have."""
    return _STOCK_WORDS.issuperset(_WORD.findall(text.lower()))
