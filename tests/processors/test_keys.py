"""The digests on spans are keyed, unless the user says otherwise."""

import hashlib
import hmac
import os
import stat
import sys
from pathlib import Path

import pytest

import otel_capture
from otel_capture.processors import keys
from tests.conversations import GENAI, STORY
from tests.tracing import PROCESSORS, Pipeline, run_python

ATTRIBUTES = GENAI.attributes(STORY[:5], STORY[5])
PRINT_KEY_ID = """
import os
from opentelemetry.sdk.trace import TracerProvider
import otel_capture

def print_key_id():
    provider = otel_capture.install(TracerProvider())
    with otel_capture.model_call({"input": "Hi"}, tracer_provider=provider) as call:
        pass
    os.write(1, f"{call.span.attributes['otel_capture.fingerprint.key_id']}\\n".encode())

def in_forks(count):
    gate, opener = os.pipe()
    for _ in range(count):
        if os.fork() == 0:
            os.close(opener)
            os.read(gate, 1)  # all go on at the same moment
            print_key_id()
            os._exit(0)
    os.close(opener)
    for _ in range(count):
        os.wait()
"""


@pytest.fixture
def key_file(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return tmp_path / "state" / "otel-capture" / "key"


def digests(row):
    return {name: value for name, value in row.items() if isinstance(value, str) and len(value) == 64}


def confirmed_guesses(**options):
    """Play someone who has the spans, knows the prompt, and tries each likely reply."""

    def converse(reply, **options):
        pipeline = Pipeline(**options)
        question = [{"role": "system", "content": "Classify."}, {"role": "user", "content": "Great bike"}]
        answer = {"role": "assistant", "content": reply}
        first = pipeline.call({"model": "m", "messages": question}, {"choices": [{"message": answer}]})
        second = pipeline.call({"model": "m", "messages": [*question, answer, question[1]]}, None)
        return first, second

    rows = converse("Positive", **options)
    key_id = rows[0].get("fingerprint.key_id", "").encode()
    confirmed = {}
    for guess in ("Negative", "Neutral", "Positive"):
        for row, guessed in zip(rows, converse(guess, key=False), strict=True):
            for name, digest in digests(guessed).items():
                plain = bytes.fromhex(digest)
                tries = [plain, hashlib.sha256(plain).digest()]
                tries += [hmac.digest(weak, plain, "sha256") for weak in (b"", key_id)]
                if bytes.fromhex(row[name]) in tries:
                    confirmed.setdefault(guess, set()).add(name)
    return confirmed


def test_a_guessed_reply_cannot_be_confirmed_from_a_default_span():
    assert confirmed_guesses() == {}


def test_without_a_key_the_same_guess_is_confirmed():
    confirmed = confirmed_guesses(key=False)
    only_the_right_guess = {"fingerprint.next_assistant", "fingerprint.next_history", "fingerprint.assistant"}
    assert only_the_right_guess <= confirmed["Positive"] - confirmed["Negative"] - confirmed["Neutral"]


def test_the_file_is_private_and_its_content_works_as_the_variable(key_file, monkeypatch):
    default = Pipeline().span(ATTRIBUTES)
    assert list(key_file.parent.iterdir()) == [key_file]
    assert stat.S_IMODE(key_file.stat().st_mode) == 0o600
    monkeypatch.setenv("XDG_STATE_HOME", str(key_file.parents[2] / "another machine"))
    assert Pipeline().span(ATTRIBUTES) != default
    monkeypatch.setenv("OTEL_CAPTURE_KEY", key_file.read_text())
    assert Pipeline().span(ATTRIBUTES) == default


def test_processors_that_are_added_by_hand_have_the_default_key():
    by_hand = digests(Pipeline([kind() for kind in PROCESSORS]).span(ATTRIBUTES))
    assert by_hand == digests(Pipeline().span(ATTRIBUTES))
    assert not set(by_hand.values()) & set(Pipeline(key=False).span(ATTRIBUTES).values())


def test_install_gives_the_replay_digests_the_key_of_a_processor_that_was_added_by_hand():
    pipeline = Pipeline([otel_capture.FingerprintProcessor(key="k")])
    otel_capture.install(pipeline.provider)
    assert pipeline.span(ATTRIBUTES) == Pipeline(key="k").span(ATTRIBUTES)


def test_each_way_to_go_without_a_key_gives_the_digests_of_the_pure_functions(monkeypatch):
    request = {"model": "m", "messages": [{"role": "user", "content": "Hello"}]}
    later = Pipeline()
    otel_capture.install(later.provider, key=False)
    otel_capture.install(later.provider)
    by_hand = Pipeline([kind(key=False) for kind in PROCESSORS[:2]])
    pipelines = [Pipeline(key=False), later, by_hand]
    monkeypatch.setenv("OTEL_CAPTURE_UNKEYED", "true")
    for pipeline in [*pipelines, Pipeline()]:
        row = pipeline.call(request, None)
        assert row["fingerprint.conversation"] == otel_capture.conversation_digest(request)
        assert row["replay.render_digest"] == otel_capture.render_options_digest(request)
        assert "fingerprint.key_id" not in row


def test_a_key_wins_over_the_variable_for_none(monkeypatch, caplog):
    keyed = Pipeline(key="k").span(ATTRIBUTES)
    monkeypatch.setenv("OTEL_CAPTURE_UNKEYED", "true")
    assert Pipeline(key="k").span(ATTRIBUTES) == keyed
    monkeypatch.setenv("OTEL_CAPTURE_KEY", "k")
    assert Pipeline().span(ATTRIBUTES) == keyed
    assert caplog.messages == ["OTEL_CAPTURE_UNKEYED is ignored, because OTEL_CAPTURE_KEY is set"]


@pytest.mark.parametrize("key", ["k", False])
def test_no_file_is_made_for_someone_who_has_chosen(key, key_file):
    otel_capture.install(Pipeline(key=key).provider)
    otel_capture.conversation_digest([{"role": "user", "content": "Hello"}])
    assert not key_file.parents[1].exists()


@pytest.mark.parametrize("content", [b"", b"\n", b"0123abcd", b"\0" * 64, b"\xff" * 64])
def test_a_damaged_file_gives_a_random_key_and_one_warning(content, key_file, caplog):
    key_file.parent.mkdir(parents=True)
    key_file.write_bytes(content)
    assert Pipeline().span(ATTRIBUTES) == Pipeline(key=keys._PROCESS_KEY).span(ATTRIBUTES)
    (warning,) = caplog.messages
    assert f"{key_file} is damaged" in warning and key_file.read_bytes() == content


def test_processes_that_start_together_end_up_with_one_key(key_file):
    done = run_python(PRINT_KEY_ID + "in_forks(12)")
    expected = Pipeline(key=key_file.read_bytes()).span(ATTRIBUTES)["fingerprint.key_id"]
    assert (done.stdout.split(), done.stderr) == ([expected] * 12, "")
    assert list(key_file.parent.iterdir()) == [key_file]


def test_the_process_that_loses_the_race_takes_the_winners_key(key_file, monkeypatch):
    winner = "ab" * 32
    monkeypatch.setattr(os, "fsync", lambda _: key_file.write_text(winner))
    assert Pipeline().span(ATTRIBUTES) == Pipeline(key=winner).span(ATTRIBUTES)


def test_without_a_file_a_process_shares_a_random_key_with_its_forks_only(key_file):
    key_file.parents[1].write_text("a file, where the folder should be")
    first, second = (run_python(PRINT_KEY_ID + "print_key_id(); in_forks(2)") for _ in range(2))
    assert len(first.stdout.split()) == 3 and len(set(first.stdout.split())) == 1
    assert first.stdout != second.stdout
    (warning,) = first.stderr.splitlines()
    assert "OTEL_CAPTURE_KEY" in warning and str(key_file) in warning


def test_a_user_without_a_home_folder_gets_a_random_key(monkeypatch, caplog):
    monkeypatch.delenv("XDG_STATE_HOME")
    monkeypatch.delenv("HOME", raising=False)
    monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)  # a user whom the system does not know
    assert "fingerprint.key_id" in Pipeline().span(ATTRIBUTES)
    assert ["no home folder" in message for message in caplog.messages] == [True]


@pytest.mark.parametrize(
    ("platform", "folder"),
    [("linux", ".local/state"), ("darwin", "Library/Application Support"), ("win32", "Local")],
)
def test_each_system_has_its_state_folder_and_honours_the_variable(platform, folder, tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "home", lambda: tmp_path)
    monkeypatch.setenv("LOCALAPPDATA", str(tmp_path / "Local"))
    for variable, expected in (("relative", folder), (str(tmp_path / "set"), "set")):
        with monkeypatch.context() as system:
            system.setattr(sys, "platform", platform)
            system.setenv("XDG_STATE_HOME", variable)
            key = keys.key_for_spans(None)
        assert (tmp_path / expected / "otel-capture" / "key").read_bytes() == key
