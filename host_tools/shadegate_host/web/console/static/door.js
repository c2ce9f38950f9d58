// The virtual door: send a visitor, and show what happens as it happens.

import { showEvidence, showOutcome } from "./evidence.js";
import { ask, byId, element, fromServer, jsonOf, post, reporting, say } from "./page.js";

const LOCK_WORDS = { locked: "Locked", unlocked: "Unlocked", unknown: "Lock unknown" };
const [form, send, status, facts, scene, verdict, relay, evidence, broker, messages] = [
  "form", "send", "status", "facts", "scene", "verdict", "relay", "evidence", "broker", "messages",
].map((name) => byId(`door-${name}`));
let relayMoves = [];

const SHOW = {
  heartbeat: () => {},
  visit: ({ visitor, attack, light }) => {
    const fact = ([name, title]) => element("div", {}, element("dt", {}, name), element("dd", {}, title));
    facts.replaceChildren(...Object.entries({ Visitor: visitor, Attack: attack, Light: light }).map(fact));
    showLock("locked");
  },
  progress: ({ text }) => say(status, `${text}…`),
  scene: ({ picture }) => Object.assign(scene, { src: picture, hidden: false }),
  decision: (outcome) => {
    say(status, "");
    showOutcome(verdict, outcome);
  },
  evidence: (found) => {
    showEvidence(evidence, found);
    evidence.hidden = false;
  },
  relay: ({ lock, after_s }) => {
    showLock(lock);
    relayMoves.push(`${lock} at ${after_s.toFixed(2)} s`);
    relay.textContent = `Relay ${relayMoves.join(", ")}`;
  },
  mqtt: ({ topic, payload }) => {
    const summary = element("summary", {}, element("b", {}, topic), JSON.stringify(payload));
    messages.append(element("li", {}, element("details", {}, summary, element("pre", {}, JSON.stringify(payload, null, 2)))));
    broker.hidden = false;
  },
  error: ({ text }) => {
    throw new Error(text);
  },
};

function showLock(lock) {
  byId("door-lock").dataset.lock = lock;
  byId("door-lock-word").textContent = LOCK_WORDS[lock];
}

async function* eventsOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  while (true) {
    const { done, value } = await fromServer(reader.read());
    if (done) return;
    const lines = (unfinished + value).split("\n");
    unfinished = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}

async function visit() {
  for (const holder of [facts, verdict, relay, messages]) holder.replaceChildren();
  scene.hidden = evidence.hidden = broker.hidden = true;
  relayMoves = [];
  say(status, "Sending the visitor…");
  byId("door-stage").scrollIntoView({ block: "nearest" });
  const connection = new AbortController();
  try {
    const response = await post(`door/visit?${new URLSearchParams(new FormData(form))}`, null, connection.signal);
    for await (const event of eventsOf(response)) SHOW[event.event](event);
  } catch (error) {
    connection.abort();
    showLock("unknown");
    throw error;
  }
  if (!relayMoves.length) relay.textContent = "The relay never moved";
}

function offer(name, choices) {
  const note = element("p", { className: "faint" });
  const labels = Object.entries(choices).map(([value, [title, meaning]], index) => {
    const input = element("input", { type: "radio", name, value, checked: !index });
    input.onchange = () => (note.textContent = meaning);
    if (input.checked) note.textContent = meaning;
    return element("label", { title: meaning }, input, title);
  });
  form.querySelector(`fieldset[name=${name}]`).append(...labels, note);
}

form.onsubmit = async (event) => {
  event.preventDefault();
  // A button that is really disabled would lose the keyboard's focus.
  if (send.ariaDisabled) return;
  send.ariaDisabled = "true";
  await reporting(status, visit);
  send.ariaDisabled = null;
};

reporting(status, async () => {
  for (const [name, choices] of Object.entries(await jsonOf(ask("door/choices")))) offer(name, choices);
});
