// What needs attention, at the top of every page.

import { may, send, site } from "./api.js";
import { confirming } from "./forms.js";
import { morph } from "./live.js";
import { byId } from "./page.js";
import { h, link, shown, toast } from "./ui.js";
import { clock, counted, listed } from "./words.js";

const banner = (tone, title, text, action) =>
  h("p.banner", { tone }, h("span", h("strong", title), " ", text), action);

export function showBanners({ silentSince } = {}) {
  document.body.classList.toggle("unheard", Boolean(silentSince));
  morph(byId("banners"), shown(silentSince ? silence(silentSince) : troubles()));
}

function silence(since) {
  const age = since === true ? "" : ` This page shows how things stood at ${clock(since)}.`;
  return banner("bad", "The server does not answer.", `Doors keep deciding by themselves.${age}`);
}

function troubles() {
  const { offline, alarmed, arriving } = site;
  const late = site.linked ? site.behind.filter((name) => !offline.includes(name)) : [];
  const missing = offline.filter((name) => site.behind.includes(name));
  const others = site.linked
    ? site.needing_attention.filter((name) => ![...offline, ...late, ...alarmed].includes(name)) : [];
  const see = (names) => link(names.length === 1 ? `#doors/${names[0]}` : "#doors/-attention", "See why");
  const are = (names, one, many) => `${listed(names)} ${names.length === 1 ? one : many}`;
  const stillAdmits = "may still admit someone who was revoked.";
  return [
    site.lockdown && banner("bad", "The site is in lockdown.", "People can still leave.", endLockdown()),
    alarmed.length && banner("bad", `Alarm at ${listed(alarmed)}.`, "", see(alarmed)),
    !site.linked && banner(site.doors ? "bad" : "unsure", "The server cannot hear its doors.",
      `No change or order reaches them. ${site.troubles.join(" ")}`),
    site.linked && site.troubles.map((trouble) => banner("bad", "The server has a problem.", trouble)),
    offline.length && banner("bad", `Offline: ${listed(offline)}.`, missing.length
      ? `${offline.length === 1 ? "It lacks" : are(missing, "lacks", "lack")} the latest changes, and ${stillAdmits}`
      : "A door that is offline decides by itself, but no change reaches it.", see(offline)),
    late.length && banner("bad", `Behind: ${listed(late)}.`, `A door that lacks the latest changes ${stillAdmits}`, see(late)),
    others.length && !site.lockdown && banner("unsure", `Needs attention: ${listed(others)}.`, "", see(others)),
    site.audit_faults && banner("bad", `The audit found ${counted(site.audit_faults, "fault")}.`,
      "The record of events may be incomplete or altered.", link("#reports/audit", "See the audit")),
    arriving.length && h("p.arriving", `Sending changes to ${counted(arriving.length, "door")}…`),
  ];
}

function endLockdown() {
  return may("manager") && confirming("End the lockdown", {
    question: "End the lockdown?",
    consequence: "Every door will admit people as usual again.",
    work: () => orderSite("DELETE", "The lockdown has ended."),
  });
}

export async function orderSite(method, done) {
  const { doors } = await send(method, "lockdown");
  const failed = doors.filter(({ ok }) => !ok).map(({ door }) => door);
  if (!failed.length) return done;
  toast(`This has NOT reached ${listed(failed)} yet. A door follows as soon as it can be reached.`, true);
}
