"""The proxy under 200 concurrent streams of 100 KB requests: lost calls, memory, CPU time and delay.

Run it as `python -m benchmarks.proxy`. It exits with 1 if a check fails. The proxy is a process of its own,
whose CPU time and memory are read from /proc. The clients, the upstream and the backend are in this one.
"""

import argparse
import asyncio
import json
import os
import random
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory
from time import perf_counter

import aiohttp
from aiohttp import web

from benchmarks import workloads

STREAMS, CHUNKS, CALLS_EACH, SAMPLES = 200, 20, 10, 10
GAP_SECONDS = 0.1  # between chunks, so that they reach the proxy one by one
TIMED_CALLS = 500
MAX_CPU_MS = 6
PATH = "/v1/chat/completions"
SALT = b"@@salt@@"  # replaced in each conversation, so that none has text that the proxy has seen before


def conversation() -> list[tuple[bytes, list[bytes]]]:
    """The last calls of an agent's run, each as its request and its reply's chunks."""
    calls = workloads.agent_run(random.Random(0), 48)[-CALLS_EACH:]
    for message in (*calls[-1].messages, calls[-1].reply):
        message["content"] += SALT.decode()
    fixed = {"model": "gpt-4o", "tools": workloads.TOOLS, "stream": True}
    return [(json.dumps(fixed | {"messages": call.messages}).encode(), chunks_of(call)) for call in calls]


def chunks_of(call: workloads.Call) -> list[bytes]:
    text, pieces = call.reply["content"].removesuffix(SALT.decode()), CHUNKS - 4
    texts = [text[len(text) * n // pieces : len(text) * (n + 1) // pieces] for n in range(pieces)]
    choices = [{"index": 0, "delta": {"content": piece}} for piece in (*texts, SALT.decode())]
    tool_calls = [{"index": 0, **call.reply["tool_calls"][0]}]
    choices.append({"index": 0, "delta": {"tool_calls": tool_calls}, "finish_reason": "tool_calls"})
    usage = {"prompt_tokens": call.input_tokens, "completion_tokens": 60}
    head = {"id": f"{call.response_id}-{SALT.decode()}", "object": "chat.completion.chunk", "model": "gpt-4o"}
    events = [*(head | {"choices": [choice]} for choice in choices), head | {"choices": [], "usage": usage}]
    return [f"data: {data}\n\n".encode() for data in (*map(json.dumps, events), "[DONE]")]


class Traffic:
    """Both ends of the proxy. A request's headers tell the upstream which reply to send, and how fast."""

    def __init__(self, session: aiohttp.ClientSession) -> None:
        self.session, self.calls = session, conversation()
        self.salts = (f"{number:08}" for number in count())
        self.exported: list[bytes] = []
        self.done = self.pieces = self.open = self.most_open = 0

    async def answer(self, request: web.BaseRequest) -> web.StreamResponse:
        body = await request.content.read()
        if request.path == "/v1/traces":
            self.exported.append(body)
            return web.Response()
        self.open += 1
        self.most_open = max(self.most_open, self.open)
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        for chunk in self.calls[int(request.headers["turn"])][1]:
            await response.write(chunk.replace(SALT, request.headers["salt"].encode()))
            await asyncio.sleep(float(request.headers["gap"]))
        self.open -= 1
        return response

    async def converse(self, url: str, salt: str, gap: float) -> list[float]:
        """The seconds that each call took to its first chunk."""
        waits = []
        for turn, (request, chunks) in enumerate(self.calls):
            headers = {"turn": str(turn), "salt": salt, "gap": str(gap)}
            body, start = request.replace(SALT, salt.encode()), perf_counter()
            async with self.session.post(url + PATH, data=body, headers=headers) as reply:
                pieces = [await reply.content.readany()]
                waits.append(perf_counter() - start)
                pieces += [piece async for piece in reply.content.iter_any()]
            assert b"".join(pieces) == b"".join(chunks).replace(SALT, salt.encode())
            self.done, self.pieces = self.done + 1, self.pieces + len(pieces)
        return waits

    async def load(self, url: str, conversations: int) -> None:
        async def one_stream(number: int, salts: Iterator[str]) -> None:
            await asyncio.sleep(number / STREAMS * CHUNKS * GAP_SECONDS)  # so that they are not in step
            for salt in salts:
                await self.converse(url, salt, GAP_SECONDS)

        salts = islice(self.salts, conversations)
        await asyncio.gather(*(one_stream(number, salts) for number in range(STREAMS)))


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def resident_mib(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


async def print_delay(traffic: Traffic, upstream: str, proxy: str) -> None:
    """One call at a time, and each conversation both with and without the proxy."""
    waits: dict[str, list[float]] = {upstream: [], proxy: []}
    for salt in islice(traffic.salts, TIMED_CALLS // CALLS_EACH):
        for url in waits:
            waits[url] += await traffic.converse(url, salt, 0.001)
    for name, pick in ("median", median), ("90th percentile", lambda times: quantiles(times, n=10)[-1]):
        direct, proxied = (pick(times) * 1000 for times in waits.values())
        print(f"first chunk, {name}: {direct:.1f} ms direct, {proxied:.1f} ms through the proxy")


async def measure_load(traffic: Traffic, proxy: str, pid: int, calls: int) -> tuple[float, list[float]]:
    """The proxy's CPU time for each call in milliseconds, and its memory after each tenth of the calls."""
    traffic.done = traffic.pieces = 0
    before, memory = cpu_seconds(pid), []
    load = asyncio.create_task(traffic.load(proxy, calls // CALLS_EACH))
    for sample in range(1, SAMPLES + 1):
        while traffic.done < calls * sample // SAMPLES and not load.done():
            await asyncio.sleep(0.1)
        memory.append(resident_mib(pid))
        print(f"{traffic.done:>7,} calls: {memory[-1]:.0f} MiB", flush=True)
    await load
    kilobytes = sum(len(request) for request, _ in traffic.calls) / CALLS_EACH / 1000
    print(f"a mean request had {kilobytes:.0f} KB, and a reply came in {traffic.pieces / calls:.1f} pieces")
    return (cpu_seconds(pid) - before) / calls * 1000, memory


def outcomes_in(exported: bytes) -> Counter[tuple[str, ...]]:
    """Count the spans by their two statuses. In protobuf as in JSON, an attribute's value follows its key."""
    pattern = rb'otel_capture\.(?:lineage\.)?status(?:","value":\{"stringValue":"|\x12.\n.)([a-z_]+)'
    statuses = [status.decode() for status in re.findall(pattern, exported, re.DOTALL)]
    return Counter(zip(statuses[::2], statuses[1::2], strict=True))


async def measure(calls: int, spans: Path | None) -> dict[str, bool]:
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        traffic = Traffic(session)
        server = await asyncio.get_running_loop().create_server(web.Server(traffic.answer), "127.0.0.1", 0)
        upstream = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        program = Path(sys.executable).with_name("otel-capture")
        command = [program, "proxy", upstream, "--listen", "0", *(["--output", spans] if spans else [])]
        variables = {} if spans else {"OTEL_EXPORTER_OTLP_ENDPOINT": upstream}
        variables["OTEL_CAPTURE_KEY"] = "benchmark"
        with subprocess.Popen(command, env=variables, stderr=subprocess.PIPE, text=True) as process:
            try:
                proxy = process.stderr.readline().split()[-1]
                await print_delay(traffic, upstream, proxy)
                cpu_ms, memory = await measure_load(traffic, proxy, process.pid, calls)
            finally:
                process.terminate()
                await asyncio.to_thread(process.communicate)  # it sends us its last spans

    outcomes = outcomes_in(spans.read_bytes() if spans else b"".join(traffic.exported))
    conversations = (calls + TIMED_CALLS) // CALLS_EACH
    # A conversation begins in mid-run, so the parent of its first call is unknown.
    expected = {("ok", "unknown"): conversations, ("ok", "continued"): conversations * (CALLS_EACH - 1)}
    return {
        f"{STREAMS} streams were open at once": traffic.most_open == STREAMS,
        f"every call has its span, and is linked: {dict(outcomes)}": outcomes == expected,
        f"the proxy spends under {MAX_CPU_MS} ms of CPU time on a call: {cpu_ms:.2f}": cpu_ms < MAX_CPU_MS,
        "memory is flat: the last three samples are within 5% of the peak before them": max(memory[-3:])
        <= 1.05 * max(memory[:-3]),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=10, help="conversations for each stream; 20 s each")
    parser.add_argument("--file", action="store_true", help="write the spans to a file, and not over OTLP")
    arguments = parser.parse_args()
    calls = arguments.rounds * STREAMS * CALLS_EACH
    with TemporaryDirectory() as folder:
        checks = asyncio.run(measure(calls, Path(folder, "spans.jsonl") if arguments.file else None))
    for check, holds in checks.items():
        print("yes" if holds else "NO ", check)
    return 0 if all(checks.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
