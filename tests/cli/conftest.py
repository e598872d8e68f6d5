from tests.report.conftest import billed, command, linked, report, wide

__all__ = ["billed", "command", "linked", "report", "wide"]
