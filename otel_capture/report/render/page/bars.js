// A call's input as a bar, split in one of two ways: by what fills it, or by what the cache did with it.

const legend = new Map([...byId("legend").children].map((key) => [key.dataset.part, key]));
const CONTEXT_PARTS = [...legend.keys()].filter((part) => "inContext" in legend.get(part).dataset);

// Each way gives [part, tokens] pairs, in the order of the legend.
function splitByContext(call) {
  return CONTEXT_PARTS.map((part) => [part, call[`context_${part}`]]).filter(([, size]) => size > 0);
}

// Without the provider's figures this is our estimate. A split that nobody measured is not drawn.
function splitByCache(call) {
  const { input_tokens: input, reused_tokens: reused, lost_tokens: lost, parent } = call;
  if (!known(input)) return [];
  let parts = { unsplit: input };
  if (hasCacheFigure(call)) {
    const [read, missed] = [call.cached_tokens ?? 0, call.missed_tokens ?? 0];
    parts = { read, missed, rest: input - read - missed };
  } else if (call.status === "root") {
    parts = { fresh: input };
  } else if (known(reused)) {
    const resent = Math.min(lost, input - reused);
    parts = { reused, lost: resent, fresh: input - reused - resent, gone: lost - resent };
  } else if (call.status === "continued" && known(parent?.input_tokens)) {
    const carried = Math.min(parent.input_tokens, input);
    parts = { carried, fresh: input - carried };
  }
  return Object.entries(parts).filter(([, size]) => size > 0);
}

const hasContext = (call) => splitByContext(call).some(([part]) => part !== "unknown");
const extent = (pairs) => sum(pairs.map(([, size]) => size));
const partLabel = (part) => legend.get(part).textContent;

function drawBar(pairs, scale) {
  const bar = element("span", "bar");
  for (const [part, size] of pairs) {
    const piece = bar.appendChild(element("i"));
    piece.dataset.part = part;
    piece.style.width = `${(100 * size) / scale}%`;
    piece.title = `${partLabel(part)}: ${CONTEXT_PARTS.includes(part) ? about(size) : tokens(size)}`;
  }
  return bar;
}
