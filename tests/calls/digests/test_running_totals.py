"""A call adds only its new items to the totals of its conversation."""

import random

from otel_capture.calls.digests import contents
from otel_capture.calls.digests.memo import Memo
from tests.conversations import CHAT, model, user
from tests.tracing import Pipeline


def test_a_busy_conversation_does_not_push_out_the_totals_of_a_quiet_one(monkeypatch):
    added, real = [], contents.Contents.add
    monkeypatch.setattr(contents, "CONTENTS", Memo(30_000))
    monkeypatch.setattr(
        contents.Contents, "add", lambda self, items: added.extend(items) or real(self, items)
    )
    pipeline = Pipeline(key=False)
    busy, quiet = [user(f"busy {random.random()}")], [user(f"quiet {random.random()}")]
    for number in range(30):
        says = busy if number % 10 else quiet
        says += [model(f"answer {number}"), *[user(f"question {number}")] * 20]
        pipeline.call(CHAT.request(says), None)
    assert len(added) == len(busy) + len(quiet)
