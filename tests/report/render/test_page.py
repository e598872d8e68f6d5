import base64
import hashlib
import json
import re
from html.parser import HTMLParser
from pathlib import Path

import pytest

from otel_capture.report.render import page as page_module
from tests.report.crafted import call, document, lines, recorded, sample


class Page(HTMLParser):
    """A page as a browser would split it: its elements, each with the text that it starts with."""

    def __init__(self, path):
        super().__init__()
        self.elements = []
        self.feed(Path(path).read_text(encoding="utf-8"))
        self.data = json.loads(self.contents("script")[0])

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes), []))

    def handle_data(self, data):
        in_code = self.cdata_elem is not None
        if self.elements and (in_code or self.elements[-1][0] not in ("script", "style")):
            self.elements[-1][2].append(data)

    def contents(self, *tags):
        return ["".join(text) for tag, _, text in self.elements if tag in tags]

    def attribute(self, name):
        return [attributes[name] for _, attributes, _ in self.elements if name in attributes]

    def column(self, field):
        column = self.data["columns"][field]
        return [column["values"][cell] for cell in column["cells"]]

    @property
    def text(self):
        visible = (text for tag, _, text in self.elements if tag not in ("script", "style"))
        return " ".join("".join(map("".join, visible)).split())


def findings():
    """A miss, a harmless rewrite and an altered echo, and in a second conversation the other troubles."""

    def step(name, at, read, ours, conversation="costly", **others):
        others["gen_ai.usage.cache_read.input_tokens"] = read
        ours = {"cache.status": "hit" if read else "cold", "cache.missed_tokens": 0} | ours
        return call(name, at, conversation=conversation, tokens=10_000, ours=ours, others=others)

    expired = {"cache.status": "miss", "cache.cause": "expired", "cache.missed_tokens": 10_000}
    return [
        step("a", 0, 0, {}),
        step("b", 900, 0, recorded("a", lost=0) | expired),
        step(
            "c",
            901,
            10_000,
            recorded("b", "tools_changed", lost=0, echo="altered") | {"cache.reusable_tokens": 10_000},
        ),
        step("d", 902, 10_000, {"count.tool_call_streak": 12}, "stuck"),
        step("e", 903, 10_000, {"status": "no_content"}, "stuck"),
        step("f", 904, 0, recorded("d", lost=0), "stuck", **{"error.type": "RateLimitError"}),
    ]


@pytest.fixture
def page(report):
    def render(content):
        assert report(content, "--html", "page.html").out
        return Page("page.html")

    return render


def test_the_page_has_the_totals_the_ranked_causes_and_each_tree(page):
    result = page(lines(*sample()))
    assert "2 rewrites. Tokens lost to rewrites: 2,100." in result.text
    assert "2026-05-28 20:26:40 to 20:26:44 UTC" in result.text
    assert result.attribute("data-cause") == ["items_removed", "instructions_changed"]
    assert [each["held"] for each in result.data["conversations"]] == [3, 2]
    assert result.column("parent") == [None, 0, 1, None, 0]
    assert result.column("reused_tokens") == [None, 100, 300, None, None]
    assert result.column("lost_tokens") == [None, 900, 1200, None, None]


def test_the_page_leads_with_money_and_lists_every_finding(page):
    result = page(lines(document(*findings())))
    assert result.contents("h1")[0].strip() == "The bill is at least $0.1125 for 6 calls."
    assert "Input cost $0.1125 for 60,000 tokens, 50% read from the cache." in result.text
    assert result.attribute("data-cause") == [
        "expired",
        "tools_changed",
        "altered",
        "failed",
        "loop",
        "no_content",
    ]
    assert "1 cache miss cost $0.0125" in result.text
    assert (
        "Harmless: the provider read from its cache anyway." in result.text
        and "Always send the same tools" not in result.text
    )
    assert result.column("cause")[:3] == [None, "expired", None]


def test_a_partly_measured_loss_does_not_look_whole(page):
    rewrites = [
        call(name, 1, after="a", ours=recorded("a", "compacted", lost=lost))
        for name, lost in (("b", 70), ("c", None))
    ]
    assert "compacted about 70 tokens lost, or more" in page(lines(document(call("a"), *rewrites))).text


def test_the_page_loads_nothing_and_its_policy_allows_its_own_script_and_style(page):
    result = page(lines(*sample()))
    style, _, script = result.contents("style", "script")
    assert result.attribute("src") == result.attribute("href") == []
    assert not re.search(r"url\(|@import", style)
    (policy,) = (content for content in result.attribute("content") if "default-src 'none'" in content)
    for kind, source in (("style", style), ("script", script)):
        assert (
            f"{kind}-src 'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
            in policy
        )


def test_every_element_that_the_script_looks_up_is_in_the_page(page):
    result = page(lines(*sample()))
    assert set(re.findall(r'byId\("([\w-]+)"\)', result.contents("script")[1])) == set(result.attribute("id"))


def test_names_stay_text_in_the_page(page):
    def content(name):
        ours = recorded("x", name, lost=5, change_role=name) | {"status": name}
        return lines(
            document(call("a", conversation=name, ours=ours, others={"error.type": name}), service=name)
        )

    name = "\"'></script><!--<img src=x onerror=alert(1)>{{ 7*7 }}"
    marked, plain = page(content(name)), page(content("a plain name"))
    assert [(tag, list(each)) for tag, each, _ in marked.elements] == [
        (tag, list(each)) for tag, each, _ in plain.elements
    ]
    assert marked.data["conversations"][0]["label"] == marked.attribute("data-cause")[0] == name
    assert not re.search(
        "innerHTML|outerHTML|insertAdjacentHTML|document.write", marked.contents("script")[1]
    )


def test_a_page_that_cannot_hold_every_call_keeps_the_worst_and_says_so(page, monkeypatch):
    monkeypatch.setattr(page_module, "_CALLS_IN_PAGE", 2)
    result = page(lines(*sample()))
    assert [(each["label"], each["held"], each["size"]) for each in result.data["conversations"]] == [
        ("café-7", 2, 3)
    ]
    assert "holds the first 2 calls" in result.text
    assert "Tokens lost to rewrites: 2,100" in result.text


def test_the_page_gives_the_all_clear_only_when_it_had_links_to_check(page):
    assert "No rewrite was found" in page(lines(document(call("a"), call("b", 1, after="a")))).text
    assert "No call was linked" in page(lines(document(call("b", 1, after="a")))).text


def test_the_page_names_what_could_not_be_read(page):
    assert "spans.jsonl:4: not OTLP JSON" in page(lines(*sample()) + "junk").text
