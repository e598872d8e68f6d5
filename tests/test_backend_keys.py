import runpy

import pytest

from tests.tracing import ROOT

GENERATOR = runpy.run_path(str(ROOT / "collector-config" / "generate_keys.py"))


@pytest.mark.parametrize("path", GENERATOR["TARGETS"], ids=lambda path: path.name)
def test_the_backends_read_the_keys_that_the_package_reads(path):
    is_current = path.read_text() == GENERATOR["render"](path)
    assert is_current, f"{path.name} is stale. Run: .venv/bin/python collector-config/generate_keys.py"
