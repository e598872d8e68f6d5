// What the page shows is its address: #ID?call=SPAN&q=WORDS&cause=NAME&order=NAME&bars=cache, each part optional.
// The id is a conversation's own, or that of a span or a trace in it.

const PLAIN_VIEW = { id: "", call: "", q: "", cause: "", order: "", bars: "" };
const QUERY_START = new RegExp(`\\?(?=(?:${Object.keys(PLAIN_VIEW).join("|")})=)`);

// A person may write an id into the address as it is, so a "?" or an "&" in it does not end it.
function readAddress() {
  const text = location.hash.slice(1);
  if (find(unescaped(text)).conversation) return { ...PLAIN_VIEW, id: unescaped(text) };
  const [id, ...query] = text.split(QUERY_START);
  const parts = new URLSearchParams(query.join("?"));
  parts.set("id", unescaped(id));
  return Object.fromEntries(Object.keys(PLAIN_VIEW).map((name) => [name, parts.get(name) ?? ""]));
}

// Unlike decodeURIComponent, this leaves a stray "%" as it is.
const unescaped = (text) => new URLSearchParams(`text=${text.replace(/[+&]/g, encodeURIComponent)}`).get("text");

let wasTyped = false;

// Each change is one step for the Back button, and so is a run of keystrokes.
function writeAddress({ id, ...rest }, isTyped) {
  const query = String(new URLSearchParams(Object.entries(rest).filter(([, value]) => value)));
  const address = `#${encodeURIComponent(id)}${query && `?${query}`}`;
  if (address === location.hash) return;
  history[isTyped && wasTyped ? "replaceState" : "pushState"](null, "", address);
  wasTyped = isTyped;
}

function onAddressChange(show) {
  addEventListener("popstate", () => {
    wasTyped = false;
    show();
  });
}
