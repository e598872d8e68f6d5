"""Log records hold under every sampler and every order of set-up."""

import json
from inspect import getmodule
from itertools import permutations

import pytest

import otel_capture
from otel_capture.processors.sdk import logs as sdk_logs
from tests.processors.sdk.records import Logs, sdk
from tests.tracing import Pipeline, run_python

MESSAGE = {"body": "SECRET", "event_name": "gen_ai.user.message"}
STEPS = {
    "install": "otel_capture.install(traces)",
    "set the provider": "set_logger_provider(provider)",
    "add the exporter": "provider.add_log_record_processor(export.SimpleLogRecordProcessor(printing))",
    "add ours for spans": "traces.add_span_processor(otel_capture.CountsOnlyProcessor())",
    "add ours for logs": "provider.add_log_record_processor(otel_capture.CountsOnlyLogProcessor())",
}
# The global provider is set once in a process, so each order gets a fork.
EVERY_ORDER = """
    import io, json, os, sys
    import otel_capture
    from opentelemetry.sdk.trace import TracerProvider, sampling
    from tests.processors.sdk.records import api, export, sdk

    set_logger_provider, logger, printed = api.set_logger_provider, api.get_logger("any"), io.StringIO()
    printing = export.ConsoleLogRecordExporter(out=printed)
    samplers = [sampling.ALWAYS_OFF, sampling.ALWAYS_ON, sampling.TraceIdRatioBased(0.5)]
    provider, all_traces = sdk.LoggerProvider(), [TracerProvider(sampler) for sampler in samplers]
    otel_capture.CacheProcessor()  # loads the price list, once for all the forks
    for number, steps in enumerate(json.loads(os.environ["ORDERS"])):
        if os.fork() == 0:
            traces = all_traces[number % 3]
            exec("; ".join(steps))
            logger.emit(body="SECRET", event_name="gen_ai.user.message")
            with traces.get_tracer("opentelemetry.util.genai").start_as_current_span("chat"):
                logger.emit(body="SECRET", event_name="gen_ai.user.message")
            print(printed.getvalue().count("gen_ai.user"), printed.getvalue().count("SECRET"), flush=True)
            os._exit(0)
        os.wait()
"""


def test_every_order_of_set_up_under_each_sampler():
    steps = list(STEPS.values())
    orders = [steps[1:3], *permutations(steps[:4]), *permutations([*steps[:3], steps[4]])]
    done = run_python(EVERY_ORDER, ORDERS=json.dumps([order for order in orders for _ in range(3)]))
    assert done.stdout.splitlines() == ["2 2"] * 3 + ["2 0"] * 144, done.stderr


@pytest.mark.parametrize("concurrent", [False, True])
def test_ones_own_processor_is_moved_before_the_exporter(concurrent):
    at_once = getmodule(sdk.LoggerProvider).ConcurrentMultiLogRecordProcessor  # public only in 1.46
    logs = Logs(multi_log_record_processor=at_once() if concurrent else None)
    logs.provider.add_log_record_processor(otel_capture.CountsOnlyLogProcessor(keep="tier"))
    for _ in range(2):
        Pipeline(logger_provider=logs.provider)
    logs.emit(**MESSAGE, attributes={"tier": "gold", "note": "SECRET"})
    assert "SECRET" not in logs.text() and len(sdk_logs.log_processors(logs.provider)) == 2
    assert logs.records()[0].attributes == {"tier": "gold", "otel_capture.count.removed_fields": 2}


@pytest.mark.parametrize(
    ("record", "stays"),
    [
        ({}, True),
        ({"scope": "otel_capture"}, True),
        ({"scope": "shop", "attributes": {"gen_ai.conversation.id": "c"}}, True),
        ({"attributes": {"gen_ai.conversation.id": "c"}}, True),
        ({"attributes": {"gen_ai.prompt": "Hi"}}, False),
        ({"scope": "shop", "attributes": {"gen_ai.prompt": "SECRET"}}, False),
        ({"scope": "shop", "event_name": "gen_ai.choice"}, False),
        ({"scope": "semantic_kernel.functions.kernel_function"}, False),
        ({"scope": "openai._base_client"}, False),
        ({"scope": "botocore.endpoint"}, False),
    ],
)
def test_only_a_genai_record_loses_its_body(record, stays):
    logs = Logs()
    Pipeline(logger_provider=logs.provider, spare="shop", every_span=True)
    logs.emit("SECRET", **record)
    assert ("SECRET" in logs.text()) == stays


def test_a_provider_on_which_we_cannot_be_first_gets_a_warning(caplog):
    class Wrapper:
        add_log_record_processor = [].append

    Pipeline(logger_provider=Wrapper())
    assert "Wrapper is not the SDK's logger provider" in caplog.text
