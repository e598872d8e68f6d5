// A conversation's calls as a tree.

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
