// The list of conversations.

const ENTRIES_AT_ONCE = 100;
const SPARK_COLUMNS = 28;
// The report has put those with a miss or a rewrite in order already.
const harmedThenDearest = (each) => (each.missed_tokens || each.rewrites ? [1, 0] : [0, each.total_cost_usd ?? 0]);
// What each order ranks by.
const ORDERS = new Map([
  ["", (each, cause) => (cause ? badness(each.calls, cause) : harmedThenDearest(each))],
  ["cost", ({ total_cost_usd: cost, input_tokens: size }) => [cost ?? 0, size ?? 0]],
  ["calls", ({ size }) => [size]],
  ["context", ({ context }) => [context]],
  ["newest", ({ calls }) => [calls[0].start]],
  ["oldest", ({ calls }) => [-calls[0].start]],
]);

const entryRows = new Rows(byId("list"), ENTRIES_AT_ONCE, ({ address }) => go({ id: address, call: "" }));
const listed = { key: null, isDrawn: false, pinned: null, found: [], matches: [] };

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
  // Where calls outnumber columns, each column shows the call that missed or lost most.
  const perColumn = Math.ceil(calls.length / SPARK_COLUMNS);
  const harm = (call) => (call.cause && (call.missed_tokens || call.lost_tokens)) || 0;
  const worse = (one, other) => (harm(one) > harm(other) ? one : other);
  const shown = [];
  for (let at = 0; at < calls.length; at += perColumn) shown.push(calls.slice(at, at + perColumn).reduce(worse));
  const scale = largest(shown.map((call) => extent(splitByCache(call))));
  const step = 100 / Math.max(shown.length, 10);
  shown.forEach((call, column) => {
    const x = 100 - step * (shown.length - column - 0.2);
    let y = 100;
    for (const [part, size] of splitByCache(call)) {
      const height = (100 * size) / scale;
      y -= height;
      spark.append(svgElement("rect", { "data-part": part, x, y, width: step * 0.8, height }));
    }
  });
  return spark;
}

// What the misses among these calls cost. Without a price it is in tokens, and without a miss an estimate.
function harmInWords(calls, finding, isCut = false) {
  const { misses, rewrites } = blamed(calls, finding);
  const measures = [
    [misses, "miss_cost_usd", (cost) => `${dollars(cost)} in misses`],
    [misses, "missed_tokens", (size) => `${tokens(size)} missed`],
    [rewrites, "lost_tokens", (size) => `${about(size)} lost`],
  ];
  for (const [harmed, field, inWords] of measures) {
    const measured = harmed.filter((call) => known(call[field])).length;
    if (measured) return inWords(sumOf(harmed, field)) + (isCut || measured < harmed.length ? ", or more" : "");
  }
  return misses.length || rewrites.length ? "tokens unknown" : "";
}

function costInWords({ total_cost_usd: cost, is_partial: isPartial }) {
  return known(cost) && `${isPartial ? "at least " : ""}${dollars(cost)}`;
}

function findingsInWords({ calls, rewrites }) {
  if (view.cause) return `${figure(withFinding(calls, view.cause).length)} with this`;
  const misses = calls.filter((call) => call.cache_status === "miss").length;
  if (misses) return counted(misses, "miss", "misses");
  if (rewrites) return counted(rewrites, "rewrite");
  return withFinding(calls)[0]?.findings[0] ?? (calls.some(hasCacheFigure) ? "no miss" : "no cache figure");
}

function drawEntry(conversation) {
  const { label, size, calls, address } = conversation;
  const harm = harmInWords(calls, view.cause, calls.length < size);
  const place = conversation === listed.pinned && listed.matches.indexOf(conversation) + 1;
  const entry = element(
    "button",
    place ? "entry pinned" : "entry",
    place && element("span", "place muted", `From further down: number ${figure(place)} in this order`),
    element("span", "strong", label),
    element("span", "number", costInWords(conversation)),
    element("span", "muted", `${counted(size, "call")} · ${findingsInWords(conversation)}`),
    drawSpark(conversation),
    harm && element("span", "harm loss", harm),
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
  const isBeyondTheDrawn = entryRows.things.indexOf(chosen) >= entryRows.controls.length;
  if (!listed.isDrawn || isBeyondTheDrawn || (listed.pinned && listed.pinned !== chosen)) {
    const hadFocus = byId("list").contains(document.activeElement);
    // Drawing the list down to a conversation could take seconds, so one that is far down is pinned to the top.
    listed.pinned = matches.indexOf(chosen) >= ENTRIES_AT_ONCE ? chosen : null;
    entryRows.show(listed.pinned ? [chosen, ...matches.filter((each) => each !== chosen)] : matches, drawEntry);
    listed.isDrawn = true;
    if (hadFocus) entryRows.controls[entryRows.things.indexOf(chosen)]?.focus();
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
