"""A database that a release's lineage.sql set up, under today's."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pytest

from tests.stack.calls import cache, child, reply
from tests.stack.clickhouse import ClickHouse
from tests.stack.crafted import send_spans
from tests.stack.fleet import Fleet
from tests.stack.programs import CONFIG

pytestmark = pytest.mark.stack

RELEASED = sorted(Path(__file__).with_name("released").glob("*.sql"))
SESSION = "traceloop.association.properties.session_id"
NO_VERDICT = {"cache_status": None, "cache_cause": None, "missed_tokens": None}


@pytest.fixture(params=RELEASED, ids=lambda script: script.stem)
def old_fleet(tmp_path: Path, request: pytest.FixtureRequest) -> Iterator[Fleet]:
    with closing(ClickHouse(tmp_path)) as database:
        fleet = Fleet(tmp_path, database)
        with fleet.collecting():
            database.create_views(request.param)
        yield fleet


def test_every_row_and_column_stays_even_if_its_span_is_gone(old_fleet: Fleet) -> None:
    parent = reply("a", conversation="c")
    with old_fleet.collecting() as collector:
        send_spans(collector, [parent, child("a", recorded=parent, status="rewritten"), reply("b")])
    database = old_fleet.database
    database.run("TRUNCATE TABLE otel_traces")
    columns = "* REPLACE (hex(id) AS id, hex(recorded_id) AS recorded_id)"
    stored = f"SELECT {columns} FROM otel_capture_calls FINAL ORDER BY id"
    rows, calls = database.rows(stored), old_fleet.by_sql()
    assert len(rows) == 3

    # As if a run were interrupted after each statement in turn, and the last one finished.
    statements = (CONFIG / "lineage.sql").read_text().split(";\n")
    for count in range(1, len(statements)):
        database.run(";\n".join(statements[:count]))

    assert [list(row.items()) for row in database.rows(stored)] == [
        list((row | NO_VERDICT | {"options": 0, "cache_conditions": ""}).items()) for row in rows
    ]
    assert old_fleet.by_sql() == {span_id: call | NO_VERDICT for span_id, call in calls.items()}


def test_stored_spans_are_read_again_and_new_ones_join_them(old_fleet: Fleet) -> None:
    anns, bobs = reply("a", more={SESSION: "Ann"}), child("a", more={SESSION: "Bob"} | cache("hit", None, 0))
    with old_fleet.collecting() as collector:
        send_spans(collector, [anns, bobs])
    before = old_fleet.by_sql()[bobs["spanId"]]
    # The first release, which had no verdicts, did not know this name for a conversation either.
    assert before["parent_span_id"] == (None if "cache_status" in before else anns["spanId"])

    old_fleet.database.create_views()
    later = child("a", more={SESSION: "Ann"} | cache("miss", "expired", 2000))
    with old_fleet.collecting() as collector:
        send_spans(collector, [later])
    old_fleet.database.run("TRUNCATE TABLE otel_traces")
    old_fleet.database.create_views()

    columns = ("parent_span_id", *NO_VERDICT)
    assert {id: tuple(call[name] for name in columns) for id, call in old_fleet.by_sql().items()} == {
        anns["spanId"]: (None, None, None, None),
        bobs["spanId"]: (None, "hit", None, 0),
        later["spanId"]: (anns["spanId"], "miss", "expired", 2000),
    }


def test_a_row_from_before_the_options_digest_is_compared_by_its_render_digest(old_fleet: Fleet) -> None:
    with old_fleet.collecting() as collector:
        send_spans(collector, [reply("a", render_digest="plain")])
    old_fleet.database.run("TRUNCATE TABLE otel_traces")
    old_fleet.database.create_views()
    later = [child("a", render_digest=word, options_digest="none") for word in ("plain", "other")]
    with old_fleet.collecting() as collector:
        send_spans(collector, later)

    calls = old_fleet.by_sql()
    assert [calls[each["spanId"]]["changes"] for each in later] == [[], ["options_changed"]]
