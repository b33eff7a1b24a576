// The critical path: a strip that says what set the pace, and a line through the ranks that did.

/** @import { Group, Run, Step, View } from "./types.js" */
/** @import { HeatPanel } from "./heat-panel.js" */
import { Surface, fill, label, themed } from "./canvas.js";
import { navigable } from "./cursor.js";
import { element, swatch } from "./dom.js";
import { instant, seconds } from "./format.js";

/** @type {Record<Group, string>} */
const GROUPS = {
  io: "I/O",
  computing: "computing",
  communication: "communication",
  tracer: "tracer",
  unknown: "unknown",
};
/** With more steps in view, the lines between them would cover the map. */
const MOST_JOINED = 60;

/**
 * The steps in view, cut to it.
 * @param {Run} run
 * @param {View} view
 */
export function stepsIn({ path }, { time: [from, to] }) {
  return path
    .filter((step) => step.end > from && step.start < to)
    .map((step) => ({ ...step, start: Math.max(from, step.start), end: Math.min(to, step.end) }));
}

/**
 * The path's I/O in the slices in view, cut to it.
 * @param {Run} run
 * @param {View} view
 */
export function ioIn({ pathIo }, { time: [from, to] }) {
  const slices = pathIo.seconds.map((time, at) => ({
    start: Math.max(from, at * pathIo.step),
    end: Math.min(to, (at + 1) * pathIo.step),
    share: time / pathIo.step,
  }));
  return slices.filter(({ start, end, share }) => end > start && share > 0);
}

/**
 * @param {Step} step
 * @param {string} member
 */
export function describeStep({ rank, start, end, group }, member) {
  const who = rank === null ? "a process with no row" : `${member} ${rank}`;
  const when = [start, end].map((at) => instant(at, (end - start) / 10, end)).join(" to ");
  return [`critical path: ${who}, mostly ${GROUPS[group]}`, `${when} (${seconds(end - start)})`];
}

/** @param {Run[]} runs */
export function pathLegend(runs) {
  const used = new Set(runs.flatMap((run) => run.path.map((step) => step.group)));
  if (runs.some((run) => run.pathIo.seconds.some(Boolean))) used.add("io");
  const groups = Object.entries(GROUPS).filter(([key]) => used.has(/** @type {Group} */ (key)));
  const who = `the ${runs[0].member} that set the pace. It was mostly in:`;
  const line = element("span", {}, element("i", { class: "line" }), who);
  return used.size > 0 ? [line, ...groups.map(([key, title]) => swatch(key, title))] : [];
}

/**
 * A strip on the time axis of a panel.
 * @param {HeatPanel} panel
 */
export function pathStrip(panel) {
  const { run, view } = panel;
  const boxOf = (/** @type {Pick<Step, "start" | "end">} */ { start, end }) => {
    const x = panel.xAt(start);
    return { x, y: 4, width: Math.max(0.5, panel.xAt(end) - x), height: 14 };
  };
  const surface = new Surface(
    `${panel.side} Critical path`.trim(),
    () => 22,
    (pen) => {
      for (const step of stepsIn(run, view)) fill(pen, step.group, boxOf(step));
      // I/O that is not most of its step shows as a bar at the foot, as high as its share.
      for (const slice of ioIn(run, view)) {
        const box = boxOf(slice);
        const height = box.height * Math.min(1, slice.share);
        fill(pen, "io", { ...box, y: box.y + box.height - height, height });
      }
      label(pen, "Critical path", 0, 11, "left", "text");
      label(pen, panel.side, panel.xAt(view.time[1]) + 8, 11, "left");
    },
    (x) => {
      const { time } = panel.at(x, 0);
      const step = stepsIn(run, view).find(({ start, end }) => start <= time && time < end);
      return step ? describeStep(step, run.member) : [];
    },
  );
  const node = navigable(surface, {
    size: () => [stepsIn(run, view).length, 1],
    boxOf: (at) => boxOf(stepsIn(run, view)[at]),
    describe: (at) => describeStep(stepsIn(run, view)[at], run.member),
  });
  node.className = "path-strip";
  return { node, surface };
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {HeatPanel} panel
 */
export function paintPath(pen, panel) {
  const steps = stepsIn(panel.run, panel.view);
  const [along, between] = [new Path2D(), new Path2D()];
  /** @type {number | null} */
  let previous = null;
  for (const { rank, start, end } of steps) {
    const [x, y] = [panel.xAt(start), rank === null ? null : panel.yAt(rank)];
    if (y !== null) {
      along.moveTo(x, y);
      along.lineTo(Math.max(x + 1, panel.xAt(end)), y);
    }
    if (y !== null && previous !== null && steps.length <= MOST_JOINED) {
      between.moveTo(x, previous);
      between.lineTo(x, y);
    }
    previous = y;
  }
  /** @type {(path: Path2D, color: string, width: number) => void} */
  const stroke = (path, color, width) => {
    Object.assign(pen, { strokeStyle: themed(color), lineWidth: width }).stroke(path);
  };
  stroke(between, "path", 0.5);
  stroke(along, "card", 3.5);
  stroke(along, "path", 2);
}
