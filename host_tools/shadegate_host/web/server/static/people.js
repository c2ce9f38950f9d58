// The lists of staff and of visitors.

import { get, may, path, send } from "./api.js";
import { check, confirming, input, offer, select } from "./forms.js";
import { live } from "./live.js";
import { addPerson, addVisitor } from "./person-forms.js";
import { avatar, chip, empty, faint, h, heading, link, order, pager, table } from "./ui.js";
import { counted, when } from "./words.js";

const PAGE_SIZE = 50;
const STANDINGS = { active: ["Active", "good"], revoked: ["Revoked", "bad"], ended: ["Ended"], not_begun: ["Not begun", "unsure"] };

export const standingChip = ({ standing }) => chip(...STANDINGS[standing]);

const who = ({ name, id, pseudonym, visitor }) =>
  h("a.who", { href: `#people/${pseudonym}` }, avatar(name), h("span", h("strong", name), faint(visitor ? "Visitor" : id)));

const credentials = ({ faces, cards }) =>
  [faces && "Face", cards.length && counted(cards.length, "card")].filter(Boolean).join(", ") || "Nothing";

// A page of people that follows the filters above it.
function listing(address, filters, values, show) {
  let offset = 0;
  const go = (to) => ((offset = to), list.reload());
  const list = live(() => get(address, { ...values(), offset, limit: PAGE_SIZE }),
    ({ people, total }) => [show(people, total), pager(offset, people.length, total, PAGE_SIZE, go)],
    { everyMs: 60_000 });
  return h("section.card", h("div.filters", { oninput: () => go(0) }, filters), list);
}

const searchBox = (text) => input({ type: "search", placeholder: text, ariaLabel: text });

export function peoplePage() {
  const search = searchBox("Search by name or id");
  const group = Object.assign(select([["", "Every group"]]), { ariaLabel: "Group" });
  const standing = select([["", "Everyone"], ["active", "Not revoked"], ["revoked", "Revoked"], ["visitor", "Visitors"]]);
  standing.ariaLabel = "Standing";
  offer(group, get("rules").then(({ groups }) => Object.keys(groups)));
  const values = () => ({ search: search.value, group: group.value, standing: standing.value });
  const row = (person) => [who(person), person.groups.join(", ") || faint("None"), credentials(person), standingChip(person)];
  return [
    heading("People", "Everyone who may come in, or once could.",
      may("manager") && [h("a.button", { href: "#import" }, "Import a spreadsheet"), order("Add a person", addPerson, { kind: "primary" })]),
    listing("people", [search, group, standing], values, (people) => {
      if (people.length) return table(["Name", "Groups", "Has", "Access"], people.map(row));
      return empty(Object.values(values()).some(Boolean) ? "Nobody matches." : "Nobody is here yet. Add a person, or import a spreadsheet.");
    }),
  ];
}

export function visitorsPage() {
  const search = searchBox("Search by name"), ended = check("Also passes that have ended");
  const row = (person) => [who(person), person.groups.join(", ") || faint("None"), when(person.valid_until), standingChip(person), endPass(person)];
  return [
    heading("Visitors", "A pass lets a guest in by face or card, and ends by itself.",
      may("reception") && order("Give a pass", addVisitor, { kind: "primary" })),
    listing("visitors", [search, ended.node], () => ({ search: search.value, ended: ended.box.checked }), (people) => {
      if (people.length) return table(["Name", "Groups", "Until", "Pass", ""], people.map(row));
      return empty(search.value ? "No visitor matches." : "No pass is current.");
    }),
  ];
}

function endPass({ name, pseudonym, standing }) {
  return may("reception") && ["active", "not_begun"].includes(standing) && confirming("End pass", {
    label: `End pass of ${name}`,
    question: `End the pass of ${name}?`,
    consequence: "No door will admit them any more.",
    work: async () => (await send("POST", path`people/${pseudonym}/revoke`), `The pass of ${name} has ended.`),
  });
}
