// The photo check: a box, a label and a score for each face in a photo, a video or the camera.

import { grab, nextFrame, startCamera } from "./camera.js";
import { ask, blobOf, byId, element, post, reporting, say } from "./page.js";

const SHOWN_PX = 1400;
const COLOURS = { live: "#5fe09a", spoof: "#ff8585" };
const [canvas, status, chooser] = ["photo-canvas", "photo-status", "photo-file"].map(byId);
let running = new AbortController();

export function stopPhoto() {
  running.abort();
  byId("photo-stop").hidden = true;
}

function begin(work) {
  stopPhoto();
  running = new AbortController();
  const { signal } = running;
  canvas.hidden = true;
  byId("photo-faces").replaceChildren();
  byId("photo-pace").textContent = "";
  say(status, "Looking…");
  reporting(status, () => work(signal).finally(() => signal.aborted || stopPhoto()));
}

async function check(body, signal) {
  const startedMs = performance.now();
  const { faces } = await (await post("check", body, signal)).json();
  byId("photo-pace").textContent = `Answered in ${Math.round(performance.now() - startedMs)} ms`;
  return faces;
}

async function checkPhoto(file, signal) {
  const faces = await check(file, signal);
  // The server reads formats that browsers cannot, such as HEIC, and knows which way is up.
  const preview = await post("preview", file, signal);
  const picture = await createImageBitmap(await preview.blob());
  signal.throwIfAborted();
  show(picture, faces, Number(preview.headers.get("x-long-side")));
}

// Frames are skipped while one is being checked, and each is shown with its own boxes.
async function follow(video, signal, mirrored) {
  const frame = element("canvas");
  byId("photo-stop").hidden = false;
  while (true) {
    const upcoming = nextFrame(video, signal);
    upcoming.catch(() => {});
    grab(video, frame);
    const faces = await check(await blobOf(frame, "image/jpeg", 0.92), signal);
    show(frame, faces, Math.max(frame.width, frame.height), mirrored);
    await upcoming;
  }
}

async function followCamera(signal) {
  const video = element("video", { muted: true, playsInline: true });
  const track = await startCamera(video, signal);
  track.onended = () => {
    stopPhoto();
    say(status, "The camera was disconnected.", true);
  };
  await follow(video, signal, true);
}

async function followVideo(file, signal) {
  const video = element("video", { muted: true, playsInline: true, loop: true, src: URL.createObjectURL(file) });
  signal.addEventListener("abort", () => {
    video.pause();
    URL.revokeObjectURL(video.src);
  });
  await video.play().catch(() => signal.throwIfAborted());
  if (!video.videoWidth) throw new Error("This browser cannot play that video. Save it as MP4 (H.264) or WebM.");
  await follow(video, signal, false);
}

function open(file) {
  if (!file) return;
  const isVideo = file.type.startsWith("video/") || /\.(mkv|mov|avi)$/i.test(file.name);
  begin((signal) => (isVideo ? followVideo : checkPhoto)(file, signal));
}

// `longPx` is the long side of the image in whose pixels the boxes are.
function show(picture, faces, longPx, mirrored = false) {
  const zoom = SHOWN_PX / Math.max(picture.width, picture.height);
  Object.assign(canvas, { width: picture.width * zoom, height: picture.height * zoom, hidden: false });
  const context = canvas.getContext("2d");
  if (mirrored) context.setTransform(-1, 0, 0, 1, canvas.width, 0);
  context.drawImage(picture, 0, 0, canvas.width, canvas.height);
  context.resetTransform();
  faces.forEach((face, index) => {
    const [x0, y0, x1, y1] = face.box.map((px) => (px * SHOWN_PX) / longPx);
    const caption = `${faces.length > 1 ? `${index + 1} · ` : ""}${face.label} ${face.score.toFixed(2)}`;
    const box = [mirrored ? canvas.width - x1 : x0, y0, x1 - x0, y1 - y0];
    drawBox(context, box, caption, COLOURS[face.label]);
  });
  byId("photo-faces").replaceChildren(...faces.map(row));
  say(status, ["No face found", "1 face"][faces.length] ?? `${faces.length} faces`);
}

function drawBox(context, [x, y, width, height], caption, colour) {
  // Legible on a phone too, unless that would hide the next face in a group.
  const textPx = Math.min((20 * SHOWN_PX) / canvas.clientWidth, Math.max(width / 3.5, 16));
  Object.assign(context, { font: `600 ${textPx}px system-ui`, lineWidth: textPx / 7, strokeStyle: colour, fillStyle: colour });
  context.strokeRect(x, y, width, height);
  const [tagWidth, tagHeight] = [context.measureText(caption).width + 0.6 * textPx, 1.4 * textPx];
  const [left, top] = [Math.min(x - context.lineWidth / 2, canvas.width - tagWidth), Math.max(y - tagHeight, 0)];
  context.fillRect(left, top, tagWidth, tagHeight);
  context.fillStyle = "#0e1118";
  context.fillText(caption, left + 0.3 * textPx, top + 1.05 * textPx);
}

function row(face, index) {
  const bar = element("span", { className: "bar" });
  bar.style.setProperty("--share", `${100 * face.score}%`);
  const item = element("li", {}, element("span", {}, index + 1), element("strong", {}, face.label), bar, face.score.toFixed(2));
  item.dataset.tone = face.label === "live" ? "good" : "bad";
  return item;
}

byId("photo-camera").onclick = () => begin(followCamera);
byId("photo-stop").onclick = stopPhoto;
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

reporting(status, async () => {
  const { model, simulated, min_live_score } = await (await ask("model")).json();
  byId("model-name").textContent = model;
  byId("model-threshold").textContent = `A face counts as live from a score of ${min_live_score.toFixed(2)}.`;
  byId("model-simulated").hidden = !simulated;
  byId("model-own").hidden = simulated;
});
