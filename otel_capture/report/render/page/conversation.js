// The panel of one conversation.

const barButtons = [...byId("bars").children];
const callRows = new Rows(byId("calls"), 300);
const drawn = { conversation: null, split: null, open: null };

function describe(conversation) {
  const { services, models, calls, size, held } = conversation;
  const processes = distinct(calls.map((call) => call.process)).length;
  const few = (names) => names.slice(0, 3).join(", ") + (names.length > 3 ? ` and ${names.length - 3} more` : "");
  return [
    few(services),
    few(models),
    held < size ? `the first ${figure(held)} of ${counted(size, "call")}` : counted(size, "call"),
    costInWords(conversation),
    processes > 1 && counted(processes, "process", "processes"),
  ].filter(Boolean).join(" · ");
}

function drawConversation(conversation, split) {
  const { calls } = conversation;
  const rows = layOut(calls);
  const scale = largest(calls.map((call) => extent(split(call))));
  const parts = new Set(calls.flatMap((call) => split(call).map(([part]) => part)));
  for (const [part, key] of legend) key.hidden = !parts.has(part);
  byId("label").replaceChildren(copyable(conversation.label));
  byId("facts").textContent = describe(conversation);
  const { style } = byId("conversation");
  style.setProperty("--number-width", `${8 * Math.max(2, String(calls.length).length)}px`);
  style.setProperty("--lanes", largest(rows.map((row) => row.passing.length)));
  callRows.show(rows, (row) => drawCall(row, drawBar(split(row.call), scale)));
  Object.assign(drawn, { conversation, split, open: null });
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
  const worst = worstFirst(conversation.calls, view.cause);
  const rank = (worst.indexOf(open) + 1) % worst.length;
  byId("worst").hidden = !worst.length;
  byId("worst").textContent = `${rank ? "Next worst" : "Worst"}: call ${worst[rank]?.number}`;
  byId("worst").onclick = () => {
    go({ call: worst[rank].span_id });
    drawn.open.details.scrollIntoView({ block: "nearest" });
  };
}

// The bars show the context unless the view asks for the cache, or the spans do not say what fills it.
function chooseSplit({ calls }) {
  const hasChoice = calls.some(hasContext);
  const showsContext = hasChoice && view.bars !== "cache";
  byId("bars").hidden = !hasChoice;
  for (const each of barButtons) each.setAttribute("aria-pressed", showsContext === !each.dataset.bars);
  byId("bars-title").textContent = showsContext ? "Context (estimate)" : "Cache";
  return showsContext ? splitByContext : splitByCache;
}

function showConversation(conversation, call) {
  byId("conversation").classList.toggle("vacant", !conversation);
  if (!conversation) return;
  const split = chooseSplit(conversation);
  if (drawn.conversation !== conversation || drawn.split !== split) drawConversation(conversation, split);
  offerWorstCall(conversation, call);
  openCall(call);
}
