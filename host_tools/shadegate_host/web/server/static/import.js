// Importing a spreadsheet: it shows its changes before it makes them.

import { path, send } from "./api.js";
import { changeStory } from "./events.js";
import { check, field, input, select } from "./forms.js";
import { reporting, say } from "./page.js";
import { card, chip, empty, h, heading, link, order, shown, table } from "./ui.js";
import { capitalised, counted } from "./words.js";

const WAIT_MS = 3_600_000, MOST_SHOWN = 500;
const EXAMPLE = `id,name,photo,consent,cards,entry,groups,valid_until
1001,Ada Example,ada.jpg,2026-01-05,,,,
1002,Ben Example,,,12345678,card,,2040-12-31
`;
const OUTCOMES = { enrolled: ["new", "good"], updated: ["changed", "unsure"], revoked: ["revoked", "bad"], refused: ["refused", "bad"], unchanged: ["unchanged"] };

export function importPage() {
  const sheet = input({ type: "file", required: true, accept: ".csv,.tsv,.txt,.xlsx,.xls,.ods" });
  const photos = input({ type: "file", multiple: true, accept: "image/*,.heic,.heif" });
  const dates = select([["", "Ask me if it is unclear"], ["day-first", "1 February"], ["month-first", "January 2"]]);
  const whole = check("This is the whole staff: revoke whoever is missing");
  const leavers = input({ type: "number", min: 0 }), tab = input();
  const status = h("p.status", { role: "status" });
  const result = h("div.stack", empty("The changes will be shown here before any is made."));
  let asked = 0;

  async function preview() {
    const form = new FormData(), mine = ++asked;
    form.append("table", sheet.files[0]);
    for (const photo of photos.files) form.append("photos", photo);
    const options = { dates: dates.value, whole_staff: whole.box.checked, most_leavers: leavers.value, sheet: tab.value };
    for (const [key, value] of Object.entries(options)) form.append(key, value);
    say(status, "Reading it. New photos take a moment each…");
    const report = await send("POST", "imports", form, { waitMs: WAIT_MS });
    say(status, "");
    if (mine === asked) show(report);
  }

  function show(report) {
    const apply = async () => (show(await send("POST", path`imports/${report.id}/apply`, null, { waitMs: WAIT_MS })), "The spreadsheet is imported.");
    result.replaceChildren(...shown(described(report, apply)));
    result.querySelector("h2").tabIndex = -1;
    result.querySelector("h2").focus();
  }

  const onsubmit = (event) => (event.preventDefault(), reporting(status, preview));
  const oninput = () => (asked++, result.replaceChildren(empty("The changes will be shown here before any is made.")));
  return [
    link("#people", "← People"),
    heading("Import a spreadsheet", "Add and change many people at once. Only cells that differ from the last import change anything."),
    h("div.columns.form-first", h("form.card", { onsubmit, oninput },
      field("Spreadsheet", sheet, ["CSV, Excel or OpenDocument, with the columns id, name, photo and consent. Cards, groups, schedule and dates are optional. ",
        h("a", { href: `data:text/csv,${encodeURIComponent(EXAMPLE)}`, download: "staff.csv" }, "Download an example"), "."]),
      field("Photos", photos, "The files that its photo column names. Whoever has a face already keeps it."),
      whole.node,
      h("details", h("summary", "More options"), h("div.stack",
        field("The date 01/02 means", dates), field("Sheet, if there are several", tab),
        field("Leavers to allow", leavers, "A table that lacks very many people is refused, in case it was cut short."))),
      h("button.primary", "Show the changes"), status), result),
  ];
}

function described({ stage, counts, changes, rows, notes }, apply) {
  const isPreview = stage === "preview";
  const totals = Object.entries(OUTCOMES).filter(([outcome]) => counts[outcome]);
  const more = (items) => items.length > MOST_SHOWN && h("p.faint", `And ${(items.length - MOST_SHOWN).toLocaleString()} more.`);
  const section = (title, some) => some.length && card(title, null,
    h("ol.feed", some.slice(0, MOST_SHOWN).map((change) => h("li", changeStory(change)))), more(some));
  const byUrgency = rows.toSorted((a, b) => Boolean(b.reason) - Boolean(a.reason));
  return [
    card(isPreview ? "Nothing is changed yet" : "Imported",
      isPreview ? changes.length && order(`Make ${counted(changes.length, "change")}`, apply, { kind: "primary" }) : link("#people", "See the people"),
      h("div.chips", totals.map(([outcome, [word, tone]]) => chip(`${counts[outcome].toLocaleString()} ${word}`, tone))),
      !changes.length && h("p", "This spreadsheet changes nothing."),
      notes.map((note) => h("p.note", note))),
    rows.length && card("Rows to look at", null, table(["Problem", "Row", "Id"], byUrgency.slice(0, MOST_SHOWN).map((row) =>
      [h("div.story", { tone: row.reason ? "bad" : "unsure" }, row.reason ? `${capitalised(row.outcome)}. ${row.text}` : row.text), row.rows.join(", "), row.id])), more(rows)),
    section("Changes that give access", changes.filter(({ gains }) => gains)),
    section("Changes that give none", changes.filter(({ gains }) => !gains)),
  ];
}
