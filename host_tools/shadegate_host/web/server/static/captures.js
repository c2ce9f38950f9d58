// The parts of a form that take a face or a card: from a file, a phone's camera or a door.

import { send } from "./api.js";
import { check, field, input, named, select } from "./forms.js";
import { reporting, say } from "./page.js";
import { actions, button, h } from "./ui.js";

const PHOTO_WAIT_MS = 60_000, DOOR_WAIT_MS = 65_000;

// Holds the latest capture. One from a door counts only once someone vouches for it.
function taker(kind, doors, options) {
  const status = h("p.status", { role: "status" });
  const witnessed = check("I saw that it was the right person");
  witnessed.node.hidden = true;
  let capture, pending;

  async function take(waiting, done, isAtDoor, request) {
    pending?.abort();
    const mine = (pending = new AbortController());
    [capture, witnessed.node.hidden, witnessed.box.required, witnessed.box.checked] = [null, true, false, false];
    say(status, waiting);
    await reporting(status, async () => {
      ({ capture } = await request(mine.signal));
      [witnessed.node.hidden, witnessed.box.required] = [!isAtDoor, isAtDoor];
      say(status, done);
    });
    if (pending === mine) pending = null;
  }

  const online = doors.filter(({ link }) => link === "online").map(({ name }) => name);
  const door = Object.assign(select(named(online)), { ariaLabel: `Door that takes the ${kind}` });
  const atDoor = () => take(
    kind === "face" ? `Ask them to step up to ${door.value}, alone, within a minute…` : `Present the card at ${door.value} within a minute…`,
    `✓ The door took a ${kind}.`, true,
    (signal) => send("POST", "captures/door", { door: door.value, take: kind, ...options() }, { signal, waitMs: DOOR_WAIT_MS }));
  return {
    take,
    nodes: [online.length && h("div.joined", button(kind === "face" ? "Take it at" : "Read it at", atDoor), door)],
    report: [status, witnessed.node],
    captures() {
      if (pending) throw new Error(`The ${kind} is still being taken. Wait for it, or cancel.`);
      return capture ? [capture] : [];
    },
  };
}

export function facePart(doors, { hasConsent = false, options = () => ({}) } = {}) {
  const face = taker("face", doors, options);
  const agreed = check("They have agreed to their face being used");
  const picker = (text, kind, properties) => {
    const file = input({ type: "file", accept: "image/*,.heic,.heif", hidden: true, ...properties });
    file.onchange = () => {
      const [photo] = file.files;
      file.value = "";
      if (photo) face.take("Looking at the photo…", "✓ The photo shows one clear face.", false,
        (signal) => send("POST", "captures/photo", photo, { signal, waitMs: PHOTO_WAIT_MS }));
    };
    return [button(text, () => file.click(), { kind }), file];
  };
  const camera = picker("Use the camera", "touch-only");
  camera[1].setAttribute("capture", "environment");
  return {
    node: h("fieldset", h("legend", "Face"), actions(picker("Choose a photo"), camera, face.nodes), face.report,
      !hasConsent && agreed.node, h("p.faint", "Only a template of the face is kept, never the photo.")),
    values(today) {
      const captures = face.captures();
      if (!captures.length || hasConsent) return { captures };
      if (!agreed.box.checked) throw new Error("A face needs their agreement. Ask them, and tick the box.");
      return { captures, consent: today };
    },
  };
}

export function cardPart(doors, options = () => ({})) {
  const card = taker("card", doors, options);
  // A reader on the desk ends its number with Enter, which must not send the form.
  const number = input({ onkeydown: (event) => event.key === "Enter" && event.preventDefault() });
  return {
    node: h("fieldset", h("legend", "Card"), h("div.beside", field("Card number", number), card.nodes), card.report),
    values: () => ({ captures: card.captures(), cards: number.value.trim() ? [number.value] : [] }),
  };
}
