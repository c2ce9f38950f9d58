// Fields, and the dialogs that hold them.

import { say } from "./page.js";
import { actions, button, h, toast } from "./ui.js";

export const input = (properties = {}) => h("input", { autocomplete: "off", ...properties });

export function field(label, control, hint) {
  return h("div.labelled", h("label.field", h("span", label), control), hint && h("p.faint", hint));
}

// Each option is [value, text].
export function select(options, chosen = options[0]?.[0]) {
  return h("select", options.map(([value, text]) => h("option", { value, selected: value === chosen }, text)));
}

export const named = (names) => names.map((name) => [name, name]);

// Adds the names when they come. If they do not, the page's other parts say why.
export function offer(list, pendingNames) {
  pendingNames.then((names) => list.append(...names.map((name) => new Option(name, name))), () => {});
}

export function check(label, checked = false, properties = {}) {
  const box = h("input", { type: "checkbox", checked, ...properties });
  return { box, node: h("label.check", box, label) };
}

export function choices(legend, options, chosen, ifNone) {
  const boxes = options.map(([value, text]) => ({ value, ...check(text, chosen.includes(value)) }));
  const list = boxes.length ? h("div.choices", boxes.map(({ node }) => node)) : h("p.faint", ifNone);
  return {
    node: h("fieldset", h("legend", legend), list),
    values: () => boxes.filter(({ box }) => box.checked).map(({ value }) => value),
  };
}

// `submit` may return a sentence to show. If it throws, the dialog stays, and says why.
export function dialog(title, content, { action, kind = "primary", submit } = {}) {
  const status = h("p.status", { role: "alert" });
  const confirm = action && h(`button.${kind}`, action);
  const cancel = button(action ? "Cancel" : "Done", () => frame.close());
  const form = h("form", h("h2", title), content, status, actions(cancel, confirm));
  const frame = h("dialog", { ariaLabel: title, onclose: () => frame.remove() }, form);
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (!confirm || confirm.ariaDisabled) return;
    confirm.ariaDisabled = "true";
    say(status, "");
    try {
      const outcome = await submit();
      frame.close();
      toast(outcome);
    } catch (error) {
      say(status, error.message, true);
      status.scrollIntoView({ block: "nearest" });
    } finally {
      confirm.ariaDisabled = null;
      dispatchEvent(new Event("acted"));
    }
  };
  document.body.append(frame);
  frame.showModal();
  return frame;
}

// A button that first asks whether it is meant.
export function confirming(text, { question, consequence, action = text, label, kind, work }) {
  const open = () => dialog(question, h("p", consequence), { action, kind: "danger", submit: work });
  return button(text, open, { label, kind });
}

export function showSecret(title, explanation, secret) {
  const box = input({ value: secret, readOnly: true, ariaLabel: title, onfocus: () => box.select() });
  const copy = button("Copy", async () => {
    box.select();
    await navigator.clipboard.writeText(secret).then(() => (copy.textContent = "Copied"), () => (copy.textContent = "Press Ctrl+C"));
  });
  dialog(title, [h("p", explanation), h("div.beside", box, copy)]);
}
