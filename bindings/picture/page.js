/* The page of `runnel place --html` and of a notebook: a model's source beside its placements. */
"use strict";

/* Converted models have lines of thousands of numbers, which are cut here. */
const LONGEST_LINE = 400;

/** @param {string} line */
function highlight(line) {
  const spans = [];
  for (let rest = line.slice(0, LONGEST_LINE); rest; ) {
    const { kind, text } = firstToken(rest);
    spans.push(kind ? html("span", { class: `cm-${kind}` }, text) : text);
    rest = rest.slice(text.length);
  }
  return [...spans, line.length > LONGEST_LINE && "…"];
}

/**
 * A line that made nodes is marked with their devices, and a click on it chooses the last.
 * @param {Scene} scene
 * @param {(node: ReportNode | undefined) => void} choose
 */
function drawSource({ title, source, placements }, choose) {
  const marks = placements.map(({ report }) => drawLineMarks(report, title));
  const nodes = groupBy(placements[0].report.nodes, (node) => lineOf(node, title));
  const lines = source?.trimEnd().split(/\r?\n/) ?? [];
  return lines.map((line, index) => {
    const node = nodes.get(index + 1)?.at(-1);
    return html(
      node ? "button" : "div",
      { class: "line", click: () => choose(node) },
      html("span", { class: "number" }, String(index + 1)),
      marks.map((own) => own.get(index + 1) ?? html("span", { class: "mark" })),
      html("code", {}, highlight(line)),
    );
  });
}

/** @param {Scene} scene */
function showScene(scene) {
  /** @param {ReportNode | undefined} node */
  const markLine = (node) => {
    const chosen = lines[lineOf(node, scene.title) - 1];
    for (const line of lines) line.classList.toggle("chosen", line === chosen);
    if (chosen) listing.scrollTop = chosen.offsetTop - listing.clientHeight / 2;
  };
  const views = makeViews(scene.placements, markLine);
  const lines = drawSource(scene, (node) => {
    for (const view of views) view.chooseOp(node?.name);
    markLine(node);
  });
  const listing = html("section", { class: "source", "aria-label": "Source" }, lines);
  const simulates = scene.placements.some(({ report }) => report.devices[1]?.simulated);
  const times = scene.placements[0].report.totals.modelled ? "modelled" : "measured";
  const caveat = `${simulates ? "GPUs are simulated and times" : "Times"} are ${times}`;

  document.title = `Placement of ${scene.title}`;
  document.body.append(
    html("header", {}, html("h1", {}, document.title), html("p", { class: "faint" }, caveat)),
    html(
      "main",
      {},
      lines.length > 0 && listing,
      html(
        "div",
        { class: "placements" },
        views.map((view) => view.element),
      ),
    ),
  );
  const fit = () => {
    for (const view of views) view.fit();
    // In a notebook the page is in a frame, which is made as tall as the page.
    const frame = /** @type {HTMLElement | null} */ (window.frameElement);
    if (frame) frame.style.height = `${document.body.offsetHeight + 1}px`;
  };
  fit();
  new ResizeObserver(() => requestAnimationFrame(fit)).observe(document.body);
}

showScene(JSON.parse(byId("scene").textContent ?? ""));
