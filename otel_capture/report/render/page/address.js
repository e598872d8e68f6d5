// What the page shows is its address: #ID?call=SPAN&q=WORDS&cause=NAME&order=NAME, each part optional.
// The id is a conversation's own, or that of a span or a trace in it.

const PLAIN_VIEW = { id: "", call: "", q: "", cause: "", order: "" };

function readAddress() {
  const [id, ...query] = location.hash.slice(1).split("?");
  const parts = new URLSearchParams(`id=${id.replaceAll("+", "%2B")}&${query.join("?")}`);
  return Object.fromEntries(Object.keys(PLAIN_VIEW).map((name) => [name, parts.get(name) ?? ""]));
}

let lastGesture = null;

// A run of one gesture, such as typing, is one step for the Back button.
function writeAddress({ id, ...rest }, gesture) {
  const query = String(new URLSearchParams(Object.entries(rest).filter(([, value]) => value)));
  const address = `#${encodeURIComponent(id)}${query && `?${query}`}`;
  if (address === location.hash) return;
  history[gesture && gesture === lastGesture ? "replaceState" : "pushState"](null, "", address);
  lastGesture = gesture;
}

function onAddressChange(show) {
  addEventListener("popstate", () => {
    lastGesture = null;
    show();
  });
}
