// Chooses the view that bears a finding out, and says how much of its time that view holds.

/** @import { Finding, Range, Step, View } from "./types.js" */
/** @import { HeatPanel } from "./heat-panel.js" */
import { seconds } from "./format.js";
import { gridOf, visible } from "./heat-data.js";
import { ioIn, stepsIn } from "./path.js";

/** A narrower view has to hold this share of what the widest one does. */
const ENOUGH = 0.9;
/** Rows on either side of the ranks named, to compare them with. */
const AROUND = 8;

/**
 * The least time for which some rank in a view is in a call.
 * @param {HeatPanel[]} panels
 * @param {View} view
 * @param {Range[]} [only] counts only the rows with these ranks
 */
function inCalls(panels, view, only) {
  const { timeline } = panels[0].run;
  const { rows, columns } = visible(timeline, view);
  const busiest = new Float32Array(timeline.columns);
  for (const { layer } of panels) {
    const { peak } = gridOf(timeline, layer, view, "seconds");
    for (let row = rows[0]; row < rows[1]; row++) {
      const [first, last] = timeline.rows[row];
      if (only && !only.some((band) => band[0] <= last && band[1] >= first)) continue;
      for (let column = columns[0]; column < columns[1]; column++) {
        busiest[column] = Math.max(busiest[column], peak[row * timeline.columns + column]);
      }
    }
  }
  return busiest.reduce((sum, busy) => sum + Math.min(busy, timeline.step), 0);
}

/**
 * The narrowest view that has the finding's time. A finding may span many files and name the
 * worst, and the ranks that wait for the ones named may lie far from them.
 * @param {HeatPanel[]} panels
 * @param {View} whole the view of the whole run
 * @param {Finding} finding
 */
export function viewOf(panels, whole, { ranks, file, time, seconds: claimed }) {
  const { rows, maps } = panels[0].run.timeline;
  const around = AROUND * (rows[0][1] - rows[0][0] + 1);
  /** @type {View} */
  const widest = {
    ...whole,
    time: time ?? whole.time,
    marked: ranks,
    direction: "all",
    file: null,
  };
  /** @type {Range} */
  const near = ranks.length
    ? [ranks[0][0] - around, ranks[ranks.length - 1][1] + around]
    : whole.ranks;
  const own = maps.some((map) => map.file === file) ? file : null;
  const groups = ranks.length ? [undefined, ranks] : [undefined];
  const needed = groups.map((only) => ENOUGH * Math.min(claimed, inCalls(panels, widest, only)));
  return (
    [{ file: own, ranks: near }, { ranks: near }, { file: own }]
      .map((narrower) => ({ ...widest, ...narrower }))
      .find((view) => groups.every((only, at) => inCalls(panels, view, only) >= needed[at])) ??
    widest
  );
}

/**
 * @param {HeatPanel[]} panels
 * @param {View} view
 * @param {Finding} finding
 */
export function describeView(panels, view, finding) {
  const [{ run }] = panels;
  const isNamed = (/** @type {Step} */ { rank }) =>
    rank !== null && view.marked.some(([first, last]) => first <= rank && rank <= last);
  const timeIn = (/** @type {(step: Step) => boolean} */ wanted) =>
    stepsIn(run, view)
      .filter(wanted)
      .reduce((sum, { start, end }) => sum + end - start, 0);
  const paced = timeIn(isNamed);
  const io = ioIn(run, view).reduce((sum, { start, end, share }) => sum + share * (end - start), 0);
  const computing = timeIn(({ group }) => group === "computing" || group === "io") - io;
  const held = {
    calls: run.timeline.timed ? inCalls(panels, view) : null,
    path: io,
    computing: Math.max(0, Math.min(finding.computing, computing)),
    named: Math.max(inCalls(panels, view, view.marked), paced),
  };
  const path =
    held.path > 0 && `In this view the critical path has about ${seconds(held.path)} of I/O.`;
  const between =
    held.computing > 0 &&
    `The finding counts about ${seconds(held.computing)} of computing here, which the maps do not draw.`;
  const calls =
    held.calls === null
      ? "Darshan's heatmaps have only bytes, so the time in calls cannot be drawn."
      : held.calls > 0 &&
        `The maps show some ${run.member} in a call for at least ${seconds(held.calls)}.`;
  // Where all ranks are named, one of them always sets the pace.
  const { rows } = run.timeline;
  const isAll = view.marked.some(
    ([first, last]) => first <= rows[0][0] && last >= rows[rows.length - 1][1],
  );
  const named =
    paced > 0 && !isAll && `The path runs through the red marks for about ${seconds(paced)}.`;
  return { held, words: [path, between, named, calls].filter(Boolean).join(" ") };
}
