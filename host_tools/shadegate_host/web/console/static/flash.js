// The screen flash: from the warning to the verdict, and saving the burst.

import { blobOf, CAMERA_LOST, startCamera } from "./camera.js";
import { showEvidence, showOutcome } from "./evidence.js";
import { withSettingsHeld } from "./exposure.js";
import { byId, element, fromServer, jsonOf, post, reporting, say } from "./page.js";
import { strobe } from "./strobe.js";

const SETTLE_MS = 1800; // for the camera's exposure, and for the visitor's hand to leave the mouse
const [video, screen, status, consent, start, stop, result] =
  ["video", "screen", "status", "consent", "start", "stop", "result"].map((name) => byId(`flash-${name}`));
let inUse = new AbortController(); // ends whatever is being done with the camera
let flashing = null;
let track;

export function stopFlash(text = "", isError = false) {
  inUse.abort();
  offerFlash(false);
  say(status, text, isError);
}

function offerFlash(hasCamera) {
  video.hidden = start.hidden = stop.hidden = !hasCamera;
  byId("flash-camera").hidden = hasCamera;
  start.disabled = !consent.checked;
}

async function openCamera() {
  stopFlash("Starting the camera…");
  inUse = new AbortController();
  const [{ signal }, camera] = [inUse, new AbortController()];
  // A flash puts the camera's settings back before the camera is let go.
  signal.addEventListener("abort", () => Promise.allSettled([flashing]).then(() => camera.abort()));
  track = await startCamera(video, camera.signal);
  signal.throwIfAborted();
  track.onended = () => stopFlash(CAMERA_LOST, true);
  say(status, "");
  offerFlash(true);
  (consent.checked ? start : consent).focus();
}

async function flash(signal) {
  result.hidden = true;
  say(status, "");
  // A full screen gives more light. Phones may refuse it, and the page's own area then serves.
  await document.documentElement.requestFullscreen?.().catch(() => {});
  const { ticket, order, pictures, lagMs, isHeld } = await onScreen(film, signal);
  say(status, "Measuring…");
  const strip = await stripOf(pictures);
  const found = await jsonOf(post(`flash/verdict?ticket=${ticket}`, strip, signal));
  showOutcome(byId("flash-verdict"), found);
  showEvidence(byId("flash-evidence"), found);
  const exposure = isHeld ? "was locked" : "could not be locked, and was read from the background";
  byId("flash-time").textContent = `The flash at ${new Date().toLocaleTimeString()}`;
  byId("flash-facts").textContent = `The light reached the page ${Math.round(lagMs)} ms late. Exposure ${exposure}.`;
  byId("flash-save").onclick = () => reporting(byId("flash-save-status"), () => save(strip, order));
  say(byId("flash-save-status"), "");
  say(status, "");
  result.hidden = false;
  result.focus();
}

// Covers the screen while `work` runs. Esc, a tap or leaving the page ends it at once.
async function onScreen(work, cameraSignal) {
  const ended = new AbortController();
  const signal = AbortSignal.any([cameraSignal, ended.signal]);
  const end = () => {
    ended.abort(new Error("Stopped. Nothing was sent."));
    screen.close();
    if (document.fullscreenElement) document.exitFullscreen().catch(() => {});
  };
  for (const name of ["close", "click"]) screen.addEventListener(name, end, { signal });
  document.addEventListener("visibilitychange", end, { signal });
  document.addEventListener("fullscreenchange", () => document.fullscreenElement || end(), { signal });
  byId("flash-prompt").hidden = false;
  screen.showModal();
  try {
    return await work(signal);
  } catch (error) {
    signal.throwIfAborted();
    throw error.name === "TimeoutError" ? new Error("The camera stopped sending pictures. Try again.") : error;
  } finally {
    end();
  }
}

async function film(signal) {
  const challenge = await jsonOf(post("flash/challenge", null, signal));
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
  say(byId("flash-save-status"), "");
  const archive = await post(`flash/burst?order=${order}`, strip);
  const href = URL.createObjectURL(await fromServer(archive.blob()));
  element("a", { href, download: "screen-flash-burst.zip" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

byId("flash-camera").onclick = () => reporting(status, openCamera);
stop.onclick = () => stopFlash("The camera is off.");
consent.onchange = () => (start.disabled = !consent.checked);
start.onclick = () => (flashing ??= reporting(status, () => flash(inUse.signal)).finally(() => (flashing = null)));
