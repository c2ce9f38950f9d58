// Draws a picture, with a labelled box round each face.

const SHOWN_PX = 1400;
const COLOURS = { live: "--good", spoof: "--bad", unsure: "--accent" };

export const ratingText = ({ label, score }) => (label === "unsure" ? label : `${label} ${score.toFixed(2)}`);

// `longPx` is the long side of the image in whose pixels the boxes are.
export function drawFaces(canvas, picture, faces, longPx, mirrored) {
  const zoom = SHOWN_PX / Math.max(picture.width, picture.height);
  Object.assign(canvas, { width: picture.width * zoom, height: picture.height * zoom, hidden: false });
  const context = canvas.getContext("2d");
  if (mirrored) context.setTransform(-1, 0, 0, 1, canvas.width, 0);
  context.drawImage(picture, 0, 0, canvas.width, canvas.height);
  context.resetTransform();
  faces.forEach((face, index) => {
    const [x0, y0, x1, y1] = face.box.map((px) => (px * SHOWN_PX) / longPx);
    const caption = `${faces.length > 1 ? `${index + 1} · ` : ""}${ratingText(face)}`;
    const box = [mirrored ? canvas.width - x1 : x0, y0, x1 - x0, y1 - y0];
    drawBox(context, box, caption, getComputedStyle(canvas).getPropertyValue(COLOURS[face.label]));
  });
}

function drawBox(context, [x, y, width, height], caption, colour) {
  const { canvas } = context;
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
