"""Every set-up that the matrix runs, and every cause of a cell that is not `equal`."""

from tests.matrix.setups import agent_kits, frameworks, instrumentation_causes, instrumentations

SETUPS = {**instrumentations.SETUPS, **agent_kits.SETUPS, **frameworks.SETUPS}
# Those that have rows in the table.
MODEL_SETUPS = {name: setup for name, setup in SETUPS.items() if setup.calls_a_model}
CAUSES = (*instrumentation_causes.CAUSES, *agent_kits.CAUSES, *frameworks.CAUSES)
