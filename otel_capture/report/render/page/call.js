// One call: its row, and the details under it.

const STATUS_WORDS = {
  root: "first call",
  repeated: "repeats an earlier request",
  ambiguous: "several possible parents",
  unknown: "parent unknown",
};

function drawStory(call) {
  const note = (text) => element("span", "muted", text);
  const warning = (text) => element("span", "chip warning", text);
  const item = [call.change_role, call.change_tool].filter(Boolean).join(" ");
  const echoed = known(call.echo) && call.echo !== "exact" && call.echo !== "unverified";
  return element(
    "span",
    "story",
    call.cause && !call.changes.includes(call.cause) && element("span", "chip change", call.cause),
    ...call.changes.map((change) => element("span", call.harmless ? "chip" : "chip change", change)),
    !call.changes.length && note(Object.hasOwn(STATUS_WORDS, call.status) ? STATUS_WORDS[call.status] : call.status),
    known(call.change_index) && note(`at item ${call.change_index}${item && ` (${item})`}`),
    call.harmless && note("· harmless"),
    call.cause && !call.miss_cost_usd && note(`· ${harmInWords([call])}`),
    call.link === "joined" && note("· joined"),
    call.parent_span_id && note("· parent not in the files"),
    ...call.begins.map((name) => element("span", "chip", name)),
    echoed && warning(`reply: ${call.echo}`),
    call.dropped_tokens && warning(`the server dropped ${tokens(call.dropped_tokens)}`),
    call.loop && warning(`loop of ${largest([call.tool_call_streak, call.tool_cycle_turns])} turns`),
    call.error && warning(`failed: ${call.error}`),
    !["ok", "usage_only"].includes(call.capture) && warning(`capture: ${call.capture}`),
  );
}

function drawDetails(call) {
  const seconds = (value) => (known(value) ? `${figure(value)} s` : null);
  const count = (value) => (known(value) ? tokens(value) : null);
  const cost = (value) => (known(value) ? dollars(value) : null);
  // Where the provider says what it read, our estimate would only confuse.
  const estimate = (value) => (known(value) && !["hit", "miss"].includes(call.cache_status) ? about(value) : null);
  const code = (text) => text && copyable(text);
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
    Reused: estimate(call.reused_tokens),
    Lost: estimate(call.lost_tokens),
    Cache: call.cache_status,
    "Cache reads": count(call.cached_tokens),
    "Cache writes": count(call.written_tokens),
    Missed: count(call.missed_tokens || null),
    "Dropped by the server": count(call.dropped_tokens),
    "Input cost": cost(call.cost_usd),
    Output: count(call.output_tokens),
    "Of it reasoning": count(call.reasoning_tokens || null),
    "Output cost": cost(call.output_cost_usd),
  };
  const list = element("dl", "details");
  for (const [name, value] of Object.entries({ ...long, ...short })) {
    const shown = element("dd", "", typeof value === "number" ? figure(value) : value);
    if (known(value)) list.append(element("div", name in long ? "long" : "", element("dt", "", name), shown));
  }
  if (hasContext(call)) {
    const parts = splitByContext(call).map(([part, size]) => `${partLabel(part)} ${figure(size)}`);
    list.append(element("div", "whole", element("dt", "", "Context, in tokens (estimate)"), element("dd", "", parts.join(" · "))));
  }
  return list;
}

function drawCall(row, bar) {
  const { call } = row;
  const summary = element(
    "summary",
    "call",
    drawTree(row),
    drawStory(call),
    bar,
    element("span", known(call.input_tokens) ? "number input" : "number input muted", figure(call.input_tokens)),
    element("span", known(call.total_cost_usd) ? "number cost" : "number cost muted", dollars(call.total_cost_usd)),
    element("span", "number miss-cost loss", call.cache_status === "miss" && dollars(call.miss_cost_usd)),
  );
  summary.addEventListener("click", (event) => {
    event.preventDefault();
    go({ call: view.call === call.span_id ? "" : call.span_id });
  });
  return element("details", "", summary);
}
