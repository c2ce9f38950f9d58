// Accounts, alerts and API tokens, and one's own account.

import { get, path, send, session } from "./api.js";
import { confirming, dialog, field, input, select, showSecret } from "./forms.js";
import { live } from "./live.js";
import { actions, avatar, button, card, chip, empty, facts, faint, h, heading, link, order, table } from "./ui.js";
import { ROLES, capitalised, counted, when } from "./words.js";

const SELDOM = { everyMs: 10_000 };

const removing = (text, name, consequence, address) => confirming(text, {
  label: `${text} ${name}`,
  question: `${text} ${name}?`,
  consequence,
  work: async () => (await send("DELETE", address), `${name} is ${text.toLowerCase()}d.`),
});

export const settingsPage = () => [
  heading("Settings", "Who can sign in here, who is told when a door is in trouble, and which programs may connect."),
  h("div.stack",
    card("Accounts", button("New account", newAccount), live(() => get("accounts"), accounts, SELDOM)),
    card("Alerts", button("New destination", newDestination),
      h("p.faint", "Sent when a door is offline for 30 seconds, raises an alarm or lacks a change for two minutes, and when the audit fails."),
      live(() => get("alerts"), destinations, SELDOM)),
    card("API tokens", button("New token", newToken),
      h("p.faint", "A token lets a program do what its role may. See ", link("/api/openapi.json", "the API's description"), "."),
      live(() => get("tokens"), tokens, SELDOM))),
];

function showLink({ name, setup_token }) {
  showSecret(`The link for ${name}`, "Give it to them alone. It lets them choose a password, once, within 24 hours.",
    `${location.origin}/setup?token=${setup_token}`);
}

function accounts(page) {
  const orders = ({ name, role }) => name === session.name ? faint("You") : actions(
    button("Role", () => changeRole(name, role), { label: `Role of ${name}` }),
    confirming("Reset", {
      label: `Reset password of ${name}`,
      question: `Reset the password of ${name}?`,
      consequence: "They are signed out now. You get a link at which they choose a new one.",
      work: async () => showLink(await send("POST", path`accounts/${name}/reset`)),
    }),
    removing("Remove", name, "They are signed out now, and their API tokens end.", path`accounts/${name}`));
  return table(["Name", "Role", "Last signed in", ""], page.accounts.map((account) => [
    h("span.who", avatar(account.name), h("strong", account.name)),
    capitalised(account.role),
    !account.has_password ? chip("Has to choose a password", "unsure") : account.last_sign_in ? when(account.last_sign_in) : "Never",
    orders(account),
  ]));
}

function newAccount() {
  const name = input({ required: true, maxLength: 64 }), role = select(ROLES);
  dialog("New account", [field("Name", name), field("Role", role)], {
    action: "Make the account",
    submit: async () => showLink(await send("POST", "accounts", { name: name.value, role: role.value })),
  });
}

function changeRole(name, held) {
  const role = select(ROLES, held);
  dialog(`The role of ${name}`, field("Role", role), {
    action: "Save",
    submit: async () => (await send("PATCH", path`accounts/${name}`, { role: role.value }), "The role is saved."),
  });
}

function destinations(page) {
  if (!page.destinations.length) return h("p.note.warning", "Nobody is told when a door fails. Add a destination, such as a mailbox or a phone.");
  const test = ({ id, name }) => order("Send a test",
    async () => (await send("POST", path`alerts/${id}/test`), `The test was sent to ${name}.`), { label: `Send a test to ${name}` });
  return h("ul.items", page.destinations.map((each) => h("li",
    h("div", h("strong", each.name), faint(each.kind), each.trouble && h("span.status.error", `${counted(each.unsent, "alert")} waiting. ${each.trouble}`)),
    actions(test(each), removing("Remove", each.name, "It will be sent no further alert.", path`alerts/${each.id}`)))));
}

function newDestination() {
  const name = input({ maxLength: 200 }), url = input({ required: true, maxLength: 2000, spellcheck: false });
  const example = (text) => h("code", text);
  dialog("New destination", [
    field("Name", name), field("Address", url, "It may hold a password, so it is not shown again. Any address that Apprise knows will do."),
    facts([
      ["Mail", example("mailtos://USER:PASSWORD@example.com?to=you@example.com")],
      ["Phone, by ntfy", example("ntfys://ntfy.sh/A-SECRET-TOPIC")],
      ["Slack", example("https://hooks.slack.com/services/…")],
    ]),
  ], {
    action: "Save",
    submit: async () => (await send("POST", "alerts", { name: name.value.trim() || null, url: url.value }), "It is saved. Send a test, to be sure."),
  });
}

function tokens(page) {
  if (!page.tokens.length) return empty("There are no tokens.");
  return table(["Name", "Role", "Account", "Made", ""], page.tokens.map(({ id, name, role, account, made }) => [
    h("strong", name), capitalised(role), account, when(made),
    actions(removing("Revoke", name, "Whatever program has it is shut out at once.", path`tokens/${id}`)),
  ]));
}

function newToken() {
  const name = input({ required: true, maxLength: 64 }), role = select(ROLES);
  dialog("New token", [field("What it is for", name), field("Role", role)], {
    action: "Make the token",
    submit: async () => {
      const { token } = await send("POST", "tokens", { name: name.value, role: role.value });
      showSecret("The token", "Copy it now: it is not shown again. A program sends it as “Authorization: Bearer …”.", token);
    },
  });
}

export function accountPage() {
  const signOut = async () => (await send("DELETE", "session"), location.replace("/sign-in"));
  return [
    heading("Your account", "What you do here is recorded under this name."),
    h("section.card.narrow",
      facts([["Name", session.name], ["Role", ROLES.find(([role]) => role === session.role)[1]]]),
      actions(button("Change password", changePassword), order("Sign out", signOut, { kind: "primary" }))),
  ];
}

function changePassword() {
  const current = input({ type: "password", required: true, autocomplete: "current-password" });
  const chosen = input({ type: "password", required: true, minLength: 12, autocomplete: "new-password" });
  dialog("Change your password", [field("Current password", current), field("New password", chosen, "At least 12 characters. You are signed out everywhere else.")], {
    action: "Save",
    submit: async () => {
      Object.assign(session, await send("PUT", "session/password", { current_password: current.value, password: chosen.value }));
      return "Your password is changed.";
    },
  });
}
