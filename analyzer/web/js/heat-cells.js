// Paints the cells of a heatmap.

/** @import { Range, Scale } from "./types.js" */
import { palette, shadeOf } from "./colors.js";

/** A lone cell is drawn at least this large, or one busy rank among thousands would be a speck. */
const LONE = 3;

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {object} map
 * @param {Float32Array} map.values by row and then column
 * @param {Scale} map.scale in the unit of the values
 * @param {number[]} map.xs the left edge of each column, and the right edge of the last
 * @param {(row: number) => number} map.yOf
 * @param {Range} map.rows those to paint
 * @param {Range} map.columns
 */
export function paintCells(pen, { values, scale, xs, yOf, rows, columns }) {
  const colors = palette();
  const stride = xs.length - 1;
  const shades = new Int8Array(stride);
  /** @type {number[][]} */
  const byShade = colors.map(() => []);
  for (let row = rows[0]; row < rows[1]; row++) {
    const [y, pitch, base] = [yOf(row), yOf(row + 1) - yOf(row), row * stride];
    for (let column = columns[0]; column < columns[1]; column++) {
      shades[column] = values[base + column] > 0 ? shadeOf(scale, values[base + column]) : -1;
    }
    // Neighbours of one shade are one rectangle.
    for (let from = columns[0], to = from + 1; from < columns[1]; from = to++) {
      while (to < columns[1] && shades[to] === shades[from]) to++;
      if (shades[from] < 0) continue;
      const lone = pitch < LONE && isLone(values, base + ((from + to) >> 1), stride);
      const height = lone ? LONE : Math.max(0.5, pitch >= 10 ? pitch - 1 : pitch);
      const width = Math.max(lone ? LONE : 1, xs[to] - xs[from]);
      byShade[shades[from]].push(xs[from], lone ? y - 1 : y, width, height);
    }
  }
  // Where rows are thinner than pixels, the busier one is on top.
  for (const [shade, cells] of byShade.entries()) {
    pen.fillStyle = colors[shade];
    for (let at = 0; at < cells.length; at += 4) {
      pen.fillRect(cells[at], cells[at + 1], cells[at + 2], cells[at + 3]);
    }
  }
}

/**
 * Whether the rows around a cell have next to nothing.
 * @param {Float32Array} values
 * @param {number} index
 * @param {number} stride
 */
function isLone(values, index, stride) {
  for (let away = stride; away <= LONE * stride; away += stride) {
    if (values[index - away] > values[index] / 20 || values[index + away] > values[index] / 20) {
      return false;
    }
  }
  return true;
}
