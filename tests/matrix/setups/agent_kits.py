"""The agent kits of the cloud providers, and others that write the GenAI conventions in their own way."""

from tests.matrix.setups.setup import Cause, Setup

SETUPS: dict[str, Setup] = {}

CAUSES: tuple[Cause, ...] = ()
