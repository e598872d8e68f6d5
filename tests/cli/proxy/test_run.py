"""`otel-capture run --proxy`."""

import fcntl
import json
import os
import subprocess
import sys
import termios

import pytest

from otel_capture.cli.main import main
from tests.cli.proxy.conftest import BASE_URLS, PROGRAM, rows_in, run_proxied, url_of
from tests.tracing import empty_environment
from tests.wire.endpoint import EVENTS, REPLY, serve_script, streamed, whole

# It uses `urllib.request`, which follows `HTTP_PROXY`.
CLIENT = """
import json, os, sys, urllib.request

def call(variable="OPENAI_BASE_URL", messages=({"role": "user", "content": "SECRET"},), **headers):
    body = json.dumps({"model": "gpt-4o", "messages": messages}).encode()
    request = urllib.request.Request(os.environ[variable] + "/chat/completions", body, headers)
    return json.load(urllib.request.urlopen(request))["choices"][0]["message"]
"""


def agent(code):
    return sys.executable, "-c", CLIENT + code


def test_each_variable_leads_to_its_earlier_value(tmp_path, endpoint):
    with serve_script() as second, serve_script() as third:
        urls = f"{endpoint.url}/v1", f"{second.url}/anthropic", third.url
        command = agent(f"for name in {BASE_URLS}: call(name)")
        result = run_proxied(tmp_path, endpoint.url, *command, **dict(zip(BASE_URLS, urls, strict=True)))
    paths = [[line.split()[1] for line, _, _ in server.received] for server in (endpoint, second, third)]
    assert paths == [["/v1/chat/completions"], ["/anthropic/chat/completions"], ["/chat/completions"]]
    assert (result.status, result.err, result.json["totals"]["spans"]) == (0, "", 3)
    assert "SECRET" not in (tmp_path / "spans.jsonl").read_text()


def test_another_name_for_a_base_url_is_moved_only_if_it_is_set(tmp_path, endpoint):
    command = agent("call('OPENAI_API_BASE'); assert 'ANTHROPIC_API_BASE' not in os.environ")
    result = run_proxied(tmp_path, endpoint.url, *command, OPENAI_API_BASE=f"{endpoint.url}/v1")
    assert (result.status, len(result.calls)) == (0, 1)


def test_only_the_proxy_writes_spans_and_the_users_file_gets_them(tmp_path, endpoint):
    variables = {"OTEL_CAPTURE_FILE": "own.jsonl", "OTEL_CAPTURE_WIRE": "false"}
    command = agent("call(); print(json.dumps(dict(os.environ)))")
    result = run_proxied(tmp_path, endpoint.url, *command, **variables)
    assert json.loads(result.err).keys() - {"LC_CTYPE"} == {
        "PATH",
        "XDG_STATE_HOME",
        "OTEL_CAPTURE_WIRE",
        *BASE_URLS,
    }
    assert len(result.calls) == len(rows_in(tmp_path / "own.jsonl")) == 1


def test_a_call_that_is_not_sampled_is_reported_too(tmp_path, endpoint):
    command = agent(f"call(traceparent='00-{'ab' * 16}-{'cd' * 8}-00')")
    assert len(run_proxied(tmp_path, endpoint.url, *command).calls) == 1


def test_the_command_reaches_our_proxy_and_that_goes_through_the_users(tmp_path, endpoint, listener):
    result = run_proxied(
        tmp_path, url_of(listener), *agent("call()"), HTTP_PROXY=endpoint.url, no_proxy="a.test"
    )
    assert [line for line, _, _ in endpoint.received] == [
        f"POST {url_of(listener)}/chat/completions HTTP/1.1"
    ]
    assert len(result.calls) == 1


def test_the_calls_of_a_run_count_as_one_trace_and_those_of_a_shared_proxy_do_not(tmp_path, endpoint, start):
    command = agent("""
say = lambda role, text: {"role": role, "content": text}
answer = call(messages=[say("system", "It is 9:00."), say("user", "Hi")])
call(messages=[say("system", "It is 9:01."), say("user", "Hi"), answer, say("user", "Bye")])
""")
    run_proxied(tmp_path, endpoint.url, *command)
    assert rows_in(tmp_path / "spans.jsonl")[1]["lineage.status"] == "rewritten"

    proxy = start(endpoint.url, tmp_path / "shared.jsonl")
    subprocess.run(command, env={"OPENAI_BASE_URL": proxy.url}, check=True)
    assert "lineage.parent_span_id" not in proxy.rows(2)[1]


def test_a_command_that_passes_the_proxy_by_is_told_so(tmp_path, endpoint):
    result = run_proxied(tmp_path, endpoint.url, "true")
    assert result.status == 2 and "no model call was seen" in result.err and "OPENAI_BASE_URL" in result.err


def test_a_bad_base_url_is_named_and_not_quoted(tmp_path, endpoint):
    result = run_proxied(tmp_path, endpoint.url, "true", ANTHROPIC_BASE_URL="SECRET")
    assert result.status == 2 and "ANTHROPIC_BASE_URL must be a URL" in result.err
    assert "SECRET" not in result.err


def test_main_can_run_it_twice(endpoint, monkeypatch, capsys):
    for name in BASE_URLS:
        monkeypatch.setenv(name, endpoint.url)
    for calls in 1, 2:
        endpoint.replies += [whole(REPLY | {"id": f"reply-{number}"}) for number in range(calls)]
        assert main(["run", "--proxy", "--json", "--", *agent("call();" * calls)]) == 0
        assert json.loads(capsys.readouterr().out)["totals"]["calls"] == calls


def test_an_interactive_agent_keeps_its_terminal_and_the_proxy_outlives_its_ctrl_c(endpoint):
    command = agent("""
import signal, time
signal.signal(signal.SIGINT, signal.default_int_handler)
assert os.isatty(0) and os.tcgetpgrp(0) == os.getpgrp()
call(messages=[{"role": "user", "content": input()}])
try:
    print("ready", flush=True)
    time.sleep(100)
except KeyboardInterrupt:
    call()
""")
    keyboard, terminal = os.openpty()
    process = subprocess.Popen(
        [PROGRAM, "run", "--proxy", "--json", "--", *command],
        env=empty_environment(**dict.fromkeys(BASE_URLS, endpoint.url)),
        stdin=terminal,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY),
    )
    os.write(keyboard, b"typed\n")
    assert process.stderr.readline() == b"ready\n"
    os.write(keyboard, b"\x03")
    out, _ = process.communicate(timeout=60)
    os.close(keyboard), os.close(terminal)
    assert (process.returncode, json.loads(out)["totals"]["spans"]) == (0, 2)
    assert b"typed" in endpoint.received[0][2]


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"ANTHROPIC_BASE_URL": ""}, "true"),
        ({"ANTHROPIC_BASE_URL": "https://api.anthropic.com/"}, "true"),
        ({"ANTHROPIC_BASE_URL": "", "ENABLE_TOOL_SEARCH": "auto:5"}, "auto:5"),
        ({"ANTHROPIC_BASE_URL": "", "CLAUDE_CODE_USE_VERTEX": "1"}, "unset"),
        ({"ANTHROPIC_BASE_URL": "", "CLAUDE_CODE_USE_VERTEX": "0"}, "true"),
        ({}, "unset"),  # the user's own gateway
    ],
)
def test_claude_code_searches_tools_if_it_would_have_without_us(tmp_path, endpoint, variables, expected):
    command = "sh", "-c", "echo ${ENABLE_TOOL_SEARCH-unset}"  # it makes no request
    assert run_proxied(tmp_path, endpoint.url, *command, **variables).err.splitlines()[0] == expected


def test_the_proxy_outgrows_a_low_limit_on_open_files_and_the_command_keeps_it(endpoint):
    endpoint.replies += [streamed([EVENTS[0], endpoint.gate, *EVENTS[1:]])] * 200
    command = agent("""
import resource
url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
body = b'{"messages": [{"role": "user", "content": "Hi"}]}'
streams = [urllib.request.urlopen(url, body) for _ in range(200)]
print(resource.getrlimit(resource.RLIMIT_NOFILE)[0], flush=True)
assert all(stream.read() for stream in streams)
""")
    process = subprocess.Popen(
        ["sh", "-c", 'ulimit -Sn 256; exec "$@"', "sh", PROGRAM, "run", "--proxy", "--json", "--", *command],
        env=empty_environment(**dict.fromkeys(BASE_URLS, endpoint.url)),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )
    limit = process.stderr.readline()
    endpoint.gate.set()
    out, _ = process.communicate(timeout=60)
    assert (limit, process.returncode, json.loads(out)["totals"]["calls"]) == (b"256\n", 0, 200)
