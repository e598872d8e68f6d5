"""The page's behaviour, in Chromium."""

import contextlib
import io
from itertools import combinations

import pytest

from otel_capture.cli.main import main
from tests.report.crafted import call, document, edited, lines, recorded, span_id, trace_id
from tests.report.render.test_page import findings

pytestmark = pytest.mark.slow

CLOCK, TRIM = "instructions_changed", "items_removed"


def conversation(name, at, size, losses):
    """Calls `name/0` and on. `losses` has the change and the lost tokens of those that are rewrites."""
    yield call(f"{name}/0", at, conversation=name, tokens=1_200_000)
    for number in range(1, size):
        parent = f"{name}/{number - 1}"
        ours = recorded(parent, lost=0)
        if number in losses:
            change, lost = losses[number]
            ours = recorded(parent, change, lost=lost) | edited(parent)
        yield call(
            f"{name}/{number}", at + number, after=parent, conversation=name, tokens=1_200_000, ours=ours
        )


def page_of(spans, folder):
    (folder / "spans.jsonl").write_text(lines(document(*spans)))
    with contextlib.redirect_stdout(io.StringIO()):
        assert main(["report", str(folder / "spans.jsonl"), "--html", str(folder / "page.html")]) == 0
    return (folder / "page.html").as_uri()


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    """A report of 1,504 conversations."""
    spans = [
        *conversation("session-12", 0, 4, {1: (CLOCK, 900_000), 2: (TRIM, 2_000), 3: (TRIM, 2_000)}),
        *conversation("long", 10, 500, {40: (TRIM, 5_000), 444: (TRIM, 80_000)}),
        *conversation("partly known", 600, 3, {1: (TRIM, 9_000), 2: (TRIM, None)}),
        *conversation("session-1", 700, 2, {}),
        *(span for number in range(1500) for span in conversation(f"other-{number}", 800 + number, 1, {})),
    ]
    return page_of(spans, tmp_path_factory.mktemp("page"))


@pytest.fixture
def visit(open_page, address):
    return lambda ending="", **size: open_page(
        ending if ending.startswith("file:") else address + ending, **size
    )


def shown(page):
    return page.inner_text("#label") if page.is_visible("#label") else None


def open_call(page):
    return page.locator("#calls details[open] .tree b").all_inner_texts()


def entries(page):
    return page.locator(".entry .strong").all_text_contents()


def press(page, cause):
    page.click(f'[data-cause="{cause}"]')


def is_on_screen(page, selector):
    """Whether the element's first and last lines are on screen, with nothing covering them."""
    return page.locator(selector).first.evaluate("""node => {
        const { left, top, bottom } = node.getBoundingClientRect();
        return [top + 2, bottom - 2].every((y) => node.contains(document.elementFromPoint(left + 4, y)));
    }""")


GESTURES = {
    "a span id": (lambda page: page.fill("#search", span_id("long/420")), "long", ["421"]),
    "a trace id": (lambda page: page.fill("#search", trace_id("long/420").upper()), "long", ["421"]),
    "a cause": (lambda page: press(page, TRIM), "long", []),
    "an order": (lambda page: page.select_option("#order", "newest"), "other-1499", []),
    "an entry": (lambda page: page.click(".entry >> text=partly known"), "partly known", []),
    "a call": (lambda page: page.click("#calls summary >> nth=2"), "session-12", ["3"]),
}


@pytest.mark.parametrize("gesture", GESTURES)
def test_the_address_shows_the_same_anew_and_back_undoes_the_gesture(visit, gesture):
    act, *expected = GESTURES[gesture]
    page = visit()
    act(page)
    again = visit(page.evaluate("location.href"))
    for each in (page, again):
        assert [shown(each), open_call(each)] == expected
        assert not expected[1] or is_on_screen(each, "details[open] .details")
    assert entries(again)[:3] == entries(page)[:3]
    page.go_back()
    assert (shown(page), open_call(page), page.input_value("#search")) == ("session-12", [], "")
    page.go_forward()
    assert [shown(page), open_call(page)] == expected


def test_typing_is_one_step_of_the_history(visit):
    page = visit()
    page.locator("#search").press_sequentially("partly")
    assert shown(page) == "partly known"
    page.go_back()
    assert (shown(page), page.input_value("#search")) == ("session-12", "")


@pytest.mark.parametrize("name", [span_id("other-900/0"), trace_id("other-900/0"), "other-900"])
def test_any_id_is_an_address(visit, name):
    page = visit(f"#{name}")
    assert shown(page) == page.inner_text(".entry[aria-current] .strong") == "other-900"


def test_an_unknown_or_filtered_id_is_said_to_be_so(visit):
    page = visit("#<b>0123%")
    assert shown(page) is None and "<b>0123%" in page.inner_text("#notice")
    page = visit(f"#session-1?cause={TRIM}")
    assert shown(page) == "session-1" and f"it has no {TRIM}" in page.inner_text("#notice")
    page.click("#notice button")
    assert page.is_hidden("#notice") and "session-1" in entries(page)


def test_a_search_chooses_the_exact_match_and_keeps_it_when_cleared(visit):
    page = visit()
    page.fill("#search", "session-1")
    assert (shown(page), entries(page)) == ("session-1", ["session-1", "session-12"])
    page.fill("#search", "")
    assert shown(page) == page.inner_text(".entry[aria-current] .strong") == "session-1"


def test_a_cause_that_hides_matches_says_so(visit):
    page = visit()
    press(page, CLOCK)
    page.fill("#search", "partly")
    assert entries(page) == [] and "hides 1 match" in page.inner_text("#filtered")
    page.click("#filtered button")
    assert (entries(page), shown(page)) == (["partly known"], "partly known")


def test_under_a_cause_the_list_and_the_worst_call_go_by_that_cause(visit):
    page = visit()
    assert entries(page)[0] == "session-12"
    press(page, TRIM)
    assert entries(page) == ["long", "partly known", "session-12"]
    losses = page.locator(".entry .harm").all_inner_texts()
    assert [loss.endswith("or more") for loss in losses] == [False, True, False]
    for number in ("445", "41", "445"):
        page.click("#worst")
        assert open_call(page) == [number] and is_on_screen(page, "details[open]")


def test_a_few_tabs_reach_a_call_and_its_ids_can_be_copied(visit):
    page = visit()
    page.focus("#search")
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowDown")
    assert shown(page) == "long"
    for key in ("Tab", "Control+c"):
        page.keyboard.press(key)
    assert page.evaluate("navigator.clipboard.readText()") == "long"
    for key in ("Tab", "Tab", "End", "ArrowUp", "Enter", "Tab", "Tab", "Control+c"):
        page.keyboard.press(key)
    assert open_call(page) == ["499"]
    assert page.evaluate("navigator.clipboard.readText()") == span_id("long/498")


def test_scrolling_and_the_arrow_keys_reach_every_conversation(visit):
    page = visit()
    page.locator("#list .more").scroll_into_view_if_needed()
    page.wait_for_selector(".entry >> text=other-150")
    page.focus(".entry")
    page.keyboard.press("End")
    page.keyboard.press("ArrowUp")
    assert shown(page) == "other-1498" and is_on_screen(page, ".entry[aria-current]")


@pytest.mark.parametrize("width", [360, 390, 900, 1280])
def test_nothing_is_lost_or_overprinted_at_any_width(visit, width):
    page = visit(width=width)
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert page.get_by_text("Drop many messages at once").is_visible()
    assert page.locator("#calls .bar").first.bounding_box()["width"] >= 100
    for row in ("#calls details:nth-child(2) summary > *:visible", ".finding:nth-child(2) > *"):
        cells = page.locator(row)
        assert cells.evaluate_all("cells => cells.every((cell) => cell.scrollWidth <= cell.clientWidth + 1)")
        for one, other in combinations([cell.bounding_box() for cell in cells.all()], 2):
            overlaps = [
                min(one[start] + one[size], other[start] + other[size]) - max(one[start], other[start])
                for start, size in (("x", "width"), ("y", "height"))
            ]
            assert min(overlaps) < 1


def test_on_a_phone_a_tap_brings_what_it_changed_into_view(visit):
    page = visit(width=360, height=640)
    press(page, TRIM)
    assert is_on_screen(page, ".entry")
    page.click(".entry >> text=partly known")
    assert shown(page) == "partly known" and is_on_screen(page, "#calls summary")


def test_each_finding_leads_to_its_call(visit, tmp_path):
    page = visit(page_of(findings(), tmp_path))
    assert page.locator(".entry .harm").all_inner_texts() == ["$0.0125 in misses"]
    stories = {
        "expired": ("costly", "$0.0125"),
        "tools_changed": ("costly", "harmless"),
        "altered": ("costly", "reply: altered"),
        "loop": ("stuck", "loop of 12 turns"),
        "failed": ("stuck", "RateLimitError"),
        "no_content": ("stuck", "capture: no_content"),
    }
    for name, (label, words) in stories.items():
        press(page, name)
        page.click("#worst")
        assert entries(page) == [label] and words in page.inner_text("#calls details[open] summary")


def test_names_stay_text(visit, tmp_path):
    name = "</script><img src=x> a+b&q=%41?#é"
    page = visit(page_of([*findings(), call("x", conversation=name, others={"error.type": name})], tmp_path))
    page.fill("#search", name)
    again = visit(page.evaluate("location.href"))
    assert shown(again) == again.input_value("#search") == name and again.locator("img").count() == 0


def paste(page, text):
    page.evaluate("text => navigator.clipboard.writeText(text)", text)
    page.focus("#search")
    for key in ("Control+a", "Control+v"):
        page.keyboard.press(key)


def test_back_returns_to_the_call_that_was_open_before(visit):
    page = visit("#long")
    for position in (1, 4):
        page.click(f"#calls summary >> nth={position}")
    page.go_back()
    assert open_call(page) == ["2"]


def test_back_returns_to_the_id_that_was_pasted_before(visit):
    page = visit()
    for name in ("other-7/0", "other-8/0"):
        paste(page, span_id(name))
    page.go_back()
    assert (shown(page), page.input_value("#search")) == ("other-7", span_id("other-7/0"))


@pytest.mark.parametrize("id_of", [span_id, trace_id])
def test_an_id_is_found_as_the_console_exporter_prints_it(visit, id_of):
    page, printed = visit(), f"0x{id_of('long/420')}"
    paste(page, printed)
    for each in (page, visit(f"#{printed}"), visit(f"#long?call=0x{span_id('long/420')}")):
        assert (shown(each), open_call(each)) == ("long", ["421"])
    paste(page, printed[:12])
    assert entries(page) == ["long"]


def test_an_id_may_stand_in_the_address_as_it_is(visit, tmp_path):
    names = ["R&D", "why?", "/find?q=bikes&order=new", "a+b c", "100%"]
    address = page_of([call("first"), *(call(name, 1, conversation=name) for name in names)], tmp_path)
    assert [shown(visit(f"{address}#{name}")) for name in names] == names
    assert open_call(visit(f"{address}#R&D?call={span_id('R&D')}")) == ["1"]


def test_a_conversation_from_far_down_the_list_says_where_it_belongs(visit):
    page = visit("#other-900")
    assert "number 905" in page.inner_text(".entry[aria-current]")
    page.click(".entry >> text=partly known")
    assert entries(page)[0] == "session-12"


def test_lost_means_one_thing_and_is_marked_as_an_estimate(visit, tmp_path):
    page = visit(page_of(findings(), tmp_path))
    page.click("#worst")
    assert "lost" not in page.inner_text("main").lower()
    assert page.inner_text("details[open] .miss-cost") == "$0.0125"
    page = visit("#long")
    page.click("#worst")
    assert "about 80,000 tokens lost" in page.inner_text("details[open] summary")
    assert "Lost\nabout 80,000 tokens" in page.inner_text("details[open] .details")


def test_a_conversation_without_a_cache_figure_gets_no_all_clear(visit):
    assert "no cache figure" in visit("#session-1").inner_text(".entry[aria-current]")


def test_a_cause_lists_only_the_conversations_that_missed_by_it(visit, tmp_path):
    def trimmed(name, read, verdict):
        usage = {"gen_ai.usage.cache_read.input_tokens": read}
        ours = recorded(f"{name}/0", TRIM, lost=900) | edited(name) | verdict
        yield call(f"{name}/0", conversation=name)
        yield call(f"{name}/1", 1, after=f"{name}/0", conversation=name, ours=ours, others=usage)

    miss = {"cache.status": "miss", "cache.cause": "rewritten", "cache.missed_tokens": 900}
    hit = {"cache.status": "hit", "cache.missed_tokens": 0, "cache.reusable_tokens": 900}
    page = visit(page_of([*trimmed("missed", 0, miss), *trimmed("hit", 900, hit)], tmp_path))
    press(page, TRIM)
    assert entries(page) == ["missed"] and page.locator(".finding [aria-pressed=true]").count() == 1
    press(page, f"{TRIM} (rewrite)")
    assert entries(page) == ["missed", "hit"]


def test_the_focus_follows_a_cause_to_its_conversations(visit):
    page = visit()
    page.focus(f'[data-cause="{TRIM}"]')
    for key in ("Enter", "ArrowDown"):
        page.keyboard.press(key)
    assert shown(page) == "partly known"


def test_code_in_advice_is_set_as_code(visit, tmp_path):
    page = visit(page_of(findings(), tmp_path))
    assert "`" not in page.inner_text("body") and page.is_visible("code >> text=error.type")


def test_on_a_phone_every_control_is_high_enough_for_a_finger(visit):
    page = visit(f"#session-1?cause={TRIM}", width=360)
    for _ in ("with a notice", "with a worst call"):
        controls = page.locator(":is(button, select, input, summary):visible")
        assert min(controls.evaluate_all("all => all.map((each) => each.offsetHeight)")) >= 44
        page.click(".entry >> nth=0")
