// The photo check: a box, a label and a score for each face in a photo, a video or the camera.

import { drawFaces, ratingText } from "./boxes.js";
import { blobOf, CAMERA_LOST, grab, nextFrame, startCamera } from "./camera.js";
import { ask, byId, element, fromServer, jsonOf, post, reporting, say } from "./page.js";

const FRESH_MS = 3000; // after this, a frame's verdict no longer says who is in view
const [canvas, status, chooser, list, source, stop] =
  ["canvas", "status", "file", "faces", "source", "stop"].map((name) => byId(`photo-${name}`));
let running = null;
let hasJudge = false;

// Only a finished photo's result outlasts this.
export function stopPhoto(text = "", isError = false) {
  if (!running) return;
  running.abort();
  running = null;
  stop.hidden = true;
  clear(text, isError);
}

function clear(text, isError = false) {
  canvas.hidden = true;
  list.replaceChildren();
  source.textContent = "";
  say(status, text, isError);
}

async function begin(work) {
  stopPhoto();
  running = new AbortController();
  const { signal } = running;
  stop.hidden = false;
  clear("Looking…");
  canvas.closest(".columns").scrollIntoView({ block: "nearest" });
  await reporting(status, async () => {
    try {
      await showModels(signal); // the console may have been started again, with others
      await work(signal);
    } catch (error) {
      signal.throwIfAborted();
      stopPhoto();
      throw error;
    }
    running = null;
    stop.hidden = true;
  });
}

async function checkPhoto(file, signal) {
  const { faces } = await jsonOf(post("check", file, signal));
  // The server reads formats that browsers cannot, such as HEIC, and applies the EXIF orientation.
  const preview = await post("preview", file, signal);
  const picture = await createImageBitmap(await fromServer(preview.blob()));
  signal.throwIfAborted();
  drawFaces(canvas, picture, faces, Number(preview.headers.get("x-long-side")), false);
  listFaces(faces, file.name);
}

// Frames are skipped while one is being checked, and each is shown with its own boxes.
async function follow(video, name, mirrored, signal) {
  const frame = element("canvas");
  let expiry, awaited;
  signal.addEventListener("abort", () => clearTimeout(expiry));
  while (true) {
    const upcoming = nextFrame(video, signal);
    upcoming.catch(() => {});
    grab(video, frame);
    awaited = "an answer";
    const { faces } = await jsonOf(post("check", await blobOf(frame, "image/jpeg", 0.95), signal));
    signal.throwIfAborted();
    drawFaces(canvas, frame, faces, Math.max(frame.width, frame.height), mirrored);
    listFaces(faces, name);
    clearTimeout(expiry);
    expiry = setTimeout(() => clear(`Waiting for ${awaited}…`), FRESH_MS);
    awaited = "the next picture";
    await upcoming;
  }
}

async function followCamera(signal) {
  const video = element("video", { muted: true, playsInline: true });
  say(status, "Starting the camera…");
  const track = await startCamera(video, signal);
  track.onended = () => stopPhoto(CAMERA_LOST, true);
  await follow(video, "Your camera, frame by frame", true, signal);
}

async function followVideo(file, signal) {
  const video = element("video", { muted: true, playsInline: true, loop: true, src: URL.createObjectURL(file) });
  signal.addEventListener("abort", () => {
    video.pause();
    URL.revokeObjectURL(video.src);
  });
  await video.play().catch(() => signal.throwIfAborted());
  if (!video.videoWidth) throw new Error("This browser cannot play that video. Save it as MP4 (H.264) or WebM.");
  await follow(video, file.name, false, signal);
}

function open(file) {
  if (!file) return;
  const isVideo = file.type.startsWith("video/") || /\.(mkv|mov|avi)$/i.test(file.name);
  begin((signal) => (isVideo ? followVideo : checkPhoto)(file, signal));
}

function listFaces(faces, name) {
  list.replaceChildren(...faces.map(row));
  source.textContent = name;
  say(status, ["No face found", "1 face"][faces.length] ?? `${faces.length} faces`);
}

function row({ label, score, advice, beside }, index) {
  const item = element("li", {}, element("span", {}, index + 1), element("strong", {}, label));
  item.dataset.tone = { live: "good", spoof: "bad", unsure: "unsure" }[label];
  if (label === "unsure") {
    item.append(element("span", { className: "reason" }, hasJudge ? advice : "No model to judge by"));
  } else {
    const bar = element("span", { className: "bar" });
    bar.style.setProperty("--share", `${100 * score}%`);
    item.append(bar, element("span", { className: "score" }, score.toFixed(2)));
  }
  if (beside) item.append(element("small", {}, `For comparison, ${beside.model}: ${ratingText(beside)}`));
  return item;
}

async function showModels(signal) {
  const { judge, min_live_score, beside } = await jsonOf(ask("model", { signal }));
  hasJudge = judge !== "none";
  for (const note of document.querySelectorAll("[data-judge]")) note.hidden = note.dataset.judge !== judge;
  byId("photo-threshold").textContent = min_live_score ? `A face counts as live from ${min_live_score.toFixed(2)}.` : "";
  byId("photo-beside").hidden = !beside;
}

byId("photo-camera").onclick = () => begin(followCamera);
stop.onclick = () => stopPhoto("Stopped.");
byId("photo-choose").onclick = () => chooser.click();
chooser.onchange = () => {
  open(chooser.files[0]);
  chooser.value = "";
};
byId("photo-view").ondragover = (event) => event.preventDefault();
byId("photo-view").ondrop = (event) => {
  event.preventDefault();
  open(event.dataTransfer.files[0]);
};

reporting(status, showModels);
