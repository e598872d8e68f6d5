// A task with a tool, on the Vercel AI SDK. It takes its base URL from the environment, as any agent would.
import { anthropic } from "@ai-sdk/anthropic";
import { openai } from "@ai-sdk/openai";
import { jsonSchema, stepCountIs, streamText, tool } from "ai";

const models = {
  chat: openai.chat("gpt-4o-mini"),
  responses: openai.responses("gpt-4o-mini"),
  anthropic: anthropic("claude-sonnet-4-5"),
};
const findOrder = tool({
  description: "Find an order. CANARY_description",
  inputSchema: jsonSchema({ type: "object" }),
  execute: async ({ note }) => (note === "parcel" ? "CANARY_parcel" : "CANARY_result"),
});
const result = streamText({
  model: models[process.argv[2]],
  system: "You help the customers of a shop. CANARY_system",
  prompt: "Where is my order? CANARY_question",
  tools: { find_order: findOrder },
  stopWhen: stepCountIs(5),
});
console.log(await result.text);
