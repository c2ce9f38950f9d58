// Times on the site's clock, and the API's terms in words.

import { site } from "./api.js";

const formats = new Map();

function format(moment, options, locale) {
  const key = JSON.stringify([locale, site.time_zone, options]);
  if (!formats.has(key)) formats.set(key, new Intl.DateTimeFormat(locale, { timeZone: site.time_zone, ...options }));
  return formats.get(key).format(new Date(moment));
}

// As 2027-01-31 08:30:00, which is how Sweden writes it.
export const wallClock = (moment) => format(moment, { dateStyle: "short", timeStyle: "medium" }, "sv-SE");
export const today = () => wallClock(site.time).slice(0, 10);
export const clock = (moment, timeStyle = "short") => format(moment, { timeStyle });
export const day = (date, dateStyle = "medium") => format(date, { dateStyle, timeZone: "UTC" });

// Of a day or a moment. Today's date goes without saying.
export function when(value, timeStyle) {
  if (!value.includes("T")) return day(value);
  const date = wallClock(value).slice(0, 10);
  return date === today() ? clock(value, timeStyle) : `${day(date)}, ${clock(value, timeStyle)}`;
}

export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const spaced = (term) => term.replaceAll("_", " ");
export const counted = (count, one, many = `${one}s`) => `${count.toLocaleString()} ${count === 1 ? one : many}`;

export function listed(names, most = 4) {
  const rest = names.length > most ? [`${names.length - most} more`] : [];
  return new Intl.ListFormat("en-GB").format([...names.slice(0, most), ...rest]);
}

export const WAYS_IN = [
  ["card_and_face,face", "Face"],
  ["card,card_and_face,face", "Face or card"],
  ["card_and_face", "Card and face together"],
  ["card", "Card only"],
];

export const wayOf = (entry) => entry.toSorted().join();

export function waysIn(entry) {
  const known = WAYS_IN.find(([value]) => value === wayOf(entry));
  return known?.[1] ?? capitalised(entry.map(spaced).join(" or "));
}

export const DAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun", "holiday"];

export function hours({ days, start, end }) {
  const places = DAYS.flatMap((name, at) => (days.includes(name) ? [at] : []));
  const isRun = places.length > 2 && places.at(-1) < 7 && places.at(-1) - places[0] === places.length - 1;
  const names = places.map((at) => (at === 7 ? "holidays" : capitalised(DAYS[at])));
  const span = start === end && start.startsWith("00:00") ? "all day"
    : `${start.slice(0, 5)} to ${end.slice(0, 5)}${end <= start ? " next day" : ""}`;
  return `${capitalised(isRun ? `${names[0]} to ${names.at(-1)}` : names.join(", "))}, ${span}`;
}

export const ROLES = [
  ["viewer", "Viewer: sees doors, people and reports"],
  ["reception", "Reception: also buzzes in, gives passes and locks down"],
  ["manager", "Manager: also changes people and rules"],
  ["administrator", "Administrator: also accounts and alerts"],
];
