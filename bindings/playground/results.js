/* Shows what the commands give: the picture, perhaps beside one that was kept, and the log. */
"use strict";

/* Reading and drawing a longer page, of about 30,000 nodes, would hold up the editor. */
const LONGEST_PAGE = 20_000_000;
const LONGEST_TEXT = 300_000;

/**
 * The scene that `runnel place --html` has put in its page. A flag such as --help gives none.
 * @param {string} page
 * @returns {Scene | undefined}
 */
function sceneIn(page) {
  if (!page.startsWith("<!doctype")) return undefined;
  const start = page.indexOf(">", page.indexOf('<script id="scene"')) + 1;
  return JSON.parse(page.slice(start, page.indexOf("</", start)));
}

/**
 * @param {HTMLElement} element
 * @param {string} log of which each entry starts with "runnel" and its level
 */
function showLog(element, log) {
  const entries = log.split(/^(?=runnel \w+: )/m).map((entry) => {
    const level = /^runnel (error|warning): /.exec(entry)?.[1] ?? "info";
    return html("span", { class: level }, entry);
  });
  element.replaceChildren(...entries);
}

class Picture {
  /** @type {Placement[]} the latest command's, of which --versus gives two */
  placements = [];
  /** @type {Placement | undefined} */
  kept;
  /** @type {PlacementView[]} */
  views = [];

  /**
   * @param {HTMLElement} element
   * @param {(node: ReportNode | undefined) => void} onChoose
   */
  constructor(element, onChoose) {
    this.element = element;
    this.onChoose = onChoose;
    const fit = () => this.views.forEach((view) => view.fit());
    new ResizeObserver(() => requestAnimationFrame(fit)).observe(element);
  }

  /** @param {Placement[]} placements which take over the open groups and the choice */
  show(placements) {
    const earlier = this.views;
    this.placements = placements;
    const shown =
      this.kept && placements.length === 1
        ? [this.kept, { ...placements[0], label: "Now" }]
        : placements;
    this.views = makeViews(shown, this.onChoose);
    this.element.replaceChildren(...this.views.map((view) => view.element));
    this.views.forEach((view, index) => {
      if (earlier.length) view.resume(earlier[index] ?? earlier[0]);
      view.fit();
    });
    this.onChoose(this.views.at(-1)?.chosen?.node);
  }

  /** @param {string} label under which the latest placement is kept, or "" to keep none */
  keep(label) {
    this.kept = label && this.placements[0] ? { ...this.placements[0], label } : undefined;
    this.show(this.placements);
  }

  clear() {
    this.kept = undefined;
    this.show([]);
  }
}
