"""Every verdict, segment and break equals what the stand-in's ledger says."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import httpx
import pytest
from opentelemetry.sdk.trace import TracerProvider

import otel_capture
from otel_capture.cli.main import main
from otel_capture.testing import recording
from tests.cli.proxy.conftest import Proxy
from tests.rollouts.agents import KINDS, Agent, truth
from tests.test_environments import environment
from tests.tracing import ROOT

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
also_at_full_size = pytest.mark.parametrize(
    "server", ["small", pytest.param("real", marks=pytest.mark.slow)], indirect=True
)


@contextmanager
def stand_in(python, *model):
    command = [python, "-m", "tests.rollouts.stand_in", *model]
    with subprocess.Popen(
        command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as server:
        url = server.stdout.readline().strip()
        assert url, "the stand-in did not start"
        yield url


@pytest.fixture(scope="module")
def with_tokenizers(tmp_path_factory):
    return environment(tmp_path_factory.mktemp("tokenizers"), "jinja2", "tokenizers>=0.22,<1")


@pytest.fixture
def server(request, monkeypatch):
    """The stand-in's URL, and how many rollouts of one kind run at a time."""
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    is_real = getattr(request, "param", "") == "real"
    command = (request.getfixturevalue("with_tokenizers"), MODEL) if is_real else (sys.executable,)
    with stand_in(*command) as url:
        yield url, 32 if is_real else 2


def play(server, kinds, run_agent):
    """``run_agent`` takes a client, a rollout's name, and a function that plays it with a given ``post``."""
    url, at_a_time = server
    rollouts = {f"{name}-{n}".replace(" ", "_"): kinds[name] for name in kinds for n in range(at_a_time)}

    def one(name):
        with httpx.Client(timeout=60, verify=False, trust_env=False) as client:
            run_agent(client, name, lambda post: Agent(name, rollouts[name], url, post).play())

    with ThreadPoolExecutor(at_a_time) as pool:
        list(pool.map(one, rollouts))
    ledger = httpx.get(f"{url}/ledger", timeout=60, trust_env=False).json()
    return [(name, kind, ledger[name]) for name, kind in rollouts.items()]


def with_a_header(url):
    def run_agent(client, name, play_with):
        play_with(
            lambda path, body: client.post(url + path, json=body, headers={"x-session-id": name}).content
        )

    return run_agent


def faults(rows, played):
    """Compare the rows with the ledger, and return one difference for each kind that has any."""
    by_first_reply = {row["segments"][0][0]["response_id"]: row for row in rows}
    found = {} if len(rows) == len(played) else {"rollouts": (len(rows), len(played))}
    for name, kind, entries in played:
        segments, breaks = truth(entries)
        assert len(breaks) == bool(kind.cause), f"{name} does not show what it is meant to"
        row = by_first_reply.get(entries[0]["id"], {"verdict": None, "segments": [], "breaks": []})
        replies = {
            step.pop("span_id"): step["response_id"] for segment in row["segments"] for step in segment
        }
        is_right = (
            row["verdict"] == ("broken" if breaks else "clean")
            and row["segments"] == segments
            and [(replies[one["span_id"]], one["cause"]) for one in row["breaks"]]
            == [(reply, kind.cause) for reply, _ in breaks]
            and all(
                one["token"] in range(at - 15, at + 1)
                for one, (_, at) in zip(row["breaks"], breaks, strict=True)
            )
        )
        if not is_right:
            found[name.rpartition("-")[0]] = (
                row["verdict"],
                list(map(len, row["segments"])),
                row["breaks"],
                breaks,
            )
    return found


@also_at_full_size
def test_on_the_wire(server):
    with recording(TracerProvider(shutdown_on_exit=False)) as run:
        played = play(server, KINDS, with_a_header(server[0]))
    assert faults(run.rollouts, played) == {}


@also_at_full_size
def test_through_the_proxy(server, tmp_path, capsys):
    with Proxy(server[0], tmp_path / "spans.jsonl") as proxy:
        played = play(server, KINDS, with_a_header(proxy.url))
        proxy.stop()
    assert main(["rollouts", str(proxy.spans), "--json"]) == 0
    assert faults(list(map(json.loads, capsys.readouterr().out.splitlines())), played) == {}


def test_in_model_call(server):
    provider = TracerProvider(shutdown_on_exit=False)

    def run_agent(client, name, play_with):
        def post(path, body):
            with otel_capture.model_call(body, conversation_id=name, tracer_provider=provider) as call:
                content = client.post(server[0] + path, json=body).content
                call.set_response(content)
            return content

        play_with(post)

    with recording(provider, wire=False) as run:
        played = play(server, KINDS, run_agent)
    assert faults(run.rollouts, played) == {}


def test_with_a_parent_span_in_place_of_a_conversation_id(server):
    """Only an id can tell that a first call belongs to a rollout, or that one with examples is the first."""
    kinds = {
        name: kind for name, kind in KINDS.items() if kind.cause != "restarted" and not kind.has_examples
    }
    provider = TracerProvider(shutdown_on_exit=False)

    def run_agent(client, name, play_with):
        with provider.get_tracer("trainer").start_as_current_span("rollout"):
            play_with(lambda path, body: client.post(server[0] + path, json=body).content)

    with recording(provider) as run:
        played = play(server, kinds, run_agent)
    assert faults(run.rollouts, played) == {}


def test_without_ids_a_rollout_is_never_clean():
    kinds = {name: replace(kind, api="no_ids") for name, kind in KINDS.items() if kind.api == "vllm_chat"}
    with stand_in(sys.executable) as url, recording(TracerProvider(shutdown_on_exit=False)) as run:
        play((url, 1), kinds, with_a_header(url))
    causes = {
        row["id"][:-2]: [one["cause"] for one in row["breaks"]] or row["verdict"] for row in run.rollouts
    }
    expected = {
        name.replace(" ", "_"): [kind.cause] if kind.cause else "unverified" for name, kind in kinds.items()
    }
    assert causes == expected | {
        **dict.fromkeys(["split_word", "respaced_arguments", "cut_prompt"], "unverified"),
    }
