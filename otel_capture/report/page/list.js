// The list of conversations.

const ENTRIES_AT_ONCE = 100;
const SPARK_COLUMNS = 28;
// What each order ranks by, largest first. Equals stay as the report has them.
const ORDERS = new Map([
  ["", (conversation, cause) => cause && (lossOf(conversation, cause).amount || worstCalls(conversation, cause).length / 1e12)],
  ["calls", ({ size }) => size],
  ["context", ({ context }) => context],
  ["newest", ({ calls }) => calls[0].start],
  ["oldest", ({ calls }) => -calls[0].start],
]);

const entryRows = new Rows(byId("list"), ENTRIES_AT_ONCE, ({ address }) => go({ id: address, call: "" }, "step"));
const listed = { key: null, chosen: null, found: [], matches: [] };

// What the search finds, and of that what has the cause. An exact match comes first.
function filter({ q, cause, order }) {
  const key = JSON.stringify([q, cause, order]);
  if (key !== listed.key) {
    const exact = find(q).conversation;
    const rank = (each) => (each === exact ? Number.MAX_VALUE : ORDERS.get(order)(each, cause) || 0);
    const found = conversations.filter((each) => each === exact || matchesSearch(each, q));
    const ranked = found.filter((each) => !cause || each.findings.has(cause)).map((each) => [rank(each), each]);
    const matches = ranked.sort(([one], [other]) => other - one).map(([, each]) => each);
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

function lossInWords({ amount, calls, unmeasured }) {
  if (!calls) return "";
  return unmeasured === calls ? "loss unknown" : `${unmeasured ? "at least " : ""}${figure(amount)} lost`;
}

function drawEntry(conversation) {
  const { label, size, rewrites, address } = conversation;
  const loss = lossOf(conversation, view.cause);
  const entry = element(
    "button",
    "entry",
    element("span", "strong", label),
    element("span", loss.amount ? "number loss" : "number muted", lossInWords(loss)),
    element("span", "muted", `${counted(size, "call")} · ${rewrites ? counted(rewrites, "rewrite") : "no rewrite"}`),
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
  const isDrawn = listed.isDrawn && (!matches.includes(chosen) || entryRows.things.indexOf(chosen) < entryRows.controls.length);
  if (!isDrawn) {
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
