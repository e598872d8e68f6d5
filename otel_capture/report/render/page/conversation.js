// The panel of one conversation.

const legend = new Map([...byId("legend").children].map((key) => [key.dataset.part, key]));
const callRows = new Rows(byId("calls"), 300);
const drawn = { conversation: null, open: null };

function describe({ services, models, calls, size, held, cost_usd: cost }) {
  const processes = distinct(calls.map((call) => call.process)).length;
  const isUnpriced = (call) => known(call.input_tokens) && !known(call.cost_usd);
  const few = (names) => names.slice(0, 3).join(", ") + (names.length > 3 ? ` and ${names.length - 3} more` : "");
  return [
    few(services),
    few(models),
    held < size ? `the first ${figure(held)} of ${counted(size, "call")}` : counted(size, "call"),
    known(cost) && `input ${calls.some(isUnpriced) ? "at least " : ""}${dollars(cost)}`,
    processes > 1 && counted(processes, "process", "processes"),
  ].filter(Boolean).join(" · ");
}

function drawConversation(conversation) {
  const { calls } = conversation;
  const rows = layOut(calls);
  const scale = largest(calls.map(extent));
  const parts = new Set(calls.flatMap((call) => split(call).map(([part]) => part)));
  for (const [part, key] of legend) key.hidden = !parts.has(part);
  byId("label").replaceChildren(copyable(conversation.label));
  byId("facts").textContent = describe(conversation);
  const { style } = byId("conversation");
  style.setProperty("--number-width", `${8 * Math.max(2, String(calls.length).length)}px`);
  style.setProperty("--lanes", largest(rows.map((row) => row.passing.length)));
  callRows.show(rows, (row) => drawCall(row, scale));
}

function openCall(call) {
  if (drawn.open?.call === call) return;
  if (drawn.open) drawn.open.details.open = false;
  drawn.open = null;
  if (!call) return;
  const summary = callRows.control(callRows.things.findIndex((row) => row.call === call));
  const details = summary.parentElement;
  if (details.children.length === 1) details.append(drawDetails(call));
  details.open = true;
  details.scrollIntoView({ block: "nearest" });
  callRows.stopAt(summary);
  drawn.open = { call, details };
}

function offerWorstCall(conversation, open) {
  const worst = ranked(withFinding(conversation.calls, view.cause), (call) => badness([call], view.cause));
  const rank = (worst.indexOf(open) + 1) % worst.length;
  byId("worst").hidden = !worst.length;
  byId("worst").textContent = `${rank ? "Next worst" : "Worst"}: call ${worst[rank]?.number}`;
  byId("worst").onclick = () => {
    go({ call: worst[rank].span_id });
    drawn.open.details.scrollIntoView({ block: "nearest" });
  };
}

function showConversation(conversation, call) {
  byId("conversation").classList.toggle("vacant", !conversation);
  if (!conversation) return;
  if (drawn.conversation !== conversation) drawConversation(conversation);
  drawn.conversation = conversation;
  offerWorstCall(conversation, call);
  openCall(call);
}
