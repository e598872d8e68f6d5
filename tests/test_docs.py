import re

import otel_capture
from otel_capture import attributes, settings
from otel_capture.lineage.diagnosis import CHANGES
from tests.tracing import ROOT

PAGES = [ROOT / "README.md", ROOT / "collector-config" / "README.md", *(ROOT / "docs").glob("*.md")]


def test_the_manual_names_the_whole_public_surface():
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    variables = [value for value in vars(settings).values() if str(value).startswith("OTEL_CAPTURE_")]
    names = [name.removeprefix("otel_capture.") for name in attributes.ALL]
    assert [
        name for name in (*otel_capture.__all__, *variables, *names, *CHANGES) if name not in manual
    ] == []


def test_links_lead_to_files_and_headings():
    for page in PAGES:
        for path, anchor in re.findall(
            r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")
        ):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
                assert anchor in slugs, (page.name, anchor)
