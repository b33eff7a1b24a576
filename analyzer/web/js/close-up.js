// One collective call, a row for each rank, coloured by what the rank was doing.

/** @import { Band, CloseUp, CloseUpRow } from "./types.js" */
import { Surface, cellAt, fill, label, rankAxis, themed, timeAxis } from "./canvas.js";
import { element, menu, swatch } from "./dom.js";
import { bytes, count, seconds } from "./format.js";

const PARTS = [
  ["late", "waiting for a late rank"],
  ["own_io", "own I/O"],
  ["peer_io", "waiting for a peer's I/O"],
  ["library", "in the MPI library"],
  ["unattributed", "cannot be split"],
];

/**
 * @param {HTMLElement} host
 * @param {CloseUp[]} calls
 * @returns {(index: number) => void} shows another call
 */
export function closeUps(host, calls) {
  let call = calls[0];
  const box = () => {
    const height =
      call.rows.length * Math.max(1.5, Math.min(26, Math.floor(384 / call.rows.length)));
    return { x: 76, y: 8, width: surface.width - 76 - 180, height };
  };
  /** @type {Surface} */
  const surface = new Surface(
    "One collective call by rank",
    () => box().height + 36,
    (pen) => paintCall(pen, box(), call),
    (x, y) => {
      const cell = cellAt(box(), x, y, 1, call.rows.length);
      return cell ? describeRow(call.rows[cell.row]) : [];
    },
  );
  const sentence = element("p", { class: "sentence" });
  const legend = element("div", { class: "legend" });
  const show = (/** @type {number} */ index) => {
    call = calls[index] ?? call;
    choice.selectedIndex = calls.indexOf(call);
    sentence.textContent = call.sentence;
    legend.replaceChildren(...legendOf(call));
    surface.repaint();
  };
  const choice = menu(
    "Collective call",
    calls.map((it) => it.title),
    show,
  );
  host.append(element("div", { class: "controls" }, choice), sentence, surface.node, legend);
  show(0);
  return show;
}

/** @param {CloseUp} call */
function legendOf({ rows, ranks }) {
  const used = PARTS.filter((_, part) => rows.some((row) => row.parts[part] > 0));
  const remarks = [
    rows.some((row) => row.aggregator) && "◆ aggregator",
    rows.length < ranks && `${count(rows.length)} of ${count(ranks)} ranks are shown.`,
    rows.some((row) => row.segments.length === 0) &&
      "Where a rank switched often, its parts are totals, not in order.",
  ];
  return [
    swatch("idle", "not in the call"),
    ...used.map(([color, text]) => swatch(color, text)),
    ...remarks.flatMap((remark) => (remark ? [element("span", {}, remark)] : [])),
  ];
}

/**
 * @param {CloseUpRow} row
 * @param {number} whole the call's seconds
 */
function segmentsOf(row, whole) {
  if (row.segments.length > 0) return row.segments;
  let end = row.entered / whole;
  return row.parts.map((time, part) => {
    end += time / whole;
    return [part, end - time / whole, end];
  });
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {import("./types.js").Box} box
 * @param {CloseUp} call
 */
function paintCall(pen, box, call) {
  const pitch = box.height / call.rows.length;
  const height = pitch >= 6 ? pitch - Math.ceil(pitch / 10) : pitch;
  const colors = PARTS.map(([color]) => themed(color));
  const right = box.x + box.width;
  /** @type {(row: CloseUpRow, y: number, height: number) => void} */
  const paintRow = (row, y, height) => {
    fill(pen, "idle", { ...box, y, height });
    for (const [part, from, to] of segmentsOf(row, call.seconds)) {
      pen.fillStyle = colors[part];
      if (to > from)
        pen.fillRect(box.x + from * box.width, y, Math.max(0.5, (to - from) * box.width), height);
    }
    if (row.aggregator) label(pen, "◆", right + 10, y + height / 2, "center", "own_io");
  };
  for (const [index, row] of call.rows.entries()) paintRow(row, box.y + index * pitch, height);
  const last = call.rows.findIndex((row) => row.rank === call.last);
  if (last >= 0) {
    // Its row is drawn over its neighbours, tall enough to be seen.
    const tall = Math.max(height, 10);
    const y = box.y + last * pitch - (tall - height) / 2;
    const x = box.x + (call.rows[last].entered / call.seconds) * box.width;
    paintRow(call.rows[last], y, tall);
    fill(pen, "text", { x: x - 0.5, y: box.y - 4, width: 1, height: box.height + 4 });
    pen.strokeStyle = themed("high");
    pen.lineWidth = 1.5;
    pen.strokeRect(box.x, y - 0.75, box.width, tall + 1.5);
    label(pen, `← rank ${call.last} arrived last`, right + 20, y + tall / 2, "left", "high");
  }
  // In a sample, a row stands for the ranks up to the next.
  const sampled = call.rows.length < call.ranks;
  /** @type {Band[]} */
  const bands = call.rows.map(({ rank }, at) => [
    rank,
    sampled ? (call.rows[at + 1]?.rank ?? rank + 1) - 1 : rank,
  ]);
  rankAxis(pen, box, bands);
  timeAxis(pen, box, [0, call.seconds]);
}

/** @param {CloseUpRow} row */
function describeRow(row) {
  return [
    `rank ${row.rank}${row.aggregator ? ", an aggregator" : ""}`,
    `entered after ${seconds(row.entered)} with ${bytes(row.bytes)}`,
    ...row.parts.flatMap((time, part) => (time > 0 ? [`${seconds(time)} ${PARTS[part][1]}`] : [])),
  ];
}
