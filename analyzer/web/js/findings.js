// Ties each finding on the first screen to its evidence further down.

/** @import { Run } from "./types.js" */
/** @import { Heatmaps } from "./heatmaps.js" */
import { button, element } from "./dom.js";

/**
 * @param {Run} run
 * @param {Heatmaps | null} heatmaps
 * @param {((index: number) => void) | null} showCloseUp
 */
export function linkFindings(run, heatmaps, showCloseUp) {
  const banner = document.getElementById("evidence");
  if (!heatmaps || !banner) return;
  heatmaps.onReset = () => banner.replaceChildren();
  for (const [index, card] of document.querySelectorAll(".finding").entries()) {
    const finding = run.findings[index];
    const show = () => {
      heatmaps.show(finding);
      const copies = [...card.querySelectorAll(".summary, .facts")].map((it) => it.cloneNode(true));
      const actions = element("div", { class: "controls" });
      if (finding.closeUp !== null && showCloseUp) {
        showCloseUp(finding.closeUp);
        actions.append(element("a", { href: "#close-up" }, "See one such call up close"));
      }
      actions.append(button("Show the whole run", () => heatmaps.reset(), { class: "link" }));
      banner.replaceChildren(...copies, actions);
      banner.focus({ preventScroll: true });
      banner.closest("section")?.scrollIntoView();
    };
    card.classList.add("linked");
    // The button's own click bubbles up to the card.
    card
      .querySelector("header")
      ?.append(element("button", { type: "button", class: "link" }, "Show evidence"));
    // Selecting a sentence to paste into a mail is not a click.
    card.addEventListener("click", (event) => {
      if (event.target instanceof HTMLButtonElement || getSelection()?.isCollapsed !== false)
        show();
    });
  }
}
