"""The slowest calls once the memo and the index are full, with the garbage collector left on."""

import gc
import random
from time import thread_time

from benchmarks import contenders, workloads
from benchmarks.endurance import resident_mib
from benchmarks.forms import Forms

FILLING, TIMED = 4, 8  # batches of 5,000 calls


def measure() -> tuple[list[float], float, float]:
    """Each call's seconds, in order of size; those that we add to a full collection; and the MiB we hold."""
    calls, forms = workloads.interleaved(random.Random(0), 500, 10), Forms()
    for call in calls:
        forms.json_attributes(call)
    tracer, times = contenders.provider(True).get_tracer(contenders.SCOPE), []
    collection, memory = _full_collection(), resident_mib()
    for batch in range(FILLING + TIMED):
        for call in calls:
            attributes = forms.json_attributes(call)
            # A new name in every message makes it a new one, in a new conversation.
            for key in ("gen_ai.input.messages", "gen_ai.output.messages"):
                attributes[key] = (
                    attributes[key]
                    .replace('"name":null', f'"name":"{batch}"')
                    .replace("call_", f"call_{batch}")
                )
            attributes["gen_ai.conversation.id"] += str(batch)
            start = thread_time()
            tracer.start_span("chat", attributes=attributes).end()
            if batch >= FILLING:
                times.append(thread_time() - start)
    return sorted(times), _full_collection() - collection, resident_mib() - memory


def _full_collection() -> float:
    seconds = []
    for _ in range(3):
        start = thread_time()
        gc.collect()
        seconds.append(thread_time() - start)
    return sorted(seconds)[1]
