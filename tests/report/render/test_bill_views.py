"""The page's views of the bill, the findings and the context, in Chromium."""

import re
from pathlib import Path

import pytest

from otel_capture.report.render.wording import dollars, figure, part_label
from tests.report.analysis.test_baseline import without
from tests.report.crafted import call, document, lines, recorded
from tests.report.render.test_browser import entries, open_call, press
from tests.report.simulated import CLAUDE, GPT, Block, Provider, converse, one_shots, prose

pytestmark = pytest.mark.slow

RELEASED = (Path(__file__).parents[1] / "released/spans-0.1.0.jsonl").read_text()
IDLE = tuple(f"idle_{number}" for number in range(20))
# The lowest contrast of any text with what lies behind it, and of any part's colour with the card.
CONTRASTS = """() => {
    const channel = (value) => (value <= 10 ? value / 3294 : (value / 269 + 0.0521) ** 2.4);
    const light = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).map(channel)
        .reduce((sum, value, at) => sum + value * [0.2126, 0.7152, 0.0722][at], 0.05);
    const behind = (node) => {
        const colour = getComputedStyle(node).backgroundColor;
        return colour === "rgba(0, 0, 0, 0)" ? behind(node.parentElement) : colour;
    };
    const contrast = (node, colour) => Math.exp(Math.abs(Math.log(light(colour) / light(behind(node)))));
    const hasText = (node) => [...node.childNodes].some((each) => each.nodeType === 3 && each.data.trim());
    const texts = [...document.querySelectorAll("body *")].filter(hasText);
    const parts = [...document.querySelectorAll("#legend i, .chart tr")];
    for (const node of parts) node.style.borderColor = "var(--edge, var(--colour))";
    return [[texts, "color"], [parts, "borderColor"]].map(([nodes, property]) =>
        Math.min(...nodes.map((node) => contrast(node, getComputedStyle(node)[property]))));
}"""


def wasteful():
    """Three conversations, each with a fault of its own."""

    def output(turn, seed):
        return prose(60_000 if turn == 3 else 2000, (turn, seed))

    def longer(turn, seed):
        return prose(8000, (turn, seed))

    provider = Provider(CLAUDE)
    converse(provider, turns=6, name="slow", pauses=(5, 5, 5, 900, 900, 900), output=longer)
    converse(provider, turns=8, name="large", output=output)
    return converse(provider, turns=10, name="many-tools", tools=("read", "search", *IDLE))


@pytest.fixture(scope="module")
def spans():
    return wasteful().spans


@pytest.fixture
def show(billed, open_page):
    """Open the page on these spans. Its `json` is the same report."""

    def run(spans, *options, **size):
        result = billed(spans, "--json", "--html", "page.html", *options)
        page = open_page(Path("page.html").absolute().as_uri(), **size)
        page.json = result.json
        return page

    return run


def chart(page, selector):
    """Each row's cells, and then the lengths of its bars, by its label."""
    rows = page.locator(f"{selector} tbody tr").evaluate_all("""rows => rows.map((row) => [
        ...[...row.querySelectorAll("th, .number")].map((cell) => cell.textContent),
        ...[...row.querySelectorAll("rect")].map((bar) => bar.getBoundingClientRect().width),
    ])""")
    return {label: rest for label, *rest in rows}


@pytest.mark.parametrize("width", [360, 1280])
def test_the_bill_comes_first_and_then_what_to_fix(show, spans, width):
    page = show(spans, "--by", "model", width=width)
    assert dollars(page.json["totals"]["total_cost_usd"]) in page.inner_text("h1")
    boxes = [page.locator(name).bounding_box() for name in (".bill", ".findings", ".context", "main")]
    places = [(box["y"], box["x"]) for box in boxes]
    assert places == sorted(places)
    assert page.evaluate("document.documentElement.scrollWidth") == width
    cells = page.locator(".chart :is(th, td), .finding > *")
    assert cells.evaluate_all("cells => cells.every((cell) => cell.scrollWidth <= cell.clientWidth + 1)")


def test_each_part_of_the_bill_has_a_bar_as_long_as_its_cost(show, spans):
    page = show(spans)
    rows, total = chart(page, ".bill"), page.json["totals"]["total_cost_usd"]
    for row in filter(lambda row: row["tokens"], page.json["bill"]):
        tokens, cost, _, length = rows[part_label(row["part"])]
        assert (tokens, cost) == (figure(row["tokens"]), dollars(row["cost_usd"]))
        assert length == pytest.approx(rows["total"][-1] * row["cost_usd"] / total, abs=0.5)
    assert rows["total"][1:3] == [dollars(total), "100%"]


def test_the_bill_is_split_as_asked(show):
    claude, gpt = (converse(Provider(model), turns=3, name=model) for model in (CLAUDE, GPT))
    rows = chart(show(claude.spans + gpt.spans, "--by", "model"), ".bill table:last-of-type")
    assert {name: cells[:2] for name, cells in rows.items()} == {
        each.model: ["3", dollars(each.bill)] for each in (claude, gpt)
    }


def test_the_context_goes_down_to_each_tool(show, spans):
    page = show(spans)
    (search,) = (
        row for row in page.json["context"] if (row["part"], row["tool"]) == ("tool_results", "search")
    )
    cells = [figure(search["tokens"]), dollars(search["cost_usd"])]
    assert chart(page, ".context > table")["search"][:2] == cells
    page.click("text=Every tool")
    tools = chart(page, ".context details")
    assert tools["search: results"][:2] == cells and "search: definition" in tools
    assert {label.split(":")[0] for label in tools if "unused" in label} == set(IDLE)


def test_each_finding_has_its_saving_and_cure_and_leads_to_its_calls(show, spans):
    page = show(spans)
    for text, found in zip(
        page.locator(".to-fix > li").all_inner_texts(), page.json["findings"], strict=True
    ):
        assert dollars(found["cost_usd"]) in text and found["cure"].replace("`", "") in text
    for name, (label, numbers) in {
        "large_result (search)": ("large", ["5"]),
        "expired": ("slow", ["4", "5", "6"]),
        "unused_tools": ("many-tools", ["1"]),
    }.items():
        press(page, name)
        assert entries(page) == [label]
        assert page.locator("#calls summary", has_text=name).locator(".tree b").all_inner_texts() == numbers


def test_repeated_requests_and_unread_writes_lead_to_their_conversations(show):
    provider = converse(converse(Provider(CLAUDE), turns=3), turns=3, name="twice", twice=True)
    page = show(one_shots(provider, shares_instructions=False).spans)
    press(page, "repeated_request")
    assert entries(page) == ["twice"] and "3 with this" in page.inner_text(".entry")
    press(page, "unread_writes")
    assert len(entries(page)) == 20


def test_a_conversation_shows_its_context_call_by_call(show, spans, open_page):
    page = show(spans)
    page.fill("#search", "large")
    results = page.locator("#calls [data-part=tool_results]")
    lengths = results.evaluate_all("all => all.map((each) => each.getBoundingClientRect().width)")
    assert len(lengths) == 7 and lengths == sorted(lengths) and lengths[3] > 5 * lengths[2]
    page.click("#calls summary >> nth=4")
    parts = re.findall(r"([a-z ]+) ([\d,]+)", page.inner_text("#calls .whole dd"))
    assert [name.strip() for name, _ in parts] == page.locator("#legend li:visible").all_inner_texts()
    assert figure(sum(int(size.replace(",", "")) for _, size in parts)) == page.inner_text("[open] .input")

    page.click("#bars >> text=Cache")
    for each in (page, open_page(page.evaluate("location.href"))):
        assert each.locator("#legend li:visible").all_inner_texts() == ["cache reads", "the rest"]
        assert open_call(each) == ["5"]
    page.go_back()
    assert results.count() == 7


def test_the_conversations_can_be_ordered_by_cost(show, spans):
    page = show(spans)
    page.select_option("#order", "cost")
    dearest = sorted(page.json["conversations"], key=lambda each: -each["total_cost_usd"])
    assert entries(page) == [each["id"] for each in dearest]
    assert page.inner_text(".entry .number") == dollars(dearest[0]["total_cost_usd"])


def test_conversations_without_a_miss_follow_the_others_dearest_first(show):
    provider = Provider(CLAUDE)
    for name, turns, pause in (("short", 2, 5), ("long", 6, 5), ("missed", 2, 900)):
        converse(provider, name=name, turns=turns, pauses=(5, pause))
    assert entries(show(provider.spans)) == ["missed", "long", "short"]


def test_a_baseline_stands_beside_the_run(show):
    before = converse(Provider(CLAUDE), tools=("read", "search", *IDLE), pauses=(5, 900) * 6)
    after = converse(Provider(CLAUDE), pauses=(5, 900) * 6)
    Path("before.jsonl").write_text(before.spans)
    page = show(after.spans, "--baseline", "before.jsonl")
    *cells, old, new = chart(page, ".bill")["total"]
    assert cells == [dollars(before.bill), dollars(after.bill), f"{dollars(before.bill - after.bill)} less"]
    assert new / old == pytest.approx(after.bill / before.bill, rel=0.01)
    assert chart(page, ".context > table")["tool definitions"][2].endswith("less")
    assert "before: $" in page.inner_text(".to-fix > li:has-text('expired')")
    assert page.locator(".no-longer .chip").all_inner_texts() == ["unused_tools"]


def test_what_an_earlier_release_did_not_count_is_unknown_and_not_nothing(show, spans):
    Path("before.jsonl").write_text(RELEASED)
    before, _, change, *_ = chart(show(spans, "--baseline", "before.jsonl"), ".context > table")[
        "tool definitions"
    ]
    assert (before, change) == ("unknown", "unknown")
    assert "unknown" in chart(show(RELEASED), ".context > table")


def test_without_a_price_the_charts_show_tokens_and_the_model_is_named(show, spans):
    page = show(spans.replace(CLAUDE, "our-own-7b"))
    assert "our-own-7b" in page.inner_text("p.problems") and "$" not in page.inner_text("body")
    assert page.locator("thead .bars:visible").all_inner_texts() == ["by tokens"] * 2
    assert all(row[-1] > 0 for row in chart(page, ".context > table").values())


def missed(name, model, tokens, cause):
    ours = recorded("first") | {"cache.status": "miss", "cache.cause": cause, "cache.missed_tokens": tokens}
    others = {"gen_ai.request.model": model, "gen_ai.usage.cache_read.input_tokens": 0}
    return call(name, 1, conversation=name, tokens=tokens, ours=ours, others=others)


def test_an_unpriced_cause_ranks_by_its_tokens(show):
    page = show(
        lines(document(missed("a", GPT, 17_000, "expired"), missed("b", "ours", 83_000, "unexplained")))
    )
    assert page.locator("[data-cause]").all_inner_texts() == ["unexplained", "expired"]
    assert "83,000 tokens, price unknown" in page.inner_text(".to-fix > li") and "ours" in page.inner_text(
        "footer"
    )


def test_the_script_rounds_dollars_as_the_terminal_does(show):
    sizes = [6200, 40, 120, 200, 1000, 1160, 799_960, 804_000, 812_000]  # each ends in a half
    page = show(lines(document(*(missed(f"c{size}", GPT, size, "expired") for size in sizes))))
    shown = dict(zip(entries(page), page.locator(".entry .harm").all_inner_texts(), strict=True))
    assert shown["c6200"] == "$0.0078 in misses"
    assert shown == {f"c{size}": f"{dollars(size * 1.25e-6)} in misses" for size in sizes}


def test_a_changed_result_names_its_tool(show):
    def shorten(history):
        first = history[2:3] if len(history) > 5 else []
        return [
            Block(each.part, "cut", each.tool, each.call_id) if each in first else each for each in history
        ]

    page = show(converse(Provider(GPT), turns=5, trim=shorten).spans)
    assert "at item 3 (tool read)" in page.inner_text("#calls")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_text_and_bars_have_enough_contrast(show, spans, scheme):
    page = show(spans + lines(document(call("failed", others={"error.type": "Timeout"}))))
    page.emulate_media(color_scheme=scheme)
    press(page, "expired")
    page.click("#worst")
    text, bars = page.evaluate(CONTRASTS)
    assert text >= 4.5 and bars >= 3


def test_a_miss_on_a_model_with_no_price_shows_its_tokens(show):
    def clocked(model, name, turns):
        def instructions(turn):
            return f"{turn}\n{prose(6000, name)}"

        return converse(Provider(model), turns=turns, instructions=instructions, name=name).spans

    unpriced = clocked(GPT, "unpriced", 12).replace(GPT, "our-own-7b")
    for priced in (converse(Provider(CLAUDE), turns=3).spans, clocked(CLAUDE, "priced", 2)):
        page = show(f"{unpriced}\n{priced}")
        amount = page.inner_text(".to-fix > li:has-text('instructions_changed') .amount")
        assert re.match(r"[\d,]{6} tokens, price unknown", amount)
        assert "$0.00 " not in f"{amount} " and "of the bill" not in amount


def test_output_that_was_not_counted_keeps_its_row(show, spans):
    rows = chart(show(without(spans, "the output tokens")), ".bill")
    assert rows["output"][:3] == ["unknown", "unknown", ""]


def test_a_tool_that_other_calls_use_is_not_marked_as_unused(show):
    provider = converse(Provider(CLAUDE), turns=4, tools=("Bash", "Read"), name="main")
    converse(provider, turns=4, tools=("find", "list", "Bash", "Read", *IDLE), name="side")
    page = show(provider.spans)
    assert "another set of tools: " in page.inner_text(".to-fix > li:has-text('unused_tools')")
    page.click("text=Every tool")
    tools = chart(page, ".context details")
    assert {label.split(":")[0] for label in tools if "unused" in label} == set(IDLE)
    assert {"Bash: definition", "Bash: results"} <= tools.keys()


def test_the_share_read_from_the_cache_agrees_with_the_table(show):
    blind = without(converse(Provider(GPT), name="blind").spans, "the cache's verdict and figures")
    page = show(f"{converse(Provider(GPT), turns=8).spans}\n{blind}")
    tokens = {part: int(cells[0].replace(",", "")) for part, cells in chart(page, ".bill").items()}
    share = tokens["cache reads"] / (tokens["cache reads"] + tokens["uncached input"])
    known = page.json["totals"]["cached_share"]
    assert f"{share:.0%} read from the cache ({known:.0%} in the calls that have" in page.inner_text(".bill")


def test_the_worst_call_of_a_large_result_is_the_one_that_brought_it(show):
    def output(turn, seed):
        return prose({1: 50_000, 3: 90_000}.get(turn, 2000), (turn, seed))

    page = show(converse(Provider(CLAUDE), output=output, turns=9, pauses=(5,) * 7 + (900,)).spans)
    press(page, "large_result (search)")
    for number in ("5", "3", "5"):
        page.click("#worst")
        assert open_call(page) == [number]


def test_the_search_finds_a_tool_by_its_name(show):
    provider = converse(Provider(CLAUDE), turns=3, tools=("fetch_order", "refund", "idle_audit"), name="shop")
    page = show(converse(provider, turns=3, name="other").spans)
    for tool in ("fetch_order", "REFUND", "idle_audit"):
        page.fill("#search", tool)
        assert entries(page) == ["shop"]


# For each row, the room between the texts of its neighbouring figures.
GAPS = """rows => rows.flatMap((row) => {
    const boxes = [...row.querySelectorAll(".number")].map((cell) => {
        const range = document.createRange();
        range.selectNodeContents(cell);
        return range.getBoundingClientRect();
    });
    return boxes.slice(1).map((box, at) => box.left - boxes[at].right);
})"""


@pytest.mark.parametrize("width", [320, 360])
def test_on_a_phone_compared_figures_stand_apart(show, width):
    def run(tokens):
        usage = {"gen_ai.usage.cache_read.input_tokens": 0, "gen_ai.usage.output_tokens": 10}
        return lines(document(call("a", tokens=tokens, others=usage), call("unknown", tokens=None)))

    for before, after in ((41_000, 52_000), (900_000_000, 800_000_000)):
        Path("before.jsonl").write_text(run(before))
        page = show(run(after), "--baseline", "before.jsonl", width=width)
        assert min(page.locator(".compared tr:visible").evaluate_all(GAPS)) >= 6
        assert page.evaluate("document.documentElement.scrollWidth") == width


def test_a_forecast_stands_beside_the_bill(show, spans):
    page = show(spans, "--what-if", "tool_results=2000", "--what-if", "lifetime=1h")
    bills = [page.json["totals"]["total_cost_usd"], page.json["what_if"]["total_cost_usd"]]
    assert chart(page, ".what-if")["total"][:2] == list(map(dollars, bills))
    assert "would have acted the same" in page.inner_text(".what-if")
    assert dollars(page.json["all_cured"]["total_cost_usd"]) in page.inner_text(".all-cured")


def test_a_baseline_that_was_cut_short_is_named_and_gives_no_difference(show, spans):
    Path("before.jsonl").write_text(f"{spans}\n{spans[:5000]}")
    page = show(spans, "--baseline", "before.jsonl")
    assert "In the baseline, 1 part of the input could not be read" in page.inner_text("body")
    assert {cells[2] for cells in chart(page, ".bill").values()} == {"unknown"}
