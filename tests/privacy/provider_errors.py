"""Prompts, the bodies of providers' errors that quote them, and messages that quote nothing."""

import json

SENTENCE = "My doctor told me on Monday that the tumour in my left lung has grown again"
RUSSIAN = "Мой врач сказал, что у меня диабет"  # noqa: RUF001
SHORT = ["I am ill", "I'm ill", "HIV positive", "我得了糖尿病", "私は病気です", "ฉันป่วยหนัก", RUSSIAN]


def openai_error(message, **fields):
    return {"error": {"message": message, "type": "invalid_request_error", "param": "messages"} | fields}


def refusal(said):
    return openai_error(f"Bad input: {said}", code=None, request_id="req_7f3a9c01d2e4b5a6")


def gateway_error(said):
    return openai_error("Provider returned error", code=400, metadata={"raw": json.dumps(refusal(said))})


def validation_error(said):
    echo = {"model": "gpt-4o-mini", "messages": [{"role": "user", "content": said}]}
    return {"detail": [{"type": "missing", "loc": ["body", "n"], "msg": "Field required", "input": echo}]}


UNRELATED = [
    "error",
    "messages",
    "invalid_request_error",
    "Bad input: order A-1042 has no items",
    "Field required",
    "502 Bad Gateway from the payment service",
    "Request req_7f3a9c01d2e4b5a6 to gpt-4o-mini failed",
    "The doctor's order has grown",
    f"Error code: 400 - {openai_error('No such customer', code=None)}",
    "数据库连接失败",
]
