// Signing in, and choosing a password at a one-time link.

import { ask, byId, jsonOf, reporting, say } from "./page.js";

const token = new URLSearchParams(location.search).get("token");

byId("form").onsubmit = (event) => {
  event.preventDefault();
  const typed = { name: byId("name").value, password: byId("password").value };
  say(byId("status"), "");
  reporting(byId("status"), async () => {
    await ask(token ? "setup" : "session", {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify(token ? { token, ...typed } : typed),
    });
    location.replace(`/${location.hash}`);
  });
};

async function describeLink() {
  byId("title").textContent = "Choose a password";
  byId("purpose").textContent = "This link works once.";
  byId("submit").textContent = "Save and sign in";
  byId("password").autocomplete = "new-password";
  byId("password").minLength = 12;
  byId("hint").hidden = false;
  byId("help").replaceChildren(Object.assign(document.createElement("a"), { href: "/", text: "Sign in instead" }));
  const { account } = await jsonOf(ask(`setup?${new URLSearchParams({ token })}`));
  if (account) {
    Object.assign(byId("name"), { value: account, readOnly: true });
    byId("password").focus();
  } else {
    byId("title").textContent = "Welcome";
    byId("purpose").textContent = "Make the first administrator's account. This link works once.";
  }
}

if (token) reporting(byId("status"), describeLink);
