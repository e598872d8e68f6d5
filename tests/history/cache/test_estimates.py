"""Sizes stand in for tokens, and texts differ in density. That must not turn a hit into a miss."""

import random

import pytest

from tests.conversations import CHAT, model, system, user
from tests.history.cache.agents import GPT, prose
from tests.tracing import Pipeline


class Provider:
    """A prefix cache that never forgets, with a tokenizer of its own for each text."""

    def __init__(self, rng):
        self.rng, self.pipeline, self.tokens, self.seen = rng, Pipeline(), {}, set()
        self.hidden = rng.choice([0, 5000])  # tools that the request does not show

    def write(self, role, tokens):
        say = role(prose(tokens, self.rng.random()))
        self.tokens[say.text] = round(len(say.text) / self.rng.uniform(1.5, 5))
        return say

    def call(self, says, conversation, forgets=False):
        prefixes = [tuple(say.text for say in says[: n + 1]) for n in range(len(says))]
        known = max((prefix for prefix in prefixes if prefix in self.seen), key=len, default=())
        self.seen.update(prefixes)
        reply = self.write(model, 30)
        tokens, read = (self.hidden + sum(map(self.tokens.get, texts)) for texts in (prefixes[-1], known))
        usage = {"prompt_tokens": tokens, "prompt_tokens_details": {"cached_tokens": 0 if forgets else read}}
        row = self.pipeline.call(CHAT.request(says), CHAT.reply(reply) | {"usage": usage}, conversation, GPT)
        return row, [*says, reply, self.write(user, self.rng.choice([20, 500, 8000]))], read


@pytest.mark.parametrize("seed", range(20))
def test_a_call_that_read_all_that_was_sent_before_is_no_miss(seed):
    rng = random.Random(seed)
    provider = Provider(rng)
    rules = provider.write(system, rng.choice([300, 3000, 20000]))
    for conversation in "abc":
        says = [rules, provider.write(user, rng.choice([20, 500, 8000]))]
        for _ in range(5):
            row, says, _ = provider.call(says, conversation)
            assert row["cache.status"] != "miss"
            if len(says) > 4 and rng.random() < 0.3:  # the last request's last item is elided
                says[-3] = provider.write(user, 5)


@pytest.mark.parametrize("seed", range(20))
def test_the_missed_tokens_of_a_conversation_that_only_grows_are_the_providers(seed):
    provider = Provider(random.Random(seed))
    says = provider.call([provider.write(system, 3000), provider.write(user, 20)], "a")[1]
    for _ in range(4):
        row, says, reusable = provider.call(says, "a", forgets=True)
        assert row["cache.missed_tokens"] == pytest.approx(reusable, rel=0.1)
