"""`--html` replaces only an earlier page, and only with a whole one."""

import os
import resource
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.report.crafted import lines, sample

SPANS = lines(*sample())


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("prices.csv", "model,input\ngpt-4o,1\n"),
        ("agent.py", "print('<title>otel-capture report')"),
        ("spans.jsonl.1", SPANS),
        ("index.html", "<!doctype html><title>My shop</title>"),
    ],
)
def test_a_file_of_another_kind_is_refused(report, name, content):
    Path(name).write_text(content)
    result = report(SPANS, "--html", name)
    assert (result.status, result.out, Path(name).read_text()) == (2, "", content)
    assert f"cannot write {name}: it holds something other than a page of ours" in result.err


def test_a_page_is_replaced_behind_its_link_and_keeps_its_mode(report):
    Path("page").touch(0o600)
    Path("link").symlink_to("page")
    for spans, calls in (SPANS, 5), (lines(sample()[0]), 2):
        assert report(spans, "--html", "link").status == 0
        assert f"for {calls} calls" in Path("page").read_text()
    assert Path("link").is_symlink() and Path("page").stat().st_mode & 0o777 == 0o600
    assert sorted(os.listdir()) == ["link", "page", "spans.jsonl"]


def test_a_page_that_cannot_be_finished_leaves_the_old_one(report, command):
    report(SPANS, "--html", "page")
    page, limit = Path("page").read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(page) // 2, limit[1]))
    try:
        result = command("spans.jsonl", "--html", "page")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limit)
    assert (result.status, Path("page").read_bytes()) == (2, page) and "File too large" in result.err
    assert sorted(os.listdir()) == ["page", "spans.jsonl"]


def test_a_pipe_is_written_to_and_not_replaced(report):
    os.mkfifo("pipe")
    with ThreadPoolExecutor() as pool:
        page = pool.submit(Path("pipe").read_text)
        assert report(SPANS, "--html", "pipe").status == 0
    assert "for 5 calls" in page.result() and Path("pipe").is_fifo()
