// Draws the conversations. Names from spans enter the page only as text nodes, never as markup.

const ENTRIES_AT_ONCE = 100;
const CALLS_AT_ONCE = 300;
const SPARK_COLUMNS = 28;
const LOOP_STREAK = 3;

const byId = (id) => document.getElementById(id);
const known = (value) => value !== null && value !== undefined;
const numberFormat = new Intl.NumberFormat("en-US");
const figure = (number) => (known(number) ? numberFormat.format(number) : "unknown");
const counted = (number, noun, plural = `${noun}s`) => `${figure(number)} ${number === 1 ? noun : plural}`;
const largest = (numbers) => numbers.reduce((most, number) => Math.max(most, number ?? 0), 0);
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const distinct = (values) => [...new Set(values.filter(known))];

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

function svgElement(tag, attributes) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

// Fills a scrolling container with the first of many things, and adds more as its end comes into view.
function fill(container, things, atOnce, draw, atLeast = 0) {
  const more = element("button", "more");
  const nearTheEnd = { root: container, rootMargin: "300px" };
  const observer = new IntersectionObserver((seen) => seen.at(-1).isIntersecting && add(atOnce), nearTheEnd);
  let shown = 0;
  function add(count) {
    more.before(...things.slice(shown, shown + count).map(draw));
    shown += count;
    more.hidden = shown >= things.length;
    more.textContent = `Show more (${figure(things.length - shown)} left)`;
  }
  more.addEventListener("click", () => add(atOnce));
  container.replaceChildren(more);
  container.scrollTop = 0;
  add(Math.max(atOnce, atLeast));
  observer.observe(more);
}

// The data

function load() {
  const { conversations, columns } = JSON.parse(byId("data").textContent);
  const fields = Object.entries(columns);
  let row = 0;
  for (const conversation of conversations) {
    const calls = [];
    for (; calls.length < conversation.held; row++) {
      const call = Object.fromEntries(fields.map(([field, { values, cells }]) => [field, values[cells[row]]]));
      call.number = calls.length + 1;
      call.parent = calls[call.parent];
      calls.push(call);
    }
    conversation.calls = calls;
    conversation.context = largest(calls.map((call) => call.input_tokens));
    conversation.causes = new Set(calls.filter(isRewrite).map((call) => call.changes[0] ?? "unknown"));
  }
  return conversations;
}

function isRewrite(call) {
  return call.status === "rewritten";
}

function searchText({ label, services, models, calls }) {
  const words = calls.flatMap((call) => [call.trace_id, call.span_id, call.status, call.error, ...call.changes]);
  return distinct([label, ...services, ...models, ...words]).join(" ").toLowerCase();
}

// A call's input as [part, tokens] pairs, in prompt order. A split that nobody measured is not drawn.
function split(call) {
  const { input_tokens: input, reused_tokens: reused, lost_tokens: lost, parent } = call;
  if (!known(input)) return [];
  let parts = { unsplit: input };
  if (call.status === "root") {
    parts = { fresh: input };
  } else if (known(reused)) {
    const resent = Math.min(lost, input - reused);
    parts = { reused, lost: resent, fresh: input - reused - resent, gone: lost - resent };
  } else if (call.status === "continued" && known(parent?.input_tokens)) {
    const carried = Math.min(parent.input_tokens, input);
    parts = { carried, fresh: input - carried };
  }
  return Object.entries(parts).filter(([, tokens]) => tokens > 0);
}

const extent = (call) => sum(split(call).map(([, tokens]) => tokens));

// The rows of a conversation's trees. A call's largest branch stays in its lane and the others come first,
// one lane further in, so a chain of any length is one straight line.
function layOut(calls) {
  const nodes = calls.map((call) => ({ call, size: 1, children: [] }));
  const nodeOf = (call) => nodes[call.number - 1];
  for (const node of nodes) if (node.call.parent) nodeOf(node.call.parent).children.push(node);
  for (const node of [...nodes].reverse()) if (node.call.parent) nodeOf(node.call.parent).size += node.size;
  const rows = [];
  const pending = nodes.filter((node) => !node.call.parent).map((node) => ({ node, passing: [] })).reverse();
  while (pending.length) {
    const { node, passing, forks } = pending.pop();
    const trunk = node.children.reduce((best, child) => (child.size >= best.size ? child : best), node.children[0]);
    rows.push({ call: node.call, passing, forks, next: trunk?.call });
    if (trunk) pending.push({ node: trunk, passing });
    for (const child of node.children.reverse()) {
      if (child !== trunk) pending.push({ node: child, passing: [...passing, trunk.call], forks: true });
    }
  }
  return rows;
}

// One conversation

const STATUS_WORDS = {
  root: "first call",
  repeated: "repeats an earlier request",
  ambiguous: "several possible parents",
  unknown: "parent unknown",
};

function drawTree({ call, passing, forks, next }) {
  const tree = element("span", "tree", element("b", "number", String(call.number)));
  const lane = passing.length;
  function mark(shape, at, linked) {
    const stroke = element("i", linked?.link === "joined" ? `${shape} joined` : shape);
    stroke.style.setProperty("--lane", at);
    return tree.appendChild(stroke);
  }
  passing.forEach((trunk, at) => ["above", "below"].forEach((half) => mark(half, at, trunk)));
  if (call.parent) mark(forks ? "fork" : "above", forks ? lane - 1 : lane, call);
  if (next) mark("below", lane, next);
  mark("node", lane).dataset.status = call.status;
  return tree;
}

function drawStory(call) {
  const note = (text) => element("span", "muted", text);
  const warning = (text) => element("span", "chip warning", text);
  const role = call.change_role ? ` (${call.change_role})` : "";
  const echoed = known(call.echo) && call.echo !== "exact" && call.echo !== "unverified";
  return element(
    "span",
    "story",
    ...call.changes.map((change) => element("span", "chip change", change)),
    !call.changes.length && note(Object.hasOwn(STATUS_WORDS, call.status) ? STATUS_WORDS[call.status] : call.status),
    known(call.change_index) && note(`at item ${call.change_index}${role}`),
    call.link === "joined" && note("· joined"),
    call.parent_span_id && note("· parent not in the files"),
    echoed && warning(`reply: ${call.echo}`),
    call.tool_call_streak >= LOOP_STREAK && warning(`same tool calls ×${call.tool_call_streak}`),
    call.error && warning(call.error),
    call.capture !== "ok" && warning(`capture: ${call.capture}`),
  );
}

function drawBar(call, scale) {
  const bar = element("span", "bar");
  for (const [part, tokens] of split(call)) {
    const piece = bar.appendChild(element("i", part));
    piece.style.width = `${(100 * tokens) / scale}%`;
    piece.title = `${legend.get(part).textContent}: ${counted(tokens, "token")}`;
  }
  return bar;
}

function drawDetails(call) {
  const seconds = (value) => (known(value) ? `${figure(value)} s` : null);
  const code = (text) => text && element("code", "", text);
  const found = call.link === "joined" ? "joined by digests" : "found by its process";
  const long = {
    Trace: code(call.trace_id),
    Span: code(call.span_id),
    Started: `${new Date(call.start).toISOString().replace("T", " ").slice(0, -1)} UTC`,
    Parent: call.parent ? `call ${call.parent.number}, ${found}` : code(call.parent_span_id),
    Process: distinct([call.service, call.process]).join(", ") || null,
  };
  const short = {
    Model: call.model,
    Duration: seconds(call.duration_seconds),
    "Idle before": seconds(call.idle_seconds),
    "Parent's reply": call.echo,
    Items: call.input_items,
    "Reused tokens": call.reused_tokens,
    "Read from cache": call.cached_tokens,
    "Output tokens": call.output_tokens,
  };
  const list = element("dl", "details");
  for (const [name, value] of Object.entries({ ...long, ...short })) {
    const shown = element("dd", "", typeof value === "number" ? figure(value) : value);
    if (known(value)) list.append(element("div", name in long ? "long" : "", element("dt", "", name), shown));
  }
  return list;
}

function drawCall(row, scale) {
  const { call } = row;
  const summary = element(
    "summary",
    "call",
    drawTree(row),
    drawStory(call),
    drawBar(call, scale),
    element("span", known(call.input_tokens) ? "number" : "number muted", figure(call.input_tokens)),
    element("span", call.lost_tokens ? "number loss" : "number muted", isRewrite(call) && figure(call.lost_tokens)),
  );
  const details = element("details", "", summary);
  details.addEventListener("toggle", () => details.append(drawDetails(call)), { once: true });
  return details;
}

function describe({ services, models, calls, size, held }) {
  const processes = distinct(calls.map((call) => call.process)).length;
  const few = (names) => names.slice(0, 3).join(", ") + (names.length > 3 ? ` and ${names.length - 3} more` : "");
  return [
    few(services),
    few(models),
    held < size ? `the first ${figure(held)} of ${counted(size, "call")}` : counted(size, "call"),
    processes > 1 && counted(processes, "process", "processes"),
  ].filter(Boolean).join(" · ");
}

function drawConversation(conversation) {
  const { calls } = conversation;
  const rows = layOut(calls);
  const scale = largest(calls.map(extent));
  const parts = new Set(calls.flatMap((call) => split(call).map(([part]) => part)));
  for (const [part, key] of legend) key.hidden = !parts.has(part);
  byId("label").textContent = conversation.label;
  byId("facts").textContent = describe(conversation);
  const { style } = byId("calls").parentElement;
  const numberWidth = 8 * Math.max(2, String(calls.length).length);
  style.setProperty("--number-width", `${numberWidth}px`);
  style.setProperty("--tree-width", `${numberWidth + 22 + 15 * largest(rows.map((row) => row.passing.length))}px`);
  // A search for a span id opens that call.
  const sought = rows.findIndex((row) => row.call.span_id === byId("search").value.trim().toLowerCase());
  fill(byId("calls"), rows, CALLS_AT_ONCE, (row) => drawCall(row, scale), sought + 1);
  if (sought >= 0) {
    const details = byId("calls").children[sought];
    details.open = true;
    details.scrollIntoView({ block: "nearest" });
  }
}

// The list of conversations

const ORDERS = {
  lost: () => 0, // The data comes in this order.
  calls: (one, other) => other.size - one.size,
  context: (one, other) => other.context - one.context,
  newest: (one, other) => other.calls[0].start - one.calls[0].start,
  oldest: (one, other) => one.calls[0].start - other.calls[0].start,
};

function drawSpark({ calls }) {
  const spark = svgElement("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": true });
  // Where calls outnumber columns, each column shows the call that lost most.
  const perColumn = Math.ceil(calls.length / SPARK_COLUMNS);
  const worse = (one, other) => (one.lost_tokens > other.lost_tokens ? one : other);
  const shown = [];
  for (let at = 0; at < calls.length; at += perColumn) shown.push(calls.slice(at, at + perColumn).reduce(worse));
  const scale = largest(shown.map(extent));
  const step = 100 / Math.max(shown.length, 10);
  shown.forEach((call, column) => {
    const x = 100 - step * (shown.length - column - 0.2);
    let y = 100;
    for (const [part, tokens] of split(call)) {
      const height = (100 * tokens) / scale;
      y -= height;
      spark.append(svgElement("rect", { class: part, x, y, width: step * 0.8, height }));
    }
  });
  return spark;
}

function drawEntry(conversation) {
  const { label, size, rewrites, lost_tokens: lost } = conversation;
  const entry = element(
    "button",
    "entry",
    element("span", "strong", label),
    element("span", lost ? "number loss" : "number muted", rewrites > 0 && (known(lost) ? `${figure(lost)} lost` : "loss unknown")),
    element("span", "muted", `${counted(size, "call")} · ${rewrites ? counted(rewrites, "rewrite") : "no rewrite"}`),
    drawSpark(conversation),
  );
  entry.title = label;
  entry.setAttribute("aria-current", conversation === chosen);
  entry.addEventListener("click", () => {
    choose(conversation);
    history.replaceState(null, "", `#${conversation.calls[0].span_id}`);
  });
  entries.set(conversation, entry);
  return entry;
}

function choose(conversation) {
  entries.get(chosen)?.setAttribute("aria-current", false);
  entries.get(conversation)?.setAttribute("aria-current", true);
  chosen = conversation;
  byId("calls").parentElement.hidden = !conversation;
  if (conversation) drawConversation(conversation);
}

function drawList(linked) {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const cause = causeButtons.find((button) => button.getAttribute("aria-pressed") === "true")?.dataset.cause;
  const matches = conversations
    .filter((each) => !cause || each.causes.has(cause))
    .filter((each) => words.every((word) => (each.text ??= searchText(each)).includes(word)))
    .sort(ORDERS[byId("order").value]);
  const filtered = matches.length < conversations.length;
  byId("matches").textContent = figure(matches.length) + (filtered ? ` of ${figure(conversations.length)}` : "");
  // Drawing the list down to a linked conversation could take seconds, so one that is far down moves up.
  const position = matches.indexOf(linked);
  if (position >= ENTRIES_AT_ONCE) matches.unshift(...matches.splice(position, 1));
  entries.clear();
  fill(byId("list"), matches, ENTRIES_AT_ONCE, drawEntry);
  if (!matches.length) byId("list").append(element("p", "empty", "No conversation matches."));
  choose(position < 0 ? matches[0] : linked);
  if (position > 0) entries.get(linked).scrollIntoView({ block: "nearest" });
}

function toggleCause(pressed) {
  for (const button of causeButtons) {
    button.setAttribute("aria-pressed", button === pressed && button.getAttribute("aria-pressed") === "false");
  }
  drawList();
}

function stepThroughList(event) {
  const sibling = { ArrowUp: "previousElementSibling", ArrowDown: "nextElementSibling" }[event.key];
  const entry = sibling && event.target[sibling];
  if (!entry?.classList.contains("entry")) return;
  event.preventDefault();
  entry.focus();
  entry.click();
}

const conversations = load();
const legend = new Map([...byId("legend").children].map((key) => [key.dataset.part, key]));
const causeButtons = [...document.querySelectorAll("[data-cause]")];
const entries = new Map();
const drawLinked = () => drawList(conversations.find((each) => location.hash === `#${each.calls[0].span_id}`));
let chosen;

for (const button of causeButtons) button.addEventListener("click", () => toggleCause(button));
byId("search").addEventListener("input", () => drawList());
byId("order").addEventListener("change", () => drawList());
byId("list").addEventListener("keydown", stepThroughList);
addEventListener("hashchange", drawLinked);
drawLinked();
