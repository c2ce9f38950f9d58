// A verdict in words, and the frames and maps behind it.

import { element } from "./page.js";

const REASONS = {
  face_relief: "The shading has the shape of a face, and followed the light's order.",
  no_face_relief: "Some or all of it lacks the shape of a face.",
  wrong_light_order: "The shading has a face's shape, but did not follow the light's order.",
  recaptured_texture: "The texture is that of a print or a screen.",
  no_face: "No face was found.",
  frames_lost: "The camera lost frames.",
  too_far: "The face is too small in the picture.",
  out_of_frame: "The face is too near the picture's edge.",
  head_turned: "The head is turned too far.",
  too_bright: "The flash hardly showed against the other light.",
  too_noisy: "The flash was too faint for this camera.",
  overexposed: "Too much of the face is burnt out or black.",
  moved: "The face moved too much.",
  blurred: "The picture is blurred.",
  not_measurable: "The shading could not be measured.",
};
const HALVES = {
  "top-left,top-right": "top",
  "bottom-left,bottom-right": "bottom",
  "top-left,bottom-left": "left",
  "top-right,bottom-right": "right",
};

export const explain = (reason) => REASONS[reason] ?? `Reason: ${reason.replaceAll("_", " ")}.`;

export function showVerdict(holder, tone, headline, sentence, score) {
  holder.dataset.tone = tone;
  holder.replaceChildren(element("strong", {}, headline), element("p", {}, sentence));
  if (score !== null) holder.append(element("p", { className: "faint" }, `Liveness score ${score.toFixed(2)}`));
}

export function showEvidence(holder, { frames, maps }) {
  holder.replaceChildren(
    element("div", { className: "maps", hidden: !maps.length }, ...maps.map(({ title, picture }) => figure(picture, title))),
    element("h2", {}, "The burst, as the camera saw it"),
    element("div", { className: "frames" }, ...frames.map(frameFigure)),
  );
}

function frameFigure({ lit, picture }) {
  const ring = element("span", { className: "ring" });
  for (const segment of lit) ring.style.setProperty(`--${segment}`, "var(--led)");
  return figure(picture, HALVES[lit] ?? "unlit", ring);
}

function figure(src, caption, ...icons) {
  return element("figure", {}, element("img", { src, alt: "" }), element("figcaption", {}, ...icons, caption));
}
