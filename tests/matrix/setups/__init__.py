"""Every set-up that the matrix runs, and every cause of a cell that is not `equal`."""

from tests.matrix.setups import agent_kits, frameworks, instrumentation_causes, instrumentations

SETUPS = {**instrumentations.SETUPS, **agent_kits.SETUPS, **frameworks.SETUPS}
CAUSES = (*instrumentation_causes.CAUSES, *agent_kits.CAUSES, *frameworks.CAUSES)
