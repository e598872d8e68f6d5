from tests.cli.run.conftest import shell

__all__ = ["shell"]
