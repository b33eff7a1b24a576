// Unpacks the data that the page carries.

/** @import { Page } from "./types.js" */

/** @param {string} base64 */
async function inflate(base64) {
  const binary = atob(base64.trim());
  const packed = new Uint8Array(binary.length);
  for (let index = 0; index < binary.length; index++) packed[index] = binary.charCodeAt(index);
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

/**
 * @param {string} base64 the page's JSON
 * @param {string[]} blobs the cells of each run's heatmaps, separated by spaces
 */
export async function load(base64, blobs) {
  /** @type {Page} */
  const page = JSON.parse(new TextDecoder().decode(await inflate(base64)));
  for (const [index, run] of page.runs.entries()) {
    run.timeline.cells = await Promise.all(blobs[index].split(" ").filter(Boolean).map(inflate));
  }
  return page;
}
