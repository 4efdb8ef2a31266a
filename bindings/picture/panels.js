/* The words beside the graph: the totals, the reasons, the copies, and the facts of one box. */
"use strict";

/* A list shows this many names or rows, and counts the rest. */
const MOST_LISTED = 6;

/**
 * @param {[string, string][]} facts of which those with no value are left out
 * @param {string} name
 */
function drawFacts(facts, name) {
  const rows = facts.filter(([, value]) => value);
  return html(
    "dl",
    { class: name },
    rows.map(([term, value]) => html("div", {}, html("dt", {}, term), html("dd", {}, value))),
  );
}

/** @param {RunReport} report */
function drawTotals({ totals, copies }) {
  /** @type {[string, string][]} */
  const facts = [
    ["one run", secondsLabel(totals.seconds)],
    ["copies", copies.length ? `${copies.length} · ${bytesLabel(totals.copied_bytes)}` : "none"],
    ["launches", String(totals.launches)],
    ["waits", String(totals.waits)],
    ["warm-up", totals.warm_up_seconds ? secondsLabel(totals.warm_up_seconds) : ""],
  ];
  return drawFacts(facts, "totals");
}

/** @param {string} device */
function drawChip(device) {
  return html("span", { class: `chip ${deviceClass(device)}` }, deviceLabel(device));
}

/**
 * Lists the reasons for the ops in a group, each with the ops that have it, the slowest first.
 * @param {Box} group
 */
function drawReasons(group) {
  const nodes = group.children.flatMap(leavesOf).flatMap((leaf) => leaf.node ?? []);
  nodes.sort((a, b) => a.id - b.id);
  const reasons = [...groupBy(nodes, (node) => node.device + node.reason).values()];
  /** @type {(own: ReportNode[]) => number} */
  const secondsOf = (own) => sum(own.map((node) => node.seconds));
  reasons.sort((a, b) => secondsOf(b) - secondsOf(a));
  const rows = reasons.slice(0, 4 * MOST_LISTED).map((own) => {
    const names = own.map((node) => node.name).join(", ");
    const isShort = own.length === 1 || (own.length <= MOST_LISTED && names.length < 60);
    return html(
      "li",
      {},
      drawChip(own[0].device),
      html(
        "span",
        {},
        html("b", {}, isShort ? names : `${own.length} nodes`),
        `: ${own[0].reason}`,
      ),
    );
  });
  const rest = reasons.length - rows.length;
  return [
    html("h3", {}, "Why they are there", html("small", {}, "choose a box or a bar for more")),
    html("ul", { class: "reasons", tabindex: 0 }, rows),
    rest > 0 && html("p", { class: "faint" }, `and ${countLabel(rest, "more reason")}`),
  ];
}

/** @param {Box} box an op or a copy */
function drawDetails({ node, copy }) {
  const seconds = (node ?? copy)?.seconds;
  /** @type {[string, string][]} */
  const facts = [];
  if (node) {
    facts.push(["op", node.op], ["asked for", node.requested || "nothing"]);
    facts.push(["placed on", node.device], ["why", node.reason], ["kernel", node.kernel]);
  }
  if (copy) facts.push(["from", copy.from], ["to", copy.to], ["size", bytesLabel(copy.bytes)]);
  facts.push(["time", seconds ? secondsLabel(seconds) : ""]);
  facts.push(["source", node?.location.split("/").at(-1) ?? ""]);
  return [
    html(
      "h3",
      {},
      html("span", {}, node?.name ?? `A copy of ${copy?.tensor}`),
      html("button", { type: "button", class: "close" }, "All reasons"),
    ),
    drawFacts(facts, "facts"),
  ];
}

/**
 * Lists the copies, or the longest of many.
 * @param {ReportCopy[]} copies
 */
function drawCopies(copies) {
  const longest = new Set([...copies].sort((a, b) => b.seconds - a.seconds).slice(0, MOST_LISTED));
  const rows = copies
    .filter((copy) => longest.has(copy))
    .map((copy) => {
      const route = `${deviceLabel(copy.from)} → ${deviceLabel(copy.to)}`;
      const cells = [copy.tensor, route, bytesLabel(copy.bytes), secondsLabel(copy.seconds)];
      return html(
        "tr",
        {},
        cells.map((cell) => html("td", {}, cell)),
      );
    });
  const note = `the longest ${rows.length} of ${copies.length}`;
  return html(
    "section",
    { class: "copies" },
    html("h3", {}, "Copies", rows.length < copies.length && html("small", {}, note)),
    html("table", {}, rows),
  );
}

/** @param {string[]} advice */
function drawAdvice(advice) {
  return html(
    "section",
    { class: "advice" },
    html("h3", {}, "Costly patterns"),
    advice.map((sentence) => html("p", {}, sentence)),
  );
}
