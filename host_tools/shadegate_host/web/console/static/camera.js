// The webcam, and the frames of any video.

const FRAME_PX = 640;
const STALL_MS = 5000;

export const CAMERA_LOST = "The camera was disconnected. Connect it and start it again.";
const REMEDIES = {
  NotAllowedError: "The browser blocks the camera. Allow it for this page and try again.",
  NotFoundError: "No camera was found. Connect one and try again.",
  NotReadableError: "Another program is using the camera. Close it and try again.",
};

// The camera stays on until `signal` aborts.
export async function startCamera(video, signal) {
  if (!isSecureContext) {
    throw new Error("Browsers allow a camera only on localhost or over HTTPS. Start the console with --cert and --key.");
  }
  const wanted = { facingMode: "user", width: FRAME_PX, height: 480, frameRate: 30 };
  const stream = await navigator.mediaDevices.getUserMedia({ video: wanted }).catch((error) => {
    throw new Error(REMEDIES[error.name] ?? `The camera did not start (${error.message}).`);
  });
  const [track] = stream.getVideoTracks();
  if (signal.aborted) track.stop();
  signal.throwIfAborted();
  signal.addEventListener("abort", () => track.stop());
  video.srcObject = stream;
  await video.play();
  return track;
}

export function nextFrame(video, signal) {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const giveUp = () => reject(signal.reason);
    signal.addEventListener("abort", giveUp);
    video.requestVideoFrameCallback(() => {
      signal.removeEventListener("abort", giveUp);
      resolve();
    });
  });
}

export const blobOf = (canvas, ...format) => new Promise((done) => canvas.toBlob(done, ...format));

// Copies the current frame, never mirrored.
export function grab(video, canvas, maxPx = Infinity) {
  const scale = Math.min(maxPx / Math.max(video.videoWidth, video.videoHeight), 1);
  const [width, height] = [video.videoWidth, video.videoHeight].map((side) => Math.round(side * scale));
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const context = canvas.getContext("2d", { willReadFrequently: true });
  context.drawImage(video, 0, 0, width, height);
  return context;
}

// The camera's next frame, as pixels. Throws a TimeoutError if it has stalled.
export async function nextPixels(video, canvas, signal) {
  await nextFrame(video, AbortSignal.any([signal, AbortSignal.timeout(STALL_MS)]));
  return grab(video, canvas, FRAME_PX).getImageData(0, 0, canvas.width, canvas.height);
}

// Of the picture's middle, where the face is.
export function brightness({ data, width, height }) {
  let sum = 0;
  for (let y = height >> 2; y < height * 0.75; y += 3) {
    for (let x = width >> 2; x < width * 0.75; x += 3) sum += data[4 * (y * width + x) + 1];
  }
  return sum;
}
