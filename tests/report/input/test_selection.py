"""`--since`, `--until`, `--where` and `--by`, on files."""

from datetime import datetime, timezone

import pytest

from tests.report.crafted import EPOCH_SECONDS, call, document, lines, recorded, span_id

USAGE = {"gen_ai.usage.output_tokens": 10, "gen_ai.usage.cache_read.input_tokens": 0}


def at(seconds):
    return datetime.fromtimestamp(EPOCH_SECONDS + seconds, timezone.utc).isoformat()


def numbered(name, number, seconds, tenant, **more):
    ours = {"process_id": "a" * 16, "call_number": number, **more.pop("ours", {})}
    return call(name, seconds, ours=ours, others=USAGE | {"tenant.id": tenant}, tokens=2000, **more)


def traffic():
    return [
        numbered("a1", 1, 0, "acme"),
        numbered("b1", 2, 10, "bolt"),
        numbered("a2", 3, 20, "acme", after="a1"),
        numbered("b2", 4, 30, "bolt", after="b1", ours=recorded("b1")),
        numbered("c1", 5, 40, None),
    ]


def names(result):
    by_id = {span_id(name): name for name in ("a1", "a2", "b1", "b2", "c1")}
    return sorted(by_id[each["span_id"]] for each in result.calls)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--since", at(20)], ["a2", "b2", "c1"]),
        (["--until", at(20)], ["a1", "b1"]),
        (["--since", at(10), "--until", at(31), "--where", "tenant.id=bolt"], ["b1", "b2"]),
        (["--where", "tenant.id=acme"], ["a1", "a2"]),
        (["--where", "tenant.id="], ["c1"]),
        (["--where", "service.name=agent", "--where", "otel_capture.call_number=4"], ["b2"]),
        (["--where", "model=gpt-4o", "--since", "99999d"], ["a1", "a2", "b1", "b2", "c1"]),
    ],
)
def test_a_selection_keeps_its_calls_and_misses_no_span(report, options, expected):
    result = report(lines(document(*traffic())), "--json", *options)
    assert names(result) == expected
    assert result.json["totals"]["complete"]


def test_a_call_whose_parent_is_outside_the_window_is_judged_as_without_one(report):
    content = lines(document(*traffic()))
    whole = report(content, "--json")
    late = report(content, "--json", "--since", at(15), "--html", "page.html")
    for name in ("a2", "b2"):
        for field in ("status", "parent_span_id", "link", "cache_status", "cache_cause", "missed_tokens"):
            assert late[name][field] == whole[name][field]
    assert late["a2"]["status"] == "continued" and late["a2"]["missed_tokens"] > 0


def test_a_missing_span_counts_only_inside_the_window(report):
    content = lines(document(*traffic()[:1], *traffic()[2:]))
    assert not report(content, "--json", "--where", "tenant.id=acme").json["totals"]["complete"]
    assert report(content, "--json", "--since", at(15)).json["totals"]["complete"]


def test_a_long_call_that_began_before_the_window_leaves_no_hole(report):
    spans = [numbered("a1", 1, 10, "acme"), numbered("b1", 2, 0, "acme"), numbered("c1", 3, 20, "acme")]
    assert report(lines(document(*spans)), "--json", "--since", at(5)).json["totals"]["complete"]


def test_the_bill_is_split_by_any_attribute_and_the_span_goes_before_its_resource(report):
    own = call("x", others=USAGE | {"service.name": "own"})
    content = lines(document(*traffic(), own))
    for key, expected in {
        "tenant.id": {"acme": 2, "bolt": 2, None: 2},
        "service.name": {"agent": 5, "own": 1},
    }.items():
        splits = report(content, "--json", "--by", key).json["splits"]
        assert {split["name"]: split["calls"] for split in splits} == expected
    assert "no call has a name or a number as `tenant`" in report(content, "--by", "tenant").err


def test_each_side_of_a_gateway_can_be_selected_and_the_call_counts_once(report):
    def side(name, seconds, model):
        others = USAGE | {
            "gen_ai.response.id": "r" * 24,
            "server.address": name,
            "gen_ai.request.model": model,
        }
        return document(call(name, seconds, ours={"process_id": name}, others=others), service=name)

    content = lines(side("app", 0, "an-alias"), side("gateway", 0.1, "gpt-4o"))
    for options in ([], ["--where", "service=app"], ["--where", "service=gateway"], ["--since", at(0)]):
        totals = report(content, "--json", *options).json["totals"]
        assert (totals["calls"], totals["total_cost_usd"]) == (1, 0.0026), options


def test_dimensions_keep_their_types(report):
    values = {"tenant.id": "acme", "reward": 1.0, "epoch": 3}
    content = lines(document(call("a", ours={"dimensions": list(values)}, others=values | {"other": "x"})))
    dimensions = report(content, "--json", "--where", "reward=1", "--where", "epoch=3")["a"]["dimensions"]
    assert repr(dimensions) == repr(values)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--where", "tenant.id=nobody"], "found 5 calls, but none has tenant.id=nobody"),
        (["--until", "2001-01-01"], "none began in that window"),
        (["--since", "1h", "--until", "2h"], "--since must be earlier"),
        (["--since", "yesterday"], "expected a span such as"),
        (["--where", "tenant.id"], "expected KEY=VALUE"),
    ],
)
def test_a_selection_that_cannot_work_is_refused(report, options, message):
    result = report(lines(document(*traffic())), *options)
    assert result.status == 2 and message in result.err and not result.out
