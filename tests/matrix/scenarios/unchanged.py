"""An application that sets nothing up, for `opentelemetry-instrument` to run."""

from tests.matrix.scenarios import clients, perform

perform(clients.APIS)
