// Request sizes: histograms of the layers side by side, and a map by rank.

/** @import { Run, Sizes } from "./types.js" */
import { Surface, cellAt, fill, label, rankAxis } from "./canvas.js";
import { logScale, palette, scaleLegend, shadeOf } from "./colors.js";
import { element, menu, switcher } from "./dom.js";
import { amount, bytes, count, members } from "./format.js";

/**
 * One table for writes and one for reads: a row for each size, two bars for each layer.
 * @param {HTMLElement} host
 * @param {Sizes[]} all
 */
export function histograms(host, all) {
  for (const [direction, title] of [
    ["write", "Writes"],
    ["read", "Reads"],
  ]) {
    const layers = all.filter((sizes) => sizes.direction === direction);
    const buckets = layers.flatMap((sizes) => sizes.buckets).sort((a, b) => a.min - b.min);
    const heads = layers.flatMap(({ layer }) => [`${layer} by count`, `${layer} by bytes`]);
    const rows = [...new Set(buckets.map((bucket) => bucket.min))].map((min) => {
      // A layer whose requests all have one size names it; the longer label is the range.
      const labels = buckets.filter((bucket) => bucket.min === min).map((bucket) => bucket.label);
      const head = element("th", { scope: "row" }, labels.sort((a, b) => b.length - a.length)[0]);
      return element(
        "tr",
        {},
        head,
        ...layers.flatMap((sizes) => [bar(sizes, min, "calls"), bar(sizes, min, "bytes")]),
      );
    });
    const head = element(
      "tr",
      {},
      ...[title, ...heads].map((text) => element("th", { scope: "col" }, text)),
    );
    const table = element(
      "table",
      { class: "histogram" },
      element("thead", {}, head),
      element("tbody", {}, ...rows),
    );
    if (rows.length) host.append(element("div", { class: "scroll" }, table));
  }
}

/**
 * @param {Sizes} sizes
 * @param {number} min
 * @param {"calls" | "bytes"} measure
 */
function bar({ buckets }, min, measure) {
  const value = buckets.find((bucket) => bucket.min === min)?.[measure];
  if (!value) return element("td");
  const share = value / Math.max(...buckets.map((bucket) => bucket[measure] ?? 0));
  const mark = element("i", { class: measure, style: `--share:${share}` });
  return element("td", {}, mark, measure === "calls" ? count(value) : bytes(value));
}

/**
 * @param {HTMLElement} host
 * @param {Run} run
 */
export function sizesByRank(host, run) {
  const choices = run.sizes.filter((sizes) => sizes.calls.flat().some(Boolean));
  const { rows } = run.timeline;
  let sizes = choices.find((it) => it.layer === "POSIX" && it.direction === "write") ?? choices[0];
  /** @type {"calls" | "bytes"} */
  let measure = "calls";
  let scale = logScale(1, 1);
  const box = () => ({
    x: 76,
    y: 8,
    width: Math.min(surface.width - 84, sizes.buckets.length * 140),
    height: Math.min(256, rows.length * 22),
  });
  /** @type {Surface} */
  const surface = new Surface(
    `Request sizes by ${run.member}`,
    () => box().height + 34,
    (pen) => {
      paintSizes(pen, box(), sizes, sizes[measure], scale);
      rankAxis(pen, box(), rows);
    },
    (x, y) => {
      const at = cellAt(box(), x, y, sizes.buckets.length, rows.length);
      if (!at) return [];
      const [calls, moved] = [sizes.calls, sizes.bytes].map((grid) => grid[at.row][at.column]);
      const values = amount("calls", calls) + (moved > 0 ? `, ${bytes(moved)}` : "");
      return [`${members(run.member, rows[at.row])}, ${sizes.buckets[at.column].label}`, values];
    },
  );
  const legend = element("div", { class: "legend" });
  const update = () => {
    const values = sizes[measure].flat().filter((value) => value > 0);
    scale = logScale(Math.min(...values), Math.max(0, ...values));
    scale.low = Math.max(1, scale.low);
    legend.replaceChildren(...scaleLegend(scale, (value) => amount(measure, value)));
    surface.repaint();
  };
  const which = menu(
    "Requests",
    choices.map((it) => `${it.layer} ${it.direction}s`),
    (index) => {
      sizes = choices[index];
      update();
    },
  );
  which.selectedIndex = choices.indexOf(sizes);
  /** @type {["calls" | "bytes", string][]} */
  const measures = [
    ["calls", "Calls"],
    ["bytes", "Bytes"],
  ];
  const by = switcher("Measure", measures, (chosen) => {
    measure = chosen;
    update();
  });
  host.append(element("div", { class: "controls" }, which, by.node), surface.node, legend);
  update();
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {import("./types.js").Box} box
 * @param {Sizes} sizes
 * @param {number[][]} grid
 * @param {import("./types.js").Scale} scale
 */
function paintSizes(pen, box, { buckets }, grid, scale) {
  const [width, height, colors] = [box.width / buckets.length, box.height / grid.length, palette()];
  fill(pen, "idle", box);
  for (const [row, values] of grid.entries()) {
    for (const [column, value] of values.entries()) {
      if (!(value > 0)) continue;
      pen.fillStyle = colors[shadeOf(scale, value)];
      pen.fillRect(
        box.x + column * width,
        box.y + row * height,
        width - 1,
        height >= 10 ? height - 1 : Math.ceil(height),
      );
    }
  }
  for (const [column, bucket] of buckets.entries()) {
    const [x, text] = [
      box.x + (column + 0.5) * width,
      width > 125 ? bucket.label : bytes(bucket.min),
    ];
    if (column % Math.ceil(54 / width) === 0)
      label(pen, text, x, box.y + box.height + 13, "center");
  }
}
