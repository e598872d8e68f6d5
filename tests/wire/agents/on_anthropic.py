"""One call with a cache marker that lives for an hour."""

from anthropic import Anthropic

from tests.matrix.conversation import ANTHROPIC_MODEL, QUESTION, SYSTEM

system = [{"type": "text", "text": SYSTEM, "cache_control": {"type": "ephemeral", "ttl": "1h"}}]
messages = [{"role": "user", "content": QUESTION}]
with Anthropic().messages.stream(model=ANTHROPIC_MODEL, max_tokens=99, system=system, messages=messages) as s:
    print(s.get_final_text())
