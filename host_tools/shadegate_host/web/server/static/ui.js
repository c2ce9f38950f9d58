// The pieces that pages are made of. Text only ever becomes a text node, never markup.

import { byId } from "./page.js";

const TOAST_MS = 6000;

// h("p.note", { title: "…" }, "text", child). The properties may be left out, and so may any child.
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const { tone, ...properties } = rest[0]?.constructor === Object ? rest.shift() : {};
  const made = Object.assign(document.createElement(tag), properties);
  if (classes.length) made.classList.add(...classes);
  if (tone) made.dataset.tone = tone;
  made.append(...shown(rest));
  return made;
}

export const shown = (children) => [children].flat(Infinity).filter(Boolean);

export const link = (href, ...content) => h("a", { href }, content);
export const chip = (text, tone) => h("span.chip", { tone }, text);
export const empty = (...content) => h("p.empty", content);
export const faint = (...content) => h("span.faint", content);
export const actions = (...buttons) => h("div.actions", buttons);

export function button(text, onclick, { kind, label } = {}) {
  const properties = { type: "button", onclick, ...(label && { ariaLabel: label }) };
  return h(kind ? `button.${kind}` : "button", properties, text);
}

// A button whose work is a request. What that returns, or why it failed, is shown at once.
export function order(text, work, options) {
  return button(text, async ({ currentTarget }) => {
    if (currentTarget.ariaDisabled) return;
    currentTarget.ariaDisabled = "true";
    try {
      toast(await work());
    } catch (error) {
      toast(error.message, true);
    } finally {
      currentTarget.ariaDisabled = null;
      dispatchEvent(new Event("acted"));
    }
  }, options);
}

export function heading(title, purpose, ...buttons) {
  document.title = `${title} · Shadegate`;
  return h("div.heading", h("div", h("h1", { tabIndex: -1 }, title), h("p.lead", purpose)), actions(buttons));
}

export function card(title, buttons, ...content) {
  return h("section.card", h("div.card-head", h("h2", title), actions(buttons)), content);
}

// On a phone each row becomes a block, in which a cell shows its column's title.
export function table(titles, rows) {
  const cell = (content, at) => {
    const made = h("td", content);
    made.dataset.title = at ? titles[at] : "";
    return made;
  };
  const head = h("tr", titles.map((title) => h(title ? "th" : "td", { scope: "col" }, title)));
  return h("table", h("thead", head), h("tbody", rows.map((cells) => h("tr", cells.map(cell)))));
}

export function facts(pairs) {
  return h("dl.facts", pairs.filter(Boolean).map(([term, value]) => h("div", h("dt", term), h("dd", value))));
}

export function pager(offset, count, total, size, go) {
  if (total <= size && !offset) return null;
  const step = (text, to, isOpen) => h("button", { type: "button", disabled: !isOpen, onclick: () => go(to) }, text);
  return h("div.pager",
    faint(`${(offset + 1).toLocaleString()} to ${(offset + count).toLocaleString()} of ${total.toLocaleString()}`),
    actions(step("Previous", Math.max(offset - size, 0), offset > 0), step("Next", offset + size, offset + count < total)));
}

export function avatar(name) {
  const words = name.match(/\p{L}[\p{L}\p{M}'’-]*/gu) ?? ["?"];
  const initials = [words[0], ...words.slice(1).slice(-1)].map((word) => [...word][0]).join("");
  const made = h("span.avatar", { ariaHidden: "true" });
  made.dataset.initials = initials.toUpperCase();
  made.dataset.hue = [...name].reduce((sum, letter) => sum + letter.codePointAt(0), 0) % 6;
  return made;
}

let toastTimer;

// A failure stays until it is dismissed.
export function toast(text, isError = false) {
  if (typeof text !== "string") return;
  const dismiss = () => byId("toast").replaceChildren();
  const tone = isError ? "bad" : "good";
  byId("toast").replaceChildren(h("div", { tone }, h("p", text), isError && button("Dismiss", dismiss)));
  clearTimeout(toastTimer);
  if (!isError) toastTimer = setTimeout(dismiss, TOAST_MS);
}
