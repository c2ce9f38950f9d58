// Parts of a page that keep themselves true.

import { site } from "./api.js";
import { button, empty, h, shown } from "./ui.js";

const parts = new Set();

// `load` asks the server, and `show` turns its answer into elements, which must hold no field.
// With `everyMs`, it reloads on a change to people or rules, and otherwise only that often.
export function live(load, show, { everyMs = 0, waiting = empty("Loading…") } = {}) {
  const content = h("div.stack", waiting);
  const failure = h("div");
  const node = h("div.live", failure, content);
  let isLoading = false, isAskedAgain = false, hasLoaded = false, loadedAt = 0, revision;

  async function reload() {
    isAskedAgain = isLoading;
    if (isLoading) return;
    [isLoading, loadedAt, revision] = [true, Date.now(), site.revision];
    try {
      morph(content, shown(show(await load())));
      hasLoaded = true;
      failure.replaceChildren();
    } catch (error) {
      if (!hasLoaded || error.status === 404) content.replaceChildren();
      const text = error.message + (content.firstChild ? " What follows may be out of date." : "");
      morph(failure, [h("p.banner", { tone: "bad", role: "alert" }, h("span", text), button("Try again", reload))]);
    }
    node.classList.toggle("stale", Boolean(failure.firstChild));
    isLoading = false;
    if (isAskedAgain) reload();
  }

  const isDue = () => revision !== site.revision || failure.firstChild || Date.now() - loadedAt >= everyMs;
  parts.add({ node, reload, isDue });
  reload();
  return Object.assign(node, { reload });
}

export function refreshParts(isForced = false) {
  for (const part of parts) {
    if (!part.node.isConnected) parts.delete(part);
    else if (isForced || part.isDue()) part.reload();
  }
}

addEventListener("acted", () => refreshParts(true));

// Changes only what differs, so that the focus, a selection and a click in progress all survive.
export function morph(parent, wanted) {
  wanted.forEach((fresh, at) => {
    const old = parent.childNodes[at];
    if (!old) parent.append(fresh);
    else if (old.nodeName !== fresh.nodeName || old.ariaLabel !== fresh.ariaLabel) old.replaceWith(fresh);
    else if (old instanceof Text) old.data === fresh.data || (old.data = fresh.data);
    else update(old, fresh);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

function update(old, fresh) {
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "aria-disabled" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  old.onclick = fresh.onclick;
  morph(old, [...fresh.childNodes]);
}
