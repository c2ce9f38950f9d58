// Holds a camera's exposure and white balance still, where the browser and the camera can.

import { brightness, nextPixels } from "./camera.js";
import { element } from "./page.js";

const SETTINGS = { exposureMode: "exposureTime", whiteBalanceMode: "colorTemperature" };
const FRAMES_TO_OBEY = 12;
const FRAMES_TO_RECOVER = 24;
const MAX_JUMP = 0.2;

// Runs `work(isExposureHeld)`. The camera is freed afterwards, or other programs would find it held.
export async function withSettingsHeld(track, video, signal, work) {
  const canvas = element("canvas");
  async function brightnessAfter(frames) {
    while (--frames) await nextPixels(video, canvas, signal);
    return brightness(await nextPixels(video, canvas, signal));
  }
  const before = await brightnessAfter(1);
  const held = await hold(track);
  try {
    // A webcam may jump to an old manual value, and not stay at the one that it had chosen.
    if (held.length && Math.abs((await brightnessAfter(FRAMES_TO_OBEY)) / before - 1) > MAX_JUMP) {
      await free(track, held.splice(0));
      await brightnessAfter(FRAMES_TO_RECOVER);
    }
    return await work(held.includes("exposureMode"));
  } finally {
    await free(track, held);
  }
}

async function hold(track) {
  const [able, now, held] = [track.getCapabilities?.() ?? {}, track.getSettings(), []];
  for (const [mode, value] of Object.entries(SETTINGS)) {
    if (!able[mode]?.includes("manual")) continue;
    const advanced = [{ [mode]: "manual", ...(now[value] ? { [value]: now[value] } : {}) }];
    await track.applyConstraints({ advanced }).then(() => held.push(mode), () => {});
  }
  return held;
}

async function free(track, held) {
  for (const mode of held) await track.applyConstraints({ advanced: [{ [mode]: "continuous" }] }).catch(() => {});
}
