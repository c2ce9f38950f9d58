// The server's API, and who is signed in to it.

import { ask, jsonOf } from "./page.js";

const ROLES = ["viewer", "reception", "manager", "administrator"];

export const session = {};
export const site = {}; // the latest status

export const isLarge = () => site.people > 1000;
export const may = (role) => ROLES.indexOf(session.role) >= ROLES.indexOf(role);

// A tag for an address with names in it.
export const path = (parts, ...names) => String.raw({ raw: parts }, ...names.map(encodeURIComponent));

export function query(values) {
  const pairs = Object.entries(values).flatMap(([key, value]) => [value].flat().map((each) => [key, each]));
  return new URLSearchParams(pairs.filter(([, value]) => value != null && value !== ""));
}

export async function send(method, address, body, options = {}) {
  const headers = { "x-csrf-token": session.csrf_token ?? "" };
  if (body && !(body instanceof Blob || body instanceof FormData)) {
    headers["content-type"] = "application/json";
    body = JSON.stringify(body);
  }
  try {
    const response = await ask(address, { method, headers, body, ...options });
    return response.status === 204 ? null : await jsonOf(response);
  } catch (error) {
    if (error.status === 401) location.replace(`/sign-in${location.hash}`);
    throw error;
  }
}

export const get = (address, values = {}) => send("GET", `${address}?${query(values)}`);

export const doorNames = async () => (await get("doors")).doors.map(({ name }) => name);
