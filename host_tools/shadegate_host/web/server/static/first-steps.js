// What a new site still lacks, for its administrator.

import { get, session, site } from "./api.js";
import { live } from "./live.js";
import { card, faint, h } from "./ui.js";

const step = (title, why, href, action) => h("li", h("div", h("strong", title), faint(why)), h("a.button", { href }, action));

export const firstSteps = () => !session.demonstration && live(() => get("alerts"), ({ destinations }) => {
  const steps = [
    !site.people && step("Check the time zone", `Hours and passes go by the clock of ${site.time_zone}.`, "#access", "Change it"),
    !site.people && step("Add people", "With a photo, a card or a spreadsheet.", "#people", "Add them"),
    !destinations.length && step("Set up alerts", "Or nobody is told when a door fails.", "#settings", "Set them up"),
  ].filter(Boolean);
  return steps.length && card("First steps", null, h("ul.items", steps));
}, { everyMs: Infinity, waiting: null });
