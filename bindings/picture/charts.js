/* The timeline of a run and each device's memory, on one axis of time. */
"use strict";

/* Events closer than one part in this many of the run are drawn as one bar. */
const RESOLUTION = 200;
const VERBS = { kernel: "", copy: "copy ", launch: "launch ", wait: "wait for ", planning: "plan" };

/**
 * Merges neighbours that are too short to see, so that a long run still has few bars.
 * @param {ReportEvent[]} events of one track
 * @param {number} span the seconds that the axis covers
 */
function mergeEvents(events, span) {
  /** @type {ReportEvent[][]} */
  const bars = [];
  for (const event of events) {
    const bar = bars.at(-1);
    if (bar && event.start + event.seconds - bar[0].start < span / RESOLUTION) bar.push(event);
    else bars.push([event]);
  }
  return bars;
}

/**
 * @param {ReportEvent[]} events
 * @param {number} span
 */
function drawBar(events, span) {
  const first = events[0];
  const last = events[events.length - 1];
  const seconds = last.start + last.seconds - first.start;
  const name = VERBS[first.kind] + (first.kind === "wait" ? deviceLabel(first.name) : first.name);
  const more = events.length > 1 ? ` and ${events.length - 1} more` : "";
  const share = seconds / span;
  return html(
    "div",
    {
      class: `bar ${first.kind}`,
      style: `left:${(100 * first.start) / span}%;width:${100 * share}%`,
      title: `${name}${more}: ${secondsLabel(seconds)}`,
    },
    first.kind !== "launch" && share > 0.04 && (first.kind === "wait" ? "wait" : first.name),
  );
}

/** @param {number} span */
function drawAxis(span) {
  const ticks = [0, 0.5, 1].map((share) => html("span", {}, secondsLabel(share * span)));
  return [html("div"), html("div", { class: "axis" }, ticks)];
}

/**
 * Gives the timeline, and the ids of the ops and copies that each of its bars stands for.
 * @param {RunReport} report
 * @param {number} span
 */
function drawTimeline(report, span) {
  /** @type {Map<Element, number[]>} */
  const bars = new Map();
  const tracks = groupBy(report.events, (event) => `${event.kind === "copy"} ${event.device}`);
  const rows = report.devices.flatMap((device) =>
    [true, false].flatMap((isBus) => {
      const elements = mergeEvents(tracks.get(`${isBus} ${device.name}`) ?? [], span).map((bar) => {
        const element = drawBar(bar, span);
        bars.set(
          element,
          bar.flatMap((event) => event.id ?? []),
        );
        return element;
      });
      if (!elements.length) return [];
      const colour = isBus ? "copy" : deviceClass(device.name);
      return [
        html("div", {}, isBus ? "copies" : deviceLabel(device.name)),
        html("div", { class: `track ${colour}` }, elements),
      ];
    }),
  );
  const element = html(
    "section",
    { class: "timeline" },
    html(
      "h3",
      {},
      "One run",
      report.totals.waits > 0 && html("small", {}, "grey: the host launches; striped: it waits"),
    ),
    html("div", { class: "chart" }, rows, drawAxis(span)),
  );
  return { element, bars };
}

/**
 * @param {ReportMemory} memory
 * @param {number} end the seconds of the run
 * @param {number} span
 * @param {number} ceiling the bytes that the height stands for
 */
function drawMemoryCurve(memory, end, span, ceiling) {
  const [width, height] = [1000, 24];
  /** @param {number} moment */
  const across = (moment) => `H${((width * moment) / span).toFixed(1)}`;
  const steps = memory.over_time.map(
    ([moment, bytes]) => `${across(moment)}V${(height * (1 - bytes / ceiling)).toFixed(1)}`,
  );
  return svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none", "aria-hidden": "true" },
    svg("path", { d: `M0 ${height}${steps.join("")}${across(end)}V${height}z` }),
  );
}

/**
 * @param {ReportMemory} memory
 * @param {boolean} isGpu
 */
function memoryCaption(memory, isGpu) {
  const parts = memory.parts.filter((part) => part.bytes).sort((a, b) => b.bytes - a.bytes);
  const limit = isGpu ? ` of ${bytesLabel(memory.limit_bytes)}` : "";
  return html(
    "p",
    {},
    html("b", {}, `peak ${bytesLabel(memory.bytes)}${limit}`),
    isGpu &&
      !memory.fits &&
      html("b", { class: "bad" }, ` needs ${bytesLabel(memory.needed_bytes)}`),
    ` ${parts.map((part) => `${part.what} ${bytesLabel(part.bytes)}`).join(", ")}`,
  );
}

/**
 * @param {RunReport} report
 * @param {number} span
 * @param {number} ceiling
 */
function drawMemory(report, span, ceiling) {
  const { memory, seconds } = report.totals;
  const rows = memory.flatMap((own, index) => {
    if (!own.bytes && own.fits) return [];
    return [
      html("div", {}, deviceLabel(own.device)),
      html(
        "div",
        { class: `curve ${deviceClass(own.device)}` },
        drawMemoryCurve(own, seconds, span, ceiling),
        memoryCaption(own, index > 0),
      ),
    ];
  });
  return html(
    "section",
    { class: "memory" },
    html("h3", {}, "Memory over that time"),
    html("div", { class: "chart" }, rows),
  );
}
