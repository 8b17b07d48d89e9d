// Draws a game's picture (see elf_core/picture.h), and over it what the agent thinks.

import { $, cssColor } from "./tools.js";

const [BOX, LINE, LABEL] = [0, 1, 2];
const MOST_MARKS = 6;

const canvas = $("board").querySelector("canvas");
const pen = canvas.getContext("2d");
let redraw = () => {};
new ResizeObserver(() => redraw()).observe(canvas);

function drawFigure([form, area, color, radius, thickness, text], frame) {
  const scale = canvas.width / frame[2];
  const [x, y] = [(area[0] - frame[0]) * scale, (area[1] - frame[1]) * scale];
  const [width, height] = [area[2] * scale, area[3] * scale];
  const rim = thickness * scale;
  pen.fillStyle = pen.strokeStyle = cssColor(color);
  pen.lineWidth = rim;
  pen.beginPath();
  if (form === LABEL) {
    pen.font = `600 ${height}px system-ui, sans-serif`;
    pen.fillText(text, x, y + 0.36 * height);
  } else if (form === LINE) {
    pen.moveTo(x, y);
    pen.lineTo(x + width, y + height);
    pen.stroke();
  } else if (radius > 0 || rim > 0) {
    const corner = Math.max(radius * scale - rim / 2, 0);
    pen.roundRect(x + rim / 2, y + rim / 2, width - rim, height - rim, corner);
    rim > 0 ? pen.stroke() : pen.fill();
  } else {
    // On whole pixels, so that boxes side by side show no seam.
    const [left, top] = [Math.round(x), Math.round(y)];
    pen.fillRect(left, top, Math.round(x + width) - left, Math.round(y + height) - top);
  }
}

// A square in the upper end of a spot, `size` times as wide.
function squareOn([x, y, width, height], size) {
  const side = Math.min(width, height);
  return [x + (width - size * side) / 2, y + (side - size * side) / 2, size * side, size * side];
}

function ownershipFigures(frame, cells) {
  return frame.picture.spots.flatMap(([move, area]) => {
    const owner = cells[move] ?? 0;
    if (Math.abs(owner) < 0.15) return [];
    const { color } = frame.sides[owner > 0 ? 0 : 1];
    return [[BOX, squareOn(area, 0.4 * Math.abs(owner)), color, 0, 0]];
  });
}

function candidateFigures(frame, candidates) {
  const spots = new Map(frame.picture.spots);
  return candidates.slice(0, MOST_MARKS).flatMap(({ move, share }, rank) => {
    if (!spots.has(move) || share < 0.01) return [];
    const disc = squareOn(spots.get(move), 0.8);
    const [x, y, side] = disc;
    const percent = `${Math.round(100 * share)}%`;
    return [
      [BOX, disc, rank === 0 ? 0x19c3a5ff : 0xb9ece3ff, side / 2, 0],
      [LABEL, [x + side / 2, y + side / 2, 0, 0.3 * side], 0x06302aff, 0, 0, percent],
    ];
  });
}

// `candidates` are moves with their shares, best first. `ownership` has a number for each move.
export function drawBoard(frame, candidates, ownership) {
  const { picture } = frame;
  $("board").hidden = !picture;
  $("text").hidden = !!picture;
  $("text").textContent = frame.text ?? "";
  redraw = () => drawBoard(frame, candidates, ownership);
  if (!picture) return;

  const ratio = picture.frame[2] / picture.frame[3];
  $("board").style.setProperty("--ratio", ratio);
  const width = Math.round(canvas.clientWidth * devicePixelRatio);
  const height = Math.round(width / ratio);
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  Object.assign(pen, { lineCap: "round", textAlign: "center" });
  pen.clearRect(0, 0, width, height);
  pen.fillStyle = cssColor(picture.background);
  pen.fillRect(0, 0, width, height);
  const marks = [...ownershipFigures(frame, ownership), ...candidateFigures(frame, candidates)];
  for (const figure of [...picture.figures, ...marks]) drawFigure(figure, picture.frame);
}
