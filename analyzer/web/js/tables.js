// Tables that sort and search, and show their rows a page at a time.

/** @import { Table, Value } from "./types.js" */
import { button, element, switcher } from "./dom.js";
import { cell, count } from "./format.js";

const FIRST_PAGE = 15;
const NEXT_PAGE = 200;
const NATURAL = new Intl.Collator("en", { numeric: true });

/**
 * Several tables, one at a time; in print, all of them.
 * @param {HTMLElement} host
 * @param {Table[]} tables
 */
export function tabs(host, tables) {
  const panes = tables.map(tableOf);
  const show = (/** @type {number} */ shown) => {
    for (const [index, pane] of panes.entries()) pane.classList.toggle("away", index !== shown);
  };
  /** @type {[number, string][]} */
  const choices = tables.map((table, index) => [index, table.title]);
  host.append(
    element("div", { class: "controls" }, switcher("Table", choices, show).node),
    ...panes,
  );
  show(0);
}

/** @param {Table} table */
export function tableOf({ title, columns, rows, omitted }) {
  let [order, query, limit] = [rows, "", FIRST_PAGE];
  const isText = columns.map(([, kind]) => kind === "text" || kind === "path");
  const body = element("tbody");
  const footer = element("p", { class: "remark", role: "status" });
  const draw = () => {
    const found = query ? order.filter((row) => matches(row, columns, query)) : order;
    const line = (/** @type {Value[]} */ row) =>
      row.map((value, at) => element("td", { class: columns[at][1] }, cell(columns[at][1], value)));
    body.replaceChildren(...found.slice(0, limit).map((row) => element("tr", {}, ...line(row))));
    footer.replaceChildren(
      found.length > limit || query
        ? `${count(Math.min(limit, found.length))} of ${count(found.length)} rows. `
        : "",
      omitted ? `${count(omitted)} further rows are not in this page; --json has them all. ` : "",
      found.length > limit ? more : "",
    );
  };
  const more = button(
    "Show more",
    () => {
      limit += NEXT_PAGE;
      draw();
      more.focus({ preventScroll: true });
    },
    { class: "link" },
  );
  const sortBy = (/** @type {number} */ at) => {
    const now = heads[at].getAttribute("aria-sort");
    const rising = now ? now === "descending" : isText[at] || columns[at][1] === "id";
    for (const head of heads) head.removeAttribute("aria-sort");
    heads[at].setAttribute("aria-sort", rising ? "ascending" : "descending");
    order = [...rows].sort((a, b) => compare(a[at], b[at]) * (rising ? 1 : -1));
    draw();
  };
  const heads = columns.map(([name, kind], at) =>
    element(
      "th",
      { class: kind, scope: "col" },
      button(name, () => sortBy(at)),
    ),
  );
  const search = element("input", {
    type: "search",
    placeholder: "Search",
    "aria-label": `Search ${title}`,
  });
  search.addEventListener("input", () => {
    query = search.value.trim().toLowerCase();
    draw();
  });
  draw();
  const table = element(
    "table",
    { "aria-label": title },
    element("thead", {}, element("tr", {}, ...heads)),
    body,
  );
  const parts = [
    element("h3", {}, title),
    search,
    element("div", { class: "scroll" }, table),
    footer,
  ];
  return element("div", { class: "table" }, ...parts);
}

/**
 * Text matches anywhere, and a rank only whole.
 * @param {Value[]} row
 * @param {Table["columns"]} columns
 * @param {string} query
 */
function matches(row, columns, query) {
  return row.some((value, at) =>
    typeof value === "string"
      ? value.toLowerCase().includes(query)
      : columns[at][1] === "id" && String(value) === query,
  );
}

/**
 * @param {Value} a
 * @param {Value} b
 */
function compare(a, b) {
  if (typeof a === "string" || typeof b === "string")
    return NATURAL.compare(String(a ?? ""), String(b ?? ""));
  return (a ?? 0) - (b ?? 0);
}
