// The conversations and their calls, and what is worked out from them.

const data = JSON.parse(byId("data").textContent);
const conversations = load(data);

function load({ conversations, columns }) {
  const fields = Object.entries(columns);
  const openers = new Set();
  let row = 0;
  for (const conversation of conversations) {
    const calls = [];
    for (; calls.length < conversation.held; row++) {
      const call = Object.fromEntries(fields.map(([field, { values, cells }]) => [field, values[cells[row]]]));
      calls.push(Object.assign(call, { number: calls.length + 1, parent: calls[call.parent], conversation }));
    }
    conversation.calls = calls;
    conversation.context = largest(calls.map((call) => call.input_tokens));
    conversation.findings = new Set(calls.flatMap((call) => call.findings));
    // A span's id is unique only within its trace.
    const [{ span_id: span, trace_id: trace }] = calls;
    conversation.address = openers.has(span) ? `${trace}-${span}` : span;
    openers.add(span);
  }
  return conversations;
}

// The SDK's console exporter prints an id with "0x" before it.
const hexId = (text) => text.toLowerCase().replace(/^0x/, "");

// The conversation with exactly this id, or with this span or trace, and then also the call.
function find(text) {
  const id = text.trim();
  if (!id) return {};
  const lower = id.toLowerCase();
  const hex = hexId(id);
  const isIt = ({ span_id: span, trace_id: trace }) => hex === span || hex === trace;
  const first = (test) => conversations.find(test);
  const named = first(({ label }) => label === id) ?? first(({ label }) => label.toLowerCase() === lower);
  if (named) return { conversation: named };
  const conversation = first(({ address }) => address === id) ?? first(({ calls }) => calls.some(isIt));
  return { conversation, call: conversation?.calls.find(isIt) };
}

function searchText({ label, services, models, calls }) {
  const fields = ["trace_id", "span_id", "status", "cache_status", "error", "changes", "findings", "tools"];
  const words = calls.flatMap((call) => fields.flatMap((field) => call[field]));
  return distinct([label, ...services, ...models, ...words]).join(" ").toLowerCase();
}

function matchesSearch(conversation, search) {
  const words = search.toLowerCase().split(/\s+/).filter(Boolean).map(hexId);
  return words.every((word) => (conversation.text ??= searchText(conversation)).includes(word));
}

const CACHE_FINDINGS = new Set(
  [...document.querySelectorAll("[data-group=miss], [data-group=rewrite]")].map(({ dataset }) => dataset.cause),
);

// The calls that missed the cache, and those for which we can only estimate what a rewrite lost.
function blamed(calls, finding) {
  const isAboutTheCache = !finding || CACHE_FINDINGS.has(finding);
  const harmed = isAboutTheCache ? withFinding(calls, finding).filter((call) => call.cause) : [];
  const isMiss = (call) => call.cache_status === "miss";
  return { misses: harmed.filter(isMiss), rewrites: harmed.filter((call) => !isMiss(call)) };
}

// How bad these calls are under a finding, or under any: by their misses and losses, then by cost and number.
function badness(calls, finding) {
  const { misses, rewrites } = blamed(calls, finding);
  const [cost, missed] = ["miss_cost_usd", "missed_tokens"].map((field) => sumOf(misses, field));
  const found = withFinding(calls, finding);
  return [cost, missed, sumOf(rewrites, "lost_tokens"), sumOf(found, "total_cost_usd"), found.length];
}

// Waste such as a large result stays in later calls. The calls to look at are those where it begins.
function worstFirst(calls, finding) {
  const sources = calls.filter((call) => call.begins.includes(finding));
  const growth = (call) => [(call.input_tokens ?? 0) - (call.parent?.input_tokens ?? 0)];
  return sources.length ? ranked(sources, growth) : ranked(withFinding(calls, finding), (call) => badness([call], finding));
}

function withFinding(calls, finding) {
  return calls.filter((call) => (finding ? call.findings.includes(finding) : call.findings.length));
}

// Largest first, by a list of numbers. Equals stay in their order.
function ranked(things, rank) {
  const compare = ([one], [other]) => one.map((number, at) => other[at] - number).find(Boolean) ?? 0;
  return things.map((thing) => [rank(thing), thing]).sort(compare).map(([, thing]) => thing);
}

const hasCacheFigure = (call) => ["hit", "miss", "cold"].includes(call.cache_status);
