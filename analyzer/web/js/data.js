// Unpacks the data that the page carries.

/** @import { Page } from "./types.js" */

/** @param {string} base64 */
async function inflate(base64) {
  const binary = atob(base64.trim());
  const packed = new Uint8Array(binary.length);
  for (let index = 0; index < binary.length; index++) packed[index] = binary.charCodeAt(index);
  // A blob would take a round trip through the browser's own process.
  const stream = new Response(packed).body?.pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

/**
 * @param {string} base64 the page's JSON
 * @param {string[]} blobs the cells of each run's heatmaps, separated by spaces
 */
export async function load(base64, blobs) {
  const cells = blobs.map((run) => Promise.all(run.split(" ").filter(Boolean).map(inflate)));
  /** @type {Page} */
  const page = JSON.parse(new TextDecoder().decode(await inflate(base64)));
  for (const [index, run] of page.runs.entries()) run.timeline.cells = await cells[index];
  return page;
}
