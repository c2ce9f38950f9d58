// Shows a challenge on the screen and films it: one steady picture for each pattern.

import { brightness, nextPixels } from "./camera.js";
import { element } from "./page.js";

// Four changes a second make two flashes; WCAG 2.3.1 allows three.
const STEP_MS = 250;
const STEP_FRAMES = 7;
// Frames this near a change may have been exposed on both sides of it.
const GUARD_FRAMES = 2;
const MAX_LAG_FRAMES = 14;

// The screen's quadrants in reading order, by the segment that each stands in for. Segments are
// named as the camera's image shows them, and the camera faces the other way from the viewer.
const QUADRANTS = ["top-right", "top-left", "bottom-right", "bottom-left"];

export async function strobe(video, lamps, patterns, signal) {
  const [canvas, frames, starts] = [element("canvas"), [], []];
  const startedMs = performance.now();
  async function film(count, durationMs) {
    const [enough, untilMs] = [frames.length + count, performance.now() + durationMs];
    while (frames.length < enough || performance.now() < untilMs) {
      frames.push(await nextPixels(video, canvas, signal));
    }
  }
  for (const pattern of patterns) {
    lamps.forEach((lamp, index) => lamp.classList.toggle("lit", pattern.includes(QUADRANTS[index])));
    starts.push(frames.length);
    await film(STEP_FRAMES, STEP_MS);
  }
  starts.push(frames.length);
  await film(MAX_LAG_FRAMES, 0);
  const frameMs = (performance.now() - startedMs) / frames.length;
  const lag = lagInFrames(frames.map(brightness), starts[1], starts.at(-2));
  const steady = (step) => frames.slice(starts[step] + lag + GUARD_FRAMES, starts[step + 1] + lag - GUARD_FRAMES);
  return { pictures: patterns.map((_, step) => average(steady(step))), lagMs: lag * frameMs };
}

// Screen and camera each delay the light by an unknown time. Every challenge brightens the face
// once and dims it once, so those two edges give the delay and tell nothing of the order.
function lagInFrames(levels, litAt, unlitAt) {
  const rise = (at) => levels[at] + levels[at + 1] - levels[at - 1] - levels[at - 2];
  const fits = Array.from({ length: MAX_LAG_FRAMES + 1 }, (_, lag) => rise(litAt + lag) - rise(unlitAt + lag));
  return fits.indexOf(Math.max(...fits));
}

// A screen is a faint lamp, so several frames are averaged against the camera's noise.
function average(frames) {
  const mean = new ImageData(frames[0].width, frames[0].height);
  const sums = new Uint32Array(mean.data.length);
  for (const { data } of frames) for (let at = 0; at < sums.length; at++) sums[at] += data[at];
  for (let at = 0; at < sums.length; at++) mean.data[at] = sums[at] / frames.length;
  return mean;
}
