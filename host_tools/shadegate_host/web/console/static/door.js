// The virtual door: send a visitor, and show what happens as it happens.

import { explain, showEvidence, showVerdict } from "./evidence.js";
import { ask, byId, element, post, reporting, say } from "./page.js";

const [form, send, status, scene, verdict, relay, evidence, messages] =
  ["form", "send", "status", "scene", "verdict", "relay", "evidence", "messages"].map((name) => byId(`door-${name}`));
let relayMoves = [];

const SHOW = {
  progress: ({ text }) => say(status, `${text}…`),
  scene: ({ picture }) => Object.assign(scene, { src: picture, hidden: false }),
  decision: ({ decision }) => {
    say(status, "");
    showVerdict(verdict, ...describe(decision), decision.score);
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
    byId("door-broker").hidden = false;
  },
  error: ({ text }) => {
    throw new Error(text);
  },
};

function describe({ granted, reason, detail, person }) {
  if (granted) return ["good", "Granted", `A live face, recognised as the ${person}.`];
  if (reason === "unknown_person") return ["bad", "Denied", "A live face, but nobody on the roster."];
  if (reason === "unsure") return ["unsure", "Denied", `Unsure. ${explain(detail)}`];
  return ["bad", "Denied", reason === "spoof" ? `A spoof. ${explain(detail)}` : explain(reason)];
}

function showLock(lock) {
  byId("door-lock").dataset.lock = lock;
  byId("door-lock-word").textContent = lock === "locked" ? "Locked" : "Unlocked";
}

async function* eventsOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    const lines = (unfinished + part.value).split("\n");
    unfinished = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}

async function visit() {
  const response = await post(`door/visit?${new URLSearchParams(new FormData(form))}`);
  for (const holder of [verdict, relay, messages]) holder.replaceChildren();
  scene.hidden = evidence.hidden = byId("door-broker").hidden = true;
  relayMoves = [];
  showLock("locked");
  byId("door-stage").scrollIntoView({ block: "nearest" });
  for await (const event of eventsOf(response)) SHOW[event.event](event);
  if (!relayMoves.length) relay.textContent = "The relay never moved";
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
  for (const [name, titles] of Object.entries(await (await ask("door/choices")).json())) {
    const choice = ([value, title], index) =>
      element("label", {}, element("input", { type: "radio", name, value, checked: !index }), title);
    form.querySelector(`fieldset[name=${name}]`).append(...Object.entries(titles).map(choice));
  }
});
