"""Users store our digests, so none may change. A port of the hash format must get them too."""

import hashlib
import hmac
import json

import pytest

import otel_capture
from tests.tracing import ROOT, Pipeline

GOLDEN = json.loads((ROOT / "docs" / "golden-vectors.json").read_text(encoding="utf-8"))
VECTORS = {vector["name"]: vector for vector in GOLDEN["vectors"]}


@pytest.mark.parametrize("name", VECTORS)
def test_no_digest_has_changed(name):
    vector = VECTORS[name]
    assert GOLDEN["version"] == otel_capture.FINGERPRINT_VERSION
    row = Pipeline(key=vector.get("key", False)).call(vector["request"], vector.get("reply"))
    assert {key: row.get(key) for key in vector["attributes"]} == vector["attributes"]
    conversation = otel_capture.conversation_digest(vector["request"], key=vector.get("key"))
    assert conversation == vector["attributes"]["fingerprint.conversation"]


def test_the_documented_layout_gives_the_golden_values():
    def domain(name):
        return f"otel-capture/1/{name}\0".encode()

    def sha(*pieces):
        return hashlib.sha256(b"".join(pieces)).digest()

    def item(role, *fields):
        tagged = [("r", role), ("n", ""), *fields]
        return sha(domain("item"), "".join(f"{tag}{len(value)}:{value}" for tag, value in tagged).encode())

    def chain(name, *items):
        return sha(domain(name), chain(name, *items[:-1]), items[-1]) if items else sha(domain(name))

    image = [("M", "image/png"), ("b", sha(domain("media"), b"+/8=").hex())]
    call = [("C", "c1"), ("f", "f"), ("a", '{"a":1,"b":2}')]
    system = item("system", ("T", "Be brief."))
    user = item("user", ("T", "Où? 🙂"), *image)
    result = item("tool", ("R", "c1"), ("e", "0"), ("T", "ok"))
    strict_user = item("user", ("T", "Où? 🙂"), *image, ("H", '{"detail":"low"}'))
    tools = sha(domain("tools"), b'[{"name":"f","parameters":{"type":"object"}}]')
    expected = {
        "fingerprint.conversation": chain("conversation", system, user, item("assistant", *call), result),
        "fingerprint.assistant": chain("assistant", item("assistant", *call)),
        "fingerprint.history": chain("conversation", system, user, item("assistant", ("C", ""), *call[1:])),
        "replay.source_digest": chain(
            "source", system, strict_user, item("assistant", ("K", "Hm."), ("T", ""), *call), result
        ),
        "replay.empty_tool_content_digest": chain(
            "empty-tool-content", system, strict_user, item("assistant", ("K", "Hm."), *call), result
        ),
        "replay.instructions_digest": chain("instructions", system),
        "replay.tools_digest": tools,
        "replay.render_digest": sha(
            domain("render"), f'["m","{tools.hex()}",{{"tool_choice":"auto"}}]'.encode()
        ),
    }
    unkeyed, keyed = VECTORS["every part"]["attributes"], VECTORS["every part, keyed"]["attributes"]
    for name, digest in expected.items():
        assert (unkeyed[name], keyed[name]) == (digest.hex(), hmac.digest(b"secret", digest, "sha256").hex())
    assert keyed["fingerprint.key_id"] == hmac.digest(b"secret", domain("key-id"), "sha256").hex()[:8]
