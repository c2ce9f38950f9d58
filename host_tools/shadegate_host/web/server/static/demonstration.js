// Only under `make building`: sends made-up visitors to the virtual doors.

import { get, send } from "./api.js";
import { latestEvents } from "./events.js";
import { live } from "./live.js";
import { actions, avatar, card, faint, h, heading, link, order, toast } from "./ui.js";

const VISIT_WAIT_MS = 90_000;

async function visit(visitor, name, door) {
  toast(`${name} is on the way to ${door}…`);
  const { text } = await send("POST", "demonstration/visits", { visitor, door }, { waitMs: VISIT_WAIT_MS });
  return `At ${door}: ${text}.`;
}

export function demonstrationPage() {
  const visitors = live(() => get("demonstration"), ({ doors, visitors }) => [
    card("Send someone to a door", null, h("ul.items", visitors.map(({ id, name, story }) => h("li",
      h("div.who", avatar(name), h("span", h("strong", name), faint(story))),
      actions(doors.map((door) => order(`To ${door}`,
        () => visit(id, name, door),
        { label: `Send ${name} to ${door}` }))))))),
    card("See why a photo fails", null, h("p", "The console tries your own camera, and shows what a door sees: ",
      link("/console#photo", "Photo check"), ", ", link("/console#flash", "Screen flash"), " and ", link("/console#door", "Virtual door"), ".")),
  ], { everyMs: Infinity });
  return [
    heading("Try it", "These doors run the real program on a simulated Pi. Revoke someone, or lock the site down, and send them again."),
    h("div.columns", visitors, card("Happening now", null, latestEvents(8))),
  ];
}
