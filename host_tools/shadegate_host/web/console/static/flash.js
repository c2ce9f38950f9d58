// The screen flash: from the warning to the verdict, and saving the burst.

import { startCamera } from "./camera.js";
import { explain, showEvidence, showVerdict } from "./evidence.js";
import { withSettingsHeld } from "./exposure.js";
import { blobOf, byId, element, post, reporting, say } from "./page.js";
import { strobe } from "./strobe.js";

const SETTLE_MS = 1800; // for the camera's exposure, and for the visitor's hand to leave the mouse
const VERDICTS = { live: ["good", "Live"], spoof: ["bad", "Spoof"], unsure: ["unsure", "Unsure"] };
const ADVICE = {
  come_closer: "Come closer.",
  step_back: "Move back a little.",
  hold_still: "Hold still.",
  face_camera: "Face the camera.",
  shade_face: "Dim the room, brighten the screen or come closer.",
  try_again: "Try again.",
};
const [video, screen, status, consent, start, result] =
  ["video", "screen", "status", "consent", "start", "result"].map((name) => byId(`flash-${name}`));
let camera = new AbortController();
let flashing = null;
let track;

export function stopFlash() {
  // The camera's settings are put back before it is let go.
  const leaving = camera;
  Promise.allSettled([flashing]).then(() => leaving.abort());
  screen.close();
  offerFlash(false);
}

function offerFlash(hasCamera) {
  video.hidden = start.hidden = !hasCamera;
  byId("flash-camera").hidden = hasCamera;
  start.disabled = !consent.checked;
}

async function openCamera() {
  camera.abort();
  camera = new AbortController();
  say(status, "");
  track = await startCamera(video, camera.signal);
  track.onended = stopFlash;
  offerFlash(true);
  (consent.checked ? start : consent).focus();
}

async function flash() {
  result.hidden = true;
  say(status, "");
  // A full screen gives more light. Phones may refuse it, and the page's own area then serves.
  await document.documentElement.requestFullscreen?.().catch(() => {});
  const { ticket, order, pictures, lagMs, isHeld } = await onScreen(film);
  say(status, "Measuring…");
  const strip = await stripOf(pictures);
  const found = await (await post(`flash/verdict?ticket=${ticket}`, strip)).json();
  const sentence = `${explain(found.reason)} ${ADVICE[found.advice] ?? ""}`;
  showVerdict(byId("flash-verdict"), ...VERDICTS[found.verdict], sentence, found.score);
  showEvidence(byId("flash-evidence"), found);
  const exposure = isHeld ? "was locked" : "could not be locked, and was read from the background";
  byId("flash-facts").textContent =
    `Judged by the door's own code. The light reached the page ${Math.round(lagMs)} ms late. Exposure ${exposure}.`;
  byId("flash-save").onclick = () => reporting(status, () => save(strip, order));
  say(status, "");
  result.hidden = false;
  result.focus();
}

// Covers the screen while `work` runs. Esc, a tap or leaving the page ends it at once.
async function onScreen(work) {
  const stopped = new AbortController();
  const { signal } = stopped;
  const stop = () => {
    stopped.abort(new Error("Stopped. Nothing was sent."));
    screen.close();
    if (document.fullscreenElement) document.exitFullscreen().catch(() => {});
  };
  for (const name of ["close", "click"]) screen.addEventListener(name, stop, { signal });
  document.addEventListener("visibilitychange", stop, { signal });
  document.addEventListener("fullscreenchange", () => document.fullscreenElement || stop(), { signal });
  byId("flash-prompt").hidden = false;
  screen.showModal();
  try {
    return await work(signal);
  } catch (error) {
    throw error.name === "TimeoutError" ? new Error("The camera stopped sending pictures. Try again.") : error;
  } finally {
    stop();
  }
}

async function film(signal) {
  const challenge = await (await post("flash/challenge", null, signal)).json();
  await new Promise((done) => {
    setTimeout(done, SETTLE_MS);
    signal.addEventListener("abort", done);
  });
  signal.throwIfAborted();
  return withSettingsHeld(track, video, signal, async (isHeld) => {
    byId("flash-prompt").hidden = true;
    return { ...challenge, isHeld, ...(await strobe(video, screen.querySelectorAll("div"), challenge.patterns, signal)) };
  });
}

function stripOf(pictures) {
  const { width, height } = pictures[0];
  const canvas = element("canvas", { width, height: height * pictures.length });
  pictures.forEach((picture, index) => canvas.getContext("2d").putImageData(picture, 0, index * height));
  return blobOf(canvas, "image/png");
}

async function save(strip, order) {
  const href = URL.createObjectURL(await (await post(`flash/burst?order=${order}`, strip)).blob());
  element("a", { href, download: "screen-flash-burst.zip" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

byId("flash-camera").onclick = () => reporting(status, openCamera);
consent.onchange = () => (start.disabled = !consent.checked);
start.onclick = () => (flashing ??= reporting(status, flash).finally(() => (flashing = null)));
