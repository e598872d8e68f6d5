// Figures and elements. Names from spans enter the page only as text nodes, never as markup.

const byId = (id) => document.getElementById(id);
const known = (value) => value !== null && value !== undefined;
const numberFormat = new Intl.NumberFormat("en-US");
const figure = (number) => (known(number) ? numberFormat.format(number) : "unknown");
// The same rule as `dollars` in wording.py. A sum is first rounded to a billionth, as the report's figures are.
const dollars = (amount) => {
  if (!known(amount)) return "unknown";
  if (amount > 0 && amount < 0.0001) return "under $0.0001";
  const exact = Math.round(amount * 1e9) / 1e9;
  const digits = exact > 0 && exact < 1 ? 4 : 2;
  return `$${exact.toLocaleString("en-US", { minimumFractionDigits: digits, maximumFractionDigits: digits })}`;
};
const counted = (number, noun, plural = `${noun}s`) => `${figure(number)} ${number === 1 ? noun : plural}`;
const tokens = (number) => counted(number, "token");
const about = (number) => `about ${tokens(number)}`;
const largest = (numbers) => numbers.reduce((most, number) => Math.max(most, number ?? 0), 0);
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const sumOf = (records, field) => sum(records.map((record) => record[field] ?? 0));
const distinct = (values) => [...new Set(values.filter(known))];

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

function svgElement(tag, attributes) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

function button(className, text, action) {
  const node = element("button", className, text);
  node.addEventListener("click", action);
  return node;
}

// An id that Tab reaches and selects, so that it can be copied without a mouse.
function copyable(text) {
  const code = element("code", "", text);
  code.tabIndex = 0;
  code.addEventListener("focus", () => getSelection().selectAllChildren(code));
  return code;
}

// Where the panels lie one below the other, a tap may change one that is off the screen.
function reveal(panel) {
  const { top, bottom } = panel.getBoundingClientRect();
  if (top > innerHeight * 0.6 && bottom > innerHeight) panel.scrollIntoView();
}

// A scrolling list of any length. It draws its rows as they come into view, and is one stop for Tab, within
// which the arrow keys move.
class Rows {
  constructor(container, atOnce, onStep = () => {}) {
    Object.assign(this, { container, atOnce, more: element("p", "more"), things: [], controls: [] });
    const nearTheEnd = { root: container, rootMargin: "300px" };
    const extend = (seen) => seen.at(-1).isIntersecting && this.drawUpTo(this.controls.length);
    new IntersectionObserver(extend, nearTheEnd).observe(this.more);
    container.addEventListener("focusin", ({ target }) => this.controls.includes(target) && this.stopAt(target));
    container.addEventListener("keydown", (event) => {
      const at = this.controls.indexOf(event.target);
      const steps = { ArrowUp: at - 1, ArrowDown: at + 1, PageUp: at - 10, PageDown: at + 10, Home: 0, End: Infinity };
      if (at < 0 || !(event.key in steps) || event.altKey) return;
      event.preventDefault();
      const to = Math.max(0, Math.min(steps[event.key], this.things.length - 1));
      this.control(to).focus();
      onStep(this.things[to]);
    });
  }

  // `draw` gives a row: a button, or a <details>.
  show(things, draw) {
    Object.assign(this, { things, draw, controls: [], stop: null });
    this.container.replaceChildren(this.more);
    this.container.scrollTop = 0;
    this.drawUpTo(0);
    if (things.length) this.stopAt(this.controls[0]);
  }

  drawUpTo(position) {
    for (const thing of this.things.slice(this.controls.length, position + this.atOnce)) {
      const row = this.container.insertBefore(this.draw(thing), this.more);
      const control = row.querySelector("summary") ?? row;
      control.tabIndex = -1;
      this.controls.push(control);
    }
    this.more.hidden = this.controls.length >= this.things.length;
    this.more.textContent = `${figure(this.things.length - this.controls.length)} more`;
  }

  control(position) {
    if (position >= this.controls.length) this.drawUpTo(position);
    return this.controls[position];
  }

  stopAt(control) {
    if (this.stop) this.stop.tabIndex = -1;
    this.stop = control;
    control.tabIndex = 0;
  }
}
