// The stacked heatmaps: one view, one colour scale and one set of controls for all layers and runs.

/** @import { Finding, Measure, Range, Run, View } from "./types.js" */
import { logScale, scaleLegend } from "./colors.js";
import { button, element, fileMenu, switcher } from "./dom.js";
import { amount, instant, members, percent } from "./format.js";
import { isBanded } from "./heat-data.js";
import { interactive } from "./heat-input.js";
import { HeatPanel } from "./heat-panel.js";

/** @type {[Measure, string][]} */
const MEASURE_CHOICES = [
  ["seconds", "Busy time"],
  ["bytes", "Bytes"],
  ["calls", "Calls"],
];
/** @type {[View["direction"], string][]} */
const DIRECTION_CHOICES = [
  ["all", "All"],
  ["read", "Reads"],
  ["write", "Writes"],
];

export class Heatmaps {
  /**
   * @param {HTMLElement} host
   * @param {Run[]} runs one, or two side by side
   */
  constructor(host, runs) {
    const timelines = runs.map((run) => run.timeline);
    const rows = timelines.flatMap((timeline) => timeline.rows);
    const maps = timelines.flatMap((timeline) => timeline.maps);
    const ends = timelines.flatMap(({ start, step, columns }) => [start, start + step * columns]);
    this.runs = runs;
    /** @type {Pick<View, "time" | "ranks" | "marked">} */
    this.whole = {
      time: [Math.min(...ends), Math.max(...ends)],
      ranks: [Math.min(...rows.flat()), Math.max(...rows.flat())],
      marked: runs.length === 1 ? runs[0].blamed : [],
    };
    const measure = timelines.every((it) => it.timed || it.maps.length === 0) ? "seconds" : "bytes";
    /** @type {View} */
    this.view = { ...this.whole, measure, direction: "all", file: null };
    this.files = [...new Set([null, ...maps.map((map) => map.file)])];
    const layers = [...new Set(maps.map((map) => map.layer))];
    const stacks = runs.map((run) => layers.map((layer) => new HeatPanel(run, layer, this.view)));
    this.panels = stacks.flat();

    this.measures = switcher("Measure", MEASURE_CHOICES, (measure) => this.change({ measure }));
    this.directions = switcher("Calls", DIRECTION_CHOICES, (direction) =>
      this.change({ direction }),
    );

    this.fileMenu = fileMenu(this.files, (index) => this.change({ file: this.files[index] }));
    this.status = element("span", { id: "heat-view", role: "status" });
    this.legend = element("div", { class: "legend" });
    /** Called when the view no longer shows a finding. */
    this.onReset = () => {};
    const pairs = layers.flatMap((_, at) => stacks.map((stack) => interactive(stack[at], this)));
    const charts = element("div", { class: runs.length > 1 ? "sides" : "" }, ...pairs);
    host.append(this.controls(), this.legend, charts);
    this.change({});
  }

  controls() {
    const zoom = element(
      "div",
      { class: "switcher", role: "group", "aria-label": "Zoom" },
      button("+", () => this.zoomBy(0.5), { "aria-label": "Zoom in" }),
      button("−", () => this.zoomBy(2), { "aria-label": "Zoom out" }),
      button("Reset", () => this.reset()),
    );
    const files = this.files.length > 1 ? [this.fileMenu] : [];
    const all = [this.measures.node, this.directions.node, ...files, zoom, this.status];
    return element("div", { class: "controls" }, ...all);
  }

  /** @param {Partial<View>} changes */
  change(changes) {
    const view = Object.assign(this.view, changes);
    const shown = this.panels.map((panel) => panel.refresh());
    const most = Math.max(...shown.map((it) => it.most));
    const scale =
      view.measure === "seconds"
        ? { low: 0, high: most > 0.99 ? 1 : most, logarithmic: false }
        : logScale(Math.min(...shown.map((it) => it.least)), most);
    const rates = this.panels.map((it) => Math.max(...it.shown.byColumn) / it.run.timeline.step);
    const edges = {
      row: Math.max(...shown.flatMap((it) => [...it.byRow])),
      column: Math.max(...rates),
    };
    for (const panel of this.panels) Object.assign(panel, { scale, edges }).surface.repaint();

    this.measures.set(view.measure);
    this.directions.set(view.direction);
    this.fileMenu.selectedIndex = this.files.indexOf(view.file);
    const [{ member }, [from, to]] = [this.runs[0], view.time];
    const time = view.time.map((at) => instant(at, (to - from) / 20, to)).join(" to ");
    this.status.textContent = `${members(member, view.ranks)}, ${time}`;
    const rate = (/** @type {number} */ value) =>
      view.measure === "seconds"
        ? `${percent(value)} of the time`
        : `${amount(view.measure, value)}/s`;
    const banded = this.runs.some((run) => isBanded(run.timeline));
    const whose = banded ? `A row has the colour of its busiest ${member}. ` : "";
    const hint = element(
      "span",
      {},
      `${whose}Grey bars are totals.${view.marked.length ? " Red marks the ranks named." : ""}`,
    );
    this.legend.replaceChildren(...scaleLegend(scale, rate), hint);
  }

  reset() {
    this.change({ ...this.whole, file: null });
    this.onReset();
  }

  /**
   * Shows at least a few columns, and whole rows.
   * @param {Range} time
   * @param {Range} ranks
   */
  zoomTo(time, ranks) {
    const { step } = this.runs[0].timeline;
    const [first, last] = fitted(ranks, 0, this.whole.ranks);
    const all = this.runs.flatMap((run) => run.timeline.rows);
    const rows = all
      .filter((row) => row[1] >= Math.floor(first) && row[0] <= Math.ceil(last))
      .flat();
    this.change({
      time: fitted(time, 8 * step, this.whole.time),
      ranks: rows.length ? [Math.min(...rows), Math.max(...rows)] : this.view.ranks,
    });
  }

  /**
   * @param {number} factor of the spans in view
   * @param {number} [instant] the new middle
   * @param {number} [rank]
   */
  zoomBy(factor, instant, rank) {
    /** @type {(range: Range, middle?: number) => Range} */
    const scaled = ([low, high], middle = (low + high) / 2) => {
      const half = (Math.max(high - low, Number.MIN_VALUE) * factor) / 2;
      return [middle - half, middle + half];
    };
    const [first, last] = this.view.ranks;
    this.zoomTo(scaled(this.view.time, instant), scaled([first - 0.5, last + 0.5], rank));
  }

  /**
   * Zooms to a finding's ranks, file and time, with enough around them to compare with.
   * @param {Finding} finding
   */
  show({ ranks, file, time }) {
    const { rows, start, step } = this.runs[0].timeline;
    const around = 8 * (rows[0][1] - rows[0][0] + 1);
    const [first, last] = ranks.length
      ? [ranks[0][0], ranks[ranks.length - 1][1]]
      : this.whole.ranks;
    const known = this.files.includes(file) ? file : null;
    Object.assign(this.view, this.whole, { time: time ?? this.whole.time });
    Object.assign(this.view, { file: known, marked: ranks, direction: "all" });
    // A finding may span several files, of which it names the worst.
    const used = this.panels.flatMap((panel) => [...panel.refresh().byColumn.entries()]);
    const columns = used.filter(([, total]) => total > 0).map(([column]) => column);
    const ends = [Math.min(...columns), Math.max(...columns) + 1];
    const [from, to] = columns.length
      ? ends.map((column) => start + column * step)
      : this.view.time;
    const margin = (to - from) * 0.06;
    this.zoomTo([from - margin, to + margin], [first - around, last + around]);
  }
}

/**
 * A range, widened to `least` and moved to lie within `whole`.
 * @param {Range} range
 * @param {number} least
 * @param {Range} whole
 * @returns {Range}
 */
function fitted([low, high], least, whole) {
  const span = Math.min(whole[1] - whole[0], Math.max(least, high - low));
  const start = Math.max(whole[0], Math.min(whole[1] - span, (low + high - span) / 2));
  return [start, start + span];
}
