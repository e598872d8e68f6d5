from tests.report.run.conftest import shell

__all__ = ["shell"]
