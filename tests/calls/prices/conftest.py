from tests.report.conftest import billed, command, linked, report

__all__ = ["billed", "command", "linked", "report"]
