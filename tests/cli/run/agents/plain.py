"""A script on the `openai` client alone, with a clock in its system prompt."""

from openai import OpenAI

client, history = OpenAI(), []
for minute, question in enumerate(["Where is order PRIVATE-1042?", "Is it late?", "Send another."]):
    history.append({"role": "user", "content": question})
    system = {"role": "system", "content": f"It is 9:0{minute}. " + "Follow the PRIVATE handbook. " * 400}
    reply = client.chat.completions.create(model="gpt-4o", messages=[system, *history])
    history.append({"role": "assistant", "content": reply.choices[0].message.content})
