// Shows the view that the address names. Leaving a view turns its camera off.

import "./door.js";
import { stopFlash } from "./flash.js";
import { element } from "./page.js";
import { stopPhoto } from "./photo.js";

const views = [...document.querySelectorAll("[data-view]")];

function route() {
  const shown = views.find((view) => `#${view.dataset.view}` === location.hash) ?? views[0];
  for (const view of views) view.hidden = view !== shown;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${shown.dataset.view}` ? "page" : null;
    if (link.ariaCurrent) document.title = `${link.textContent} · Shadegate console`;
  }
  stopPhoto();
  stopFlash();
}

// Under `make building`, the console is one of the site's pages.
if (location.pathname === "/console") {
  document.querySelector(".tagline").replaceChildren(element("a", { href: "/#demonstration" }, "← Back to the building"));
}

addEventListener("hashchange", route);
route();
