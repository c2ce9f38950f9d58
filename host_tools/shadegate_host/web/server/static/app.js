// Shows the page that the address names, and follows the site's status.

import { accessPage } from "./access.js";
import { get, may, session, site } from "./api.js";
import { showBanners } from "./banners.js";
import { demonstrationPage } from "./demonstration.js";
import { doorPage, doorsPage } from "./doors.js";
import { importPage } from "./import.js";
import { refreshParts } from "./live.js";
import { byId } from "./page.js";
import { peoplePage, visitorsPage } from "./people.js";
import { personPage } from "./person.js";
import { reportsPage } from "./reports.js";
import { accountPage, settingsPage } from "./settings.js";
import { avatar, empty, h, heading, link, shown } from "./ui.js";

const SHORTEST_ROUND_MS = 150, RETRY_MS = 2000, SILENCE_MS = 9000;

const PAGES = {
  doors: { title: "Doors", show: (name) => (name ? doorPage(name) : doorsPage()) },
  people: { title: "People", show: (key) => (key ? personPage(key) : peoplePage()) },
  visitors: { title: "Visitors", show: visitorsPage },
  access: { title: "Access", show: accessPage },
  reports: { title: "Reports", show: reportsPage },
  settings: { title: "Settings", show: settingsPage, isOpen: () => may("administrator") },
  demonstration: { title: "Try it", show: demonstrationPage, isOpen: () => session.demonstration },
  import: { under: "people", show: importPage, isOpen: () => may("manager") },
  account: { show: accountPage },
};

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const isOpen = (page) => page?.show && (page.isOpen?.() ?? true);

function showPage() {
  const [name, ...rest] = (location.hash.slice(1) || "doors").split("/");
  const page = PAGES[name];
  for (const open of document.querySelectorAll("dialog")) open.close();
  const content = isOpen(page) ? page.show(...rest) : [
    heading("Nothing here", "There is no such page, or it is not for your role."),
    empty(link("#doors", "Go to the doors")),
  ];
  byId("page").replaceChildren(...shown(content));
  const tabs = Object.entries(PAGES).filter(([, each]) => each.title && isOpen(each));
  byId("views").replaceChildren(...tabs.map(([key, { title }]) =>
    h("a", { href: `#${key}`, ariaCurrent: key === (page?.under ?? name) ? "page" : null }, title)));
  if (session.demonstration) byId("views").append(link("/console", "Console"));
}

function focusPage() {
  document.querySelector("h1").focus({ preventScroll: true });
  scrollTo(0, 0);
}

// Each answer comes at once when there is news, and after five seconds when there is none.
async function follow() {
  let heardAt;
  const lost = () => showBanners({ silentSince: heardAt ?? true });
  for (let after; ; ) {
    const silence = setTimeout(lost, SILENCE_MS);
    try {
      if (after === undefined) Object.assign(session, await get("session"));
      Object.assign(site, await get("status", { after }));
      if (!heardAt) start();
      [after, heardAt] = [site.mark, site.time];
      showBanners();
      refreshParts();
    } catch {
      after = undefined;
      lost();
    }
    clearTimeout(silence);
    await pause(after === undefined ? RETRY_MS : SHORTEST_ROUND_MS);
    // A browser allows few connections to one server, so hidden tabs give theirs up.
    while (document.hidden) await pause(SHORTEST_ROUND_MS);
  }
}

function start() {
  byId("me").replaceChildren(avatar(session.name), h("span", session.name));
  byId("me").ariaLabel = `Your account, ${session.name}`;
  byId("skip").onclick = focusPage;
  addEventListener("hashchange", () => (showPage(), focusPage()));
  showPage();
}

follow();
