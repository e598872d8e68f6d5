"""Frameworks that put content on spans of their own."""

from tests.matrix.setups.setup import Cause, Setup

SETUPS: dict[str, Setup] = {}

CAUSES: tuple[Cause, ...] = ()
