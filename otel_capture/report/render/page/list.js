// The list of conversations.

const ENTRIES_AT_ONCE = 100;
const SPARK_COLUMNS = 28;
// What each order ranks by. With no cause, the report's own order is the worst first.
const ORDERS = new Map([
  ["", ({ calls }, cause) => (cause ? badness(calls, cause) : [])],
  ["calls", ({ size }) => [size]],
  ["context", ({ context }) => [context]],
  ["newest", ({ calls }) => [calls[0].start]],
  ["oldest", ({ calls }) => [-calls[0].start]],
]);

const entryRows = new Rows(byId("list"), ENTRIES_AT_ONCE, ({ address }) => go({ id: address, call: "" }, "step"));
const listed = { key: null, isDrawn: false, found: [], matches: [] };

// What the search finds, and of that what has the cause. An exact match comes first.
function filter({ q, cause, order }) {
  const key = JSON.stringify([q, cause, order]);
  if (key !== listed.key) {
    const exact = find(q).conversation;
    const rank = (each) => [Number(each === exact), ...ORDERS.get(order)(each, cause)];
    const found = conversations.filter((each) => each === exact || matchesSearch(each, q));
    const matches = ranked(found.filter((each) => !cause || each.findings.has(cause)), rank);
    Object.assign(listed, { key, found, matches, isDrawn: false });
  }
  return listed.matches;
}

function drawSpark({ calls }) {
  const spark = svgElement("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": true });
  // Where calls outnumber columns, each column shows the call that lost most.
  const perColumn = Math.ceil(calls.length / SPARK_COLUMNS);
  const worse = (one, other) => (one.loss > other.loss ? one : other);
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

function lossInWords({ cost, tokens, calls, measured }, isCut) {
  if (!calls) return "";
  if (!measured) return "loss unknown";
  return `${isCut || measured < calls ? "at least " : ""}${cost ? dollars(cost) : figure(tokens)} lost`;
}

function findingsInWords({ calls, rewrites }) {
  if (view.cause) return `${figure(withFinding(calls, view.cause).length)} with this`;
  const misses = calls.filter((call) => call.cache_status === "miss").length;
  const trouble = withFinding(calls)[0]?.findings[0];
  return misses ? counted(misses, "miss", "misses") : rewrites ? counted(rewrites, "rewrite") : (trouble ?? "nothing found");
}

function drawEntry(conversation) {
  const { label, size, calls, address } = conversation;
  const loss = lossOf(calls, view.cause);
  const entry = element(
    "button",
    "entry",
    element("span", "strong", label),
    element("span", loss.tokens ? "number loss" : "number muted", lossInWords(loss, calls.length < size)),
    element("span", "muted", `${counted(size, "call")} · ${findingsInWords(conversation)}`),
    drawSpark(conversation),
  );
  entry.title = label;
  entry.addEventListener("click", () => {
    go({ id: address, call: "" });
    reveal(byId("conversation"));
  });
  return entry;
}

function showList(chosen) {
  const matches = filter(view);
  if (!listed.isDrawn || entryRows.things.indexOf(chosen) >= entryRows.controls.length) {
    // Drawing the list down to a conversation could take seconds, so one that is far down moves up.
    const isFarDown = matches.indexOf(chosen) >= ENTRIES_AT_ONCE;
    entryRows.show(isFarDown ? [chosen, ...matches.filter((each) => each !== chosen)] : matches, drawEntry);
    listed.isDrawn = true;
  }
  byId("list").querySelector("[aria-current]")?.removeAttribute("aria-current");
  const entry = entryRows.controls[entryRows.things.indexOf(chosen)];
  if (entry) markAsChosen(entry);
  const total = matches.length < conversations.length ? ` of ${figure(conversations.length)}` : "";
  byId("matches").textContent = figure(matches.length) + total;
  explainList();
}

function markAsChosen(entry) {
  entry.setAttribute("aria-current", true);
  entryRows.stopAt(entry);
  // Not scrollIntoView, which would move the whole page too.
  const list = byId("list");
  const lowest = entry.offsetTop + entry.offsetHeight - list.clientHeight;
  list.scrollTop = Math.min(Math.max(list.scrollTop, lowest), entry.offsetTop);
}

function explainList() {
  const { found, matches } = listed;
  const hidden = found.length - matches.length;
  const lines = [];
  if (!found.length) lines.push("No conversation matches.");
  if (view.cause) {
    const hides = view.q && hidden ? `, which hides ${counted(hidden, "match", "matches")}` : "";
    lines.push(`Only those with ${view.cause}${hides}. `, button("link", "Show all", () => releaseCause()));
  }
  byId("filtered").replaceChildren(...lines.flatMap((line) => [line, " "]));
  byId("filtered").hidden = !lines.length;
}
