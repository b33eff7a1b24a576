// Canvases that follow their width and the theme, and the axes drawn on them.

/** @import { Band, Box, Range } from "./types.js" */
import { element, tell } from "./dom.js";
import { instant } from "./format.js";

/** @type {Set<Surface>} */
const surfaces = new Set();

/** @type {Map<string, string>} */
const themeColors = new Map();

/** For when the theme has changed. */
export function repaintAll() {
  themeColors.clear();
  for (const surface of surfaces) surface.repaint();
}

/** @param {string} name a CSS variable */
export function themed(name) {
  const read = () => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
  const color = themeColors.get(name) ?? read().trim();
  themeColors.set(name, color);
  return color;
}

export class Surface {
  width = 0;

  /**
   * @param {string} label for screen readers
   * @param {() => number} height
   * @param {(pen: CanvasRenderingContext2D, width: number) => void} paint
   * @param {(x: number, y: number) => string[]} describe what lies at a point
   */
  constructor(label, height, paint, describe) {
    this.node = element("canvas", { role: "img", "aria-label": label });
    this.height = height;
    this.paint = paint;
    this.describe = describe;
    this.node.addEventListener("pointermove", (event) => this.point(event.offsetX, event.offsetY));
    this.node.addEventListener("pointerleave", () => tell([]));
    surfaces.add(this);
    // A frame later, since painting changes the height that is being observed.
    const resized = () => this.node.clientWidth !== this.width && this.repaint();
    new ResizeObserver(() => requestAnimationFrame(resized)).observe(this.node);
  }

  /**
   * @param {number} x
   * @param {number} y
   */
  point(x, y) {
    const { left, top } = this.node.getBoundingClientRect();
    tell(this.describe(x, y), left + x, top + y);
  }

  repaint() {
    const pen = this.node.getContext("2d");
    this.width = this.node.clientWidth;
    if (!pen || this.width === 0) return;
    // Twice the pixels at least, so that print is sharp too.
    const density = Math.max(2, Math.ceil(devicePixelRatio));
    this.node.width = this.width * density;
    this.node.height = this.height() * density;
    pen.scale(density, density);
    pen.font = `12px ${getComputedStyle(document.body).fontFamily}`;
    pen.textBaseline = "middle";
    this.paint(pen, this.width);
  }
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {string} text
 * @param {number} x
 * @param {number} y
 * @param {CanvasTextAlign} align
 */
export function label(pen, text, x, y, align, color = "muted") {
  pen.fillStyle = themed(color);
  pen.textAlign = align;
  pen.fillText(text, x, y);
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {string} color
 * @param {Box} box
 */
export function fill(pen, color, { x, y, width, height }) {
  pen.fillStyle = themed(color);
  pen.fillRect(x, y, width, height);
}

/**
 * Multiples of a round step within a range.
 * @param {Range} range
 * @param {number} most
 * @param {number} [base] 10, or 2 for bytes
 */
export function ticks([low, high], most, base = 10) {
  const rough = (high - low) / Math.max(1, most);
  if (!(rough > 0)) return { step: 1, places: [low] };
  const power = base ** Math.floor(Math.log(rough) / Math.log(base));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  const first = Math.max(0, Math.ceil(low / step - 1e-9));
  const length = Math.floor(high / step + 1e-9) - first + 1;
  return { step, places: Array.from({ length }, (_, index) => (first + index) * step) };
}

/**
 * Ticks and labels below a box.
 * @param {CanvasRenderingContext2D} pen
 * @param {Box} box
 * @param {Range} time
 */
export function timeAxis(pen, box, time) {
  const { step, places } = ticks(time, box.width / 80);
  const y = box.y + box.height;
  for (const place of places) {
    const x = Math.round(box.x + ((place - time[0]) / (time[1] - time[0] || 1)) * box.width);
    fill(pen, "muted", { x, y, width: 1, height: 4 });
    label(pen, instant(place, step, time[1]), x, y + 13, "center");
  }
}

/**
 * Round rank numbers left of a box whose rows are `bands`.
 * @param {CanvasRenderingContext2D} pen
 * @param {Box} box
 * @param {Band[]} bands
 * @param {(y: number) => boolean} [isFree] whether a label may stand at a height
 */
export function rankAxis(pen, box, bands, isFree = () => true) {
  if (bands.length === 0) return;
  const height = box.height / bands.length;
  const round = ticks([bands[0][0], bands[bands.length - 1][1]], box.height / 26).places;
  const roomy = height >= 14 && bands.every(([first, last]) => first === last);
  let below = -Infinity;
  for (const rank of roomy ? bands.map(([first]) => first) : round.filter(Number.isInteger)) {
    const row = bands.findIndex(([, last]) => last >= rank);
    const [first, last] = bands[row];
    const y = box.y + (row + Math.max(0, rank - first + 0.5) / (last - first + 1)) * height;
    if (y >= below && isFree(y)) {
      label(pen, String(Math.max(rank, first)), box.x - 8, y, "right");
      below = y + 13;
    }
  }
}

/**
 * Which of a box's equal cells holds a point.
 * @param {Box} box
 * @param {number} x
 * @param {number} y
 * @param {number} columns
 * @param {number} rows
 */
export function cellAt(box, x, y, columns, rows) {
  const column = Math.floor(((x - box.x) / box.width) * columns);
  const row = Math.floor(((y - box.y) / box.height) * rows);
  return column >= 0 && column < columns && row >= 0 && row < rows ? { column, row } : null;
}
