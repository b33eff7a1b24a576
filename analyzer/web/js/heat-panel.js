// One layer's heatmap, with its totals along the top and the right edge.

/** @import { Box, Grid, Run, Scale, View } from "./types.js" */
import { Surface, fill, label, rankAxis, themed, timeAxis } from "./canvas.js";
import { amount, instant, members } from "./format.js";
import { paintCells } from "./heat-cells.js";
import { MEASURES, gridOf, isBanded, spotlightsOf, summarize } from "./heat-data.js";

const MARGIN = { left: 84, top: 34, right: 96, bottom: 26 };
const EDGE = 26;
/** The height of a blamed rank's own row, and the gap above the first. */
const [SPOTLIGHT, APART] = [14, 5];

export class HeatPanel {
  /** @type {Scale} */
  scale = { low: 0, high: 0, logarithmic: false };
  /** The totals that fill the edges, the same for all panels. */
  edges = { row: 0, column: 0 };
  /** @type {Map<string, Grid>} */
  #grids = new Map();

  /**
   * @param {Run} run
   * @param {string} layer
   * @param {View} view shared by all panels, and changed in place
   */
  constructor(run, layer, view) {
    this.run = run;
    this.layer = layer;
    this.view = view;
    this.shown = this.refresh();
    this.surface = new Surface(
      `${layer} by ${run.member} and time`,
      () => this.bottom + (this.shown.active > 0 ? MARGIN.bottom : 4),
      (pen) => this.paint(pen),
      (x, y) => this.describe(x, y),
    );
  }

  /** @returns {Box} */
  get box() {
    const { rows, main } = this.run.timeline;
    const height = Math.min(main.includes(this.layer) ? 192 : 64, Math.max(48, rows.length * 14));
    const width = this.surface.width - MARGIN.left - MARGIN.right;
    const isEmpty = this.shown.active === 0;
    return { x: MARGIN.left, y: isEmpty ? 4 : MARGIN.top, width, height: isEmpty ? 20 : height };
  }

  /** The marked ranks that have a row of their own below the box. */
  get alone() {
    const shown = this.shown.active > 0 && this.run.timeline.main.includes(this.layer);
    return this.run.timeline.spotlights.filter(
      ({ rank }) =>
        shown && this.view.marked.some(([first, last]) => first <= rank && rank <= last),
    );
  }

  get bottom() {
    const { y, height } = this.box;
    return y + height + (this.alone.length > 0 ? APART + this.alone.length * SPOTLIGHT : 0);
  }

  grid(measure = this.view.measure) {
    const key = `${measure} ${this.view.direction} ${this.view.file}`;
    if (this.#grids.size > 6) this.#grids.clear();
    const grid = this.#grids.get(key) ?? gridOf(this.run.timeline, this.layer, this.view, measure);
    this.#grids.set(key, grid);
    return grid;
  }

  /** @returns {ReturnType<typeof summarize>} */
  refresh() {
    this.shown = summarize(this.run.timeline, this.grid(), this.view);
    return this.shown;
  }

  /** @param {number} column */
  xOf(column) {
    const [{ x, width }, { start, step }, [from, to]] = [
      this.box,
      this.run.timeline,
      this.view.time,
    ];
    const share = Math.min(1, Math.max(0, (start + column * step - from) / (to - from)));
    return Math.round((x + share * width) * 2) / 2;
  }

  /** @param {number} row */
  yOf(row) {
    const [{ y, height }, [from, to]] = [this.box, this.shown.rows];
    return Math.round((y + ((row - from) / (to - from)) * height) * 2) / 2;
  }

  /**
   * The time, row and column at a point, which may lie outside the box.
   * @param {number} x
   * @param {number} y
   */
  at(x, y) {
    const [box, [from, to], [top, bottom]] = [this.box, this.view.time, this.shown.rows];
    const time = from + ((x - box.x) / box.width) * (to - from);
    const row = Math.floor(top + ((y - box.y) / box.height) * (bottom - top));
    const column = Math.floor((time - this.run.timeline.start) / this.run.timeline.step);
    return { time, row, column };
  }

  /** @param {CanvasRenderingContext2D} pen */
  paint(pen) {
    const [box, { rows, columns, active }, { timeline }] = [this.box, this.shown, this.run];
    // In a comparison, the shorter run ends before the axis does.
    const idle = { ...box, width: this.xOf(columns[1]) - box.x };
    const xs = Array.from({ length: timeline.columns + 1 }, (_, column) => this.xOf(column));
    const { low, high, logarithmic } = this.scale;
    const scale = { low: low * timeline.step, high: high * timeline.step, logarithmic };
    fill(pen, "idle", idle);
    if (active > 0) {
      const yOf = (/** @type {number} */ row) => this.yOf(row);
      paintCells(pen, { values: this.grid().peak, scale, xs, yOf, rows, columns });
      this.paintEdges(pen);
      const marks = this.paintMarks(pen);
      const isFree = (/** @type {number} */ y) => marks.every((mark) => Math.abs(mark - y) > 12);
      rankAxis(pen, box, timeline.rows.slice(...rows), isFree);
    } else {
      label(pen, "Nothing in this view", box.x + 8, box.y + box.height / 2, "left");
    }

    const top = box.y + box.height + APART;
    const yOf = (/** @type {number} */ row) => top + row * SPOTLIGHT;
    for (const [row, { rank }] of this.alone.entries()) {
      fill(pen, "idle", { ...idle, y: yOf(row), height: SPOTLIGHT - 1 });
      label(pen, `only ${rank}`, box.x - 6, yOf(row + 0.5), "right", "high");
      if (this.view.file !== null)
        label(pen, "on all files", box.x + box.width + 6, yOf(row + 0.5), "left");
    }
    const values = spotlightsOf(this.alone, timeline.columns, this.layer, this.view);
    paintCells(pen, { values, scale, xs, yOf, rows: [0, this.alone.length], columns });
    if (active > 0) timeAxis(pen, { ...box, height: this.bottom - box.y }, this.view.time);
    pen.font = `600 ${pen.font.replace("12px", "13px")}`;
    label(pen, this.layer, 0, active > 0 ? 20 : box.y + box.height / 2, "left", "text");
  }

  /** @param {CanvasRenderingContext2D} pen */
  paintEdges(pen) {
    const [box, { byRow, byColumn }] = [this.box, this.shown];
    const right = box.x + box.width + 4;
    pen.fillStyle = themed("edge");
    for (const [column, total] of byColumn.entries()) {
      const [x, share] = [this.xOf(column), total / this.run.timeline.step / this.edges.column];
      const height = Math.max(1, share * EDGE);
      if (total > 0) pen.fillRect(x, box.y - 3 - height, this.xOf(column + 1) - x, height);
    }
    for (const [row, total] of byRow.entries()) {
      const [y, width] = [
        this.yOf(row),
        Math.max(1, (total / this.edges.row) * (MARGIN.right - 8)),
      ];
      const height = this.yOf(row + 1) - y;
      if (total > 0) pen.fillRect(right, y, width, height >= 10 ? height - 1 : Math.max(1, height));
    }
    const sum = byRow.reduce((sum, total) => sum + total, 0);
    if (sum > 0) {
      label(pen, "in all", right + 4, 9, "left");
      label(pen, amount(this.view.measure, sum), right + 4, 23, "left", "text");
    }
  }

  /**
   * Marks the ranks that a finding names, and gives the heights of their labels.
   * @param {CanvasRenderingContext2D} pen
   */
  paintMarks(pen) {
    const [{ marked }, { x }, { rows }] = [this.view, this.box, this.run.timeline];
    /** @type {number[]} */
    const labelled = [];
    for (let row = this.shown.rows[0]; row < this.shown.rows[1]; row++) {
      const band = marked.find(([first, last]) => first <= rows[row][1] && last >= rows[row][0]);
      if (!band) continue;
      const [y, height] = [this.yOf(row), this.yOf(row + 1) - this.yOf(row)];
      fill(pen, "high", { x: x - 5, y, width: 3, height: Math.max(3, height) });
      const middle = y + height / 2;
      if (band[0] === band[1] && labelled.every((other) => middle - other > 13)) {
        label(pen, String(band[0]), x - 8, middle, "right", "high");
        labelled.push(middle);
      }
    }
    return labelled;
  }

  /**
   * @param {number} x
   * @param {number} y
   */
  describe(x, y) {
    const [{ row, column }, { timeline, member }, shown] = [this.at(x, y), this.run, this.shown];
    const inRows = row >= shown.rows[0] && row < shown.rows[1];
    const inColumns = column >= shown.columns[0] && column < shown.columns[1];
    const [start, step] = [timeline.start + column * timeline.step, timeline.step];
    const when = `${instant(start, step, start + step)} to ${instant(start + step, step)}`;
    const about = timeline.width < 3 ? "about " : "";
    const show = (/** @type {number} */ value) => about + amount(this.view.measure, value);
    const own = Math.floor((y - this.bottom) / SPOTLIGHT) + this.alone.length;
    if (inColumns && own in this.alone) {
      const value = spotlightsOf(this.alone, timeline.columns, this.layer, this.view)[
        own * timeline.columns + column
      ];
      const busy = value > 0 ? amount(this.view.measure, value) : "idle";
      return [`${member} ${this.alone[own].rank}, ${when}`, `${this.layer}: ${busy}`];
    }
    if (!inRows) return inColumns ? [when, `${show(shown.byColumn[column])} in all rows`] : [];
    const who = members(member, timeline.rows[row]);
    if (!inColumns) return [who, `${show(shown.byRow[row])} in the time shown`];
    const index = row * timeline.columns + column;
    const busy = MEASURES.filter((measure) => this.grid(measure).total[index] > 0);
    const values = busy.map((measure) => amount(measure, this.grid(measure).total[index]));
    const lines = [
      `${who}, ${when}`,
      `${this.layer}: ${busy.length ? about + values.join(", ") : "idle"}`,
    ];
    if (busy.length && isBanded(timeline)) {
      lines.push(`busiest ${member}: up to ${amount(this.view.measure, this.grid().peak[index])}`);
    }
    return lines;
  }
}
