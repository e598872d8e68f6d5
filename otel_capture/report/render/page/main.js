// The view: what each gesture does to it, and how it is shown.

const causeButtons = [...document.querySelectorAll("[data-cause]")];
const TYPING = /^(insertText|insertCompositionText|deleteContent|deleteWord)/;
let view = PLAIN_VIEW;

// The conversation and the call that the view names. With no id, it is the first in the list.
function resolve() {
  if (!view.id) {
    const sought = find(view.q);
    return sought.conversation ? sought : { conversation: filter(view)[0] };
  }
  const own = conversations.find(({ address }) => address === view.id);
  const { conversation, call } = own ? { conversation: own } : find(view.id);
  return { conversation, call: view.call ? conversation?.calls.find((each) => each.span_id === hexId(view.call)) : call };
}

function notice({ conversation, call }) {
  if (!conversation) return view.id && [`Nothing in this page has the id “${view.id}”.`];
  if (view.call && !call) return [`This conversation has no call with the id “${view.call}”.`];
  if (filter(view).includes(conversation)) return null;
  const showAll = button("link", "Show all", () => {
    go({ q: "", cause: "" });
    entryRows.stop.focus();
  });
  const why = listed.found.includes(conversation) ? `it has no ${view.cause}` : "the search does not match it";
  return [`This conversation is not in the list: ${why}. `, showAll];
}

function show() {
  const shown = resolve();
  const words = notice(shown);
  // From here on the view names what is shown, so that it stays when the list changes.
  if (shown.conversation) view = { ...view, id: shown.conversation.address, call: shown.call?.span_id ?? "" };
  if (byId("search").value !== view.q) byId("search").value = view.q;
  byId("order").value = view.order;
  for (const each of causeButtons) each.setAttribute("aria-pressed", each.dataset.cause === view.cause);
  byId("notice").replaceChildren(...(words || []));
  byId("notice").hidden = !words;
  showList(shown.conversation);
  showConversation(shown.conversation, shown.call);
}

function go(change, isTyped = false) {
  view = { ...view, ...change };
  show();
  writeAddress(view, isTyped);
}

function showAddress() {
  view = readAddress();
  if (!ORDERS.has(view.order)) view.order = "";
  show();
}

// The change of view that chooses the head of the list, if that is not empty.
function toTheHead(change) {
  const [first] = filter({ ...view, ...change });
  return first ? { ...change, id: first.address, call: "" } : change;
}

// The same, unless the conversation that is shown stays in the list.
function stayOrToTheHead(change) {
  return filter({ ...view, ...change }).some(({ address }) => address === view.id) ? change : toTheHead(change);
}

function search(q, isTyped) {
  const { conversation, call } = find(q);
  if (conversation) return go({ q, id: conversation.address, call: call?.span_id ?? "" }, isTyped);
  go(q.trim() ? stayOrToTheHead({ q }) : { q }, isTyped);
}

function releaseCause() {
  go(stayOrToTheHead({ cause: "" }));
  entryRows.stop?.focus();
}

for (const each of causeButtons) {
  each.addEventListener("click", () => {
    const { cause } = each.dataset;
    const bars = CACHE_FINDINGS.has(cause) ? "cache" : "";
    go(cause === view.cause ? stayOrToTheHead({ cause: "" }) : toTheHead({ cause, bars }));
    if (!view.cause) return;
    reveal(document.querySelector("main"));
    entryRows.stop?.focus({ preventScroll: true });
  });
}
for (const each of barButtons) each.addEventListener("click", () => go({ bars: each.dataset.bars }));
byId("search").addEventListener("input", ({ target, inputType }) => search(target.value, TYPING.test(inputType)));
byId("order").addEventListener("change", ({ target }) => go(toTheHead({ order: target.value })));
onAddressChange(showAddress);
showAddress();
if (location.hash && !view.call) reveal(byId("conversation"));
