// A verdict in the server's words, and the frames and maps behind it.

import { element } from "./page.js";

const HALVES = {
  "top-left,top-right": "top",
  "bottom-left,bottom-right": "bottom",
  "top-left,bottom-left": "left",
  "top-right,bottom-right": "right",
};

export function showOutcome(holder, { tone, headline, sentence, advice, score }) {
  holder.dataset.tone = tone;
  holder.replaceChildren(element("strong", {}, headline), element("p", {}, sentence));
  if (advice) holder.append(element("p", { className: "advice" }, advice));
  if (score !== null) holder.append(element("p", { className: "faint" }, `Liveness score ${score.toFixed(2)} of 1`));
}

export function showEvidence(holder, { frames, maps }) {
  holder.replaceChildren(
    element("h2", { hidden: !maps.length }, "What the light revealed"),
    element("div", { className: "maps", hidden: !maps.length }, ...maps.map(mapFigure)),
    element("h2", {}, "The burst, as the camera saw it"),
    element("p", { className: "faint" }, "A burst is a quick run of pictures, each lit from another side, in an order that nobody can foresee."),
    element("div", { className: "frames" }, ...frames.map(frameFigure)),
  );
}

const mapFigure = ({ picture, title, meaning }) => figure(picture, element("b", {}, title), meaning);

function frameFigure({ lit, picture }) {
  const ring = element("span", { className: "ring" });
  for (const segment of lit) ring.style.setProperty(`--${segment}`, "var(--accent)");
  return figure(picture, ring, HALVES[lit] ?? "unlit");
}

function figure(src, ...caption) {
  return element("figure", {}, element("img", { src, alt: "" }), element("figcaption", {}, ...caption));
}
