/* Draws one level of the tree of boxes as SVG, in a layered layout. Data flows down. Each device has
 * a vertical band, and the band for copies lies between the CPU's and the GPUs'. */
"use strict";

const BOX = { widest: 128, narrowest: 92, height: 34 };
const GRID = { row: 47, header: 40, margin: 12 };
const COPY_BAND = "copies";
/* Boxes outside the open group are shown only if it has this few neighbours. */
const MOST_NEIGHBOURS = 8;
/* The drawing shrinks to this scale to fit its pane, and after that scrolls. */
const LEAST_SCALE = 0.78;

/**
 * @typedef {object} Cell
 * @property {Box} box
 * @property {boolean} isOutside it is a neighbour of the open group
 * @property {string} band
 * @property {Set<Cell>} inputs
 * @property {Set<Cell>} readers
 * @property {number} layer
 * @property {number} x
 * @property {number} y
 * @property {number} width
 */

/**
 * A cell for each box in a group, and for its neighbours outside, in the order of the run.
 * @param {Box} group
 */
function makeCells(group) {
  const around = new Set(pathTo(group));
  /** @type {Map<Box, Cell>} */
  const cells = new Map();
  /** @param {Box} leaf for which this gives the largest box that holds it but not the group */
  const cellOf = (leaf) => {
    let box = leaf;
    while (box.parent && !around.has(box.parent)) box = box.parent;
    const cell = cells.get(box) ?? {
      box,
      isOutside: box.parent !== group,
      band: box.copy ? COPY_BAND : mainDeviceOf(box),
      inputs: new Set(),
      readers: new Set(),
      layer: 0,
      x: 0,
      y: 0,
      width: 0,
    };
    cells.set(box, cell);
    return cell;
  };
  /** @type {(from: Cell, to: Cell) => void} */
  const link = (from, to) => {
    if (from === to) return;
    from.readers.add(to);
    to.inputs.add(from);
  };
  for (const leaf of group.children.flatMap(leavesOf)) {
    const cell = cellOf(leaf);
    for (const input of leaf.inputs) link(cellOf(input), cell);
    for (const reader of leaf.readers) link(cell, cellOf(reader));
  }
  const all = [...cells.values()].sort((a, b) => a.box.rank - b.box.rank);
  const neighbours = all.filter((cell) => cell.isOutside);
  if (neighbours.length <= MOST_NEIGHBOURS) return all;
  for (const neighbour of neighbours) {
    for (const input of neighbour.inputs) input.readers.delete(neighbour);
    for (const reader of neighbour.readers) reader.inputs.delete(neighbour);
  }
  return all.filter((cell) => !cell.isOutside);
}

/**
 * Puts each cell below its inputs, and then lowers weights, feeds and their copies to just above
 * their readers. Groups may read one another in a cycle, whose last edge then points up.
 * @param {Cell[]} cells
 */
function assignLayers(cells) {
  /** @type {Set<Cell>} */
  const seen = new Set();
  /** @type {Cell[]} */
  const order = [];
  /** @param {Cell} cell */
  const visit = (cell) => {
    if (seen.has(cell)) return;
    seen.add(cell);
    cell.layer = -1;
    cell.inputs.forEach(visit);
    cell.layer = greatest([...cell.inputs].map((input) => input.layer + 1));
    order.push(cell);
  };
  [...cells].reverse().forEach(visit);
  /** @type {(cell: Cell) => boolean} */
  const isSource = (cell) =>
    !cell.inputs.size || (!!cell.box.copy && [...cell.inputs].every((input) => !input.inputs.size));
  for (const cell of order.reverse().filter((c) => c.readers.size && isSource(c))) {
    cell.layer = -greatest(
      [...cell.readers].map((reader) => 1 - reader.layer),
      -Infinity,
    );
  }
}

/**
 * Gives the cells their positions, in as many columns as the width allows.
 * @param {Cell[]} cells
 * @param {string[]} names of the bands, from left to right
 * @param {number} room the width of the pane
 */
function arrange(cells, names, room) {
  const layers = [...groupBy(cells, (cell) => cell.layer)]
    .sort(([a], [b]) => a - b)
    .map(([, layer]) => groupBy(layer, (cell) => cell.band));
  const bands = names
    .map((name) => {
      const widest = greatest(layers.map((layer) => layer.get(name)?.length ?? 0));
      return { name, columns: Math.min(widest, 4), x: 0, width: 0 };
    })
    .filter((band) => band.columns);
  const spare = room / LEAST_SCALE - bands.length * GRID.margin;
  const fitting = Math.floor(spare / bands.length) - GRID.margin;
  const column = Math.max(BOX.narrowest, Math.min(fitting, BOX.widest)) + GRID.margin;
  const allowed = Math.max(bands.length, spare / column);
  while (sum(bands.map((band) => band.columns)) > allowed) {
    bands.reduce((a, b) => (b.columns > a.columns ? b : a)).columns--;
  }
  let width = 0;
  for (const band of bands) {
    band.x = width;
    band.width = band.columns * column + GRID.margin;
    width += band.width;
  }
  let height = GRID.header;
  for (const layer of layers) {
    const top = height;
    for (const band of bands) {
      // What computes comes first, so that the main path runs straight down beside its weights.
      const own = layer.get(band.name) ?? [];
      own.sort((a, b) => Number(!a.inputs.size) - Number(!b.inputs.size));
      own.forEach((cell, i) => {
        cell.x = band.x + GRID.margin + (i % band.columns) * column;
        cell.width = column - GRID.margin;
        cell.y = top + Math.floor(i / band.columns) * GRID.row;
        height = Math.max(height, cell.y + GRID.row);
      });
    }
  }
  return { bands, width, height };
}

/**
 * A long edge would pass behind the boxes in between, so it runs in the gutter beside them.
 * @param {Cell} from
 * @param {Cell} to
 */
function edgePath(from, to) {
  const [x1, y1] = [from.x + from.width / 2, from.y + BOX.height];
  const [x2, y2] = [to.x + to.width / 2, to.y - 1];
  const beside = x2 > x1 ? from.x + from.width + GRID.margin / 2 : from.x - GRID.margin / 2;
  const gutter = to.y === from.y + GRID.row ? x2 : beside;
  const corners = [
    [x1, y1],
    [x1, y1 + 6],
    [gutter, y1 + 6],
    [gutter, y2 - 7],
    [x2, y2 - 7],
    [x2, y2],
  ];
  return `M${corners.join("L")}`;
}

const ruler = /** @type {CanvasRenderingContext2D} */ (html("canvas").getContext("2d"));

/**
 * A centred line of text. A long one is cut in the middle, as both of its ends tell a name from its
 * neighbours.
 * @param {string} text
 * @param {{x: number, y: number, width: number}} place
 * @param {boolean} isName
 */
function drawLabel(text, { x, y, width }, isName = false) {
  const font = `${isName ? "600 12px" : "11px"} system-ui, sans-serif`;
  ruler.font = font;
  const isWide = () => ruler.measureText(text).width > width - 8;
  // A range gives up its end first, and a caption keeps its time whole.
  const [, start, rest = ""] = /^(.*?)( […·] .*)?$/s.exec(text) ?? [];
  const suffix = isWide() && rest.startsWith(" …") ? " …" : rest;
  const letters = [...start];
  text = letters.join("") + suffix;
  for (let half = 20; half > 0 && isWide(); half--) {
    if (2 * half >= letters.length) continue;
    text = `${letters.slice(0, half).join("")}…${letters.slice(-half).join("")}${suffix}`;
  }
  return svg("text", { x: x + width / 2, y, style: `font:${font}` }, text);
}

/** @param {Box} box for which this gives the second line */
function boxCaption(box) {
  if (box.copy) return `${bytesLabel(box.copy.bytes)} to ${deviceLabel(box.copy.to)}`;
  const nodes = leavesOf(box).flatMap((leaf) => leaf.node ?? []);
  const seconds = sum(nodes.map((node) => node.seconds));
  const what = box.node?.op ?? countLabel(nodes.length, "node");
  return seconds ? `${what} · ${secondsLabel(seconds)}` : what;
}

/**
 * A group that works on other devices too, or holds copies, has a dot in the colour of each.
 * @param {Cell} cell
 */
function drawDots(cell) {
  const busy = leavesOf(cell.box).filter((leaf) => leaf.copy || leaf.node?.seconds);
  const classes = new Set(busy.map((leaf) => (leaf.node ? deviceClass(leaf.node.device) : "copy")));
  classes.delete(deviceClass(cell.band));
  return [...classes].map((name, i) =>
    svg("circle", { class: name, cx: cell.width - 6 - 10 * i, cy: 0, r: 4 }),
  );
}

/** @param {Cell} cell */
function drawBox(cell) {
  const { box, width } = cell;
  const size = { width, height: BOX.height };
  const isGroup = box.children.length > 0;
  const caption = boxCaption(box);
  const isIdle = box.node && !box.node.seconds;
  const classes = [box.copy ? "copy" : deviceClass(cell.band), isGroup && "group"];
  classes.push(isIdle ? "idle" : false, cell.isOutside && "outside");
  return svg(
    "g",
    {
      class: `box ${classes.filter(Boolean).join(" ")}`,
      transform: `translate(${cell.x} ${cell.y})`,
      tabindex: 0,
      role: "button",
      "aria-label": `${box.copy ? "copy of " : isGroup ? "open " : ""}${box.label}, ${caption}`,
      "data-key": box.key,
    },
    svg("title", {}, box.node?.name ?? box.label),
    isGroup && svg("rect", { ...size, x: 3, y: 3, rx: 6 }),
    svg("rect", { ...size, rx: 6 }),
    drawLabel(box.label, { width, x: 0, y: 15 }, true),
    drawLabel(caption, { width, x: 0, y: 28 }),
    isGroup && drawDots(cell),
  );
}

/**
 * @param {{name: string, x: number, width: number}} band
 * @param {number} height
 * @param {RunReport} report
 */
function drawBand(band, height, report) {
  const index = report.devices.findIndex((device) => device.name === band.name);
  const gpu = index > 0 ? report.devices[index] : undefined;
  const description = gpu?.description.replace(/^simulated (GeForce )?/, "") ?? "";
  return svg(
    "g",
    { class: `band ${index < 0 ? "bus" : deviceClass(band.name)}` },
    svg("rect", { x: band.x, width: band.width, height, rx: 8 }),
    drawLabel(deviceLabel(band.name), { ...band, y: 16 }, true),
    drawLabel(description, { ...band, y: 29 }),
  );
}

/**
 * Gives the drawing of a group's boxes, and which element is whose.
 * @param {Box} group
 * @param {RunReport} report
 * @param {number} room the width of the pane
 */
function drawGraph(group, report, room) {
  const cells = makeCells(group);
  assignLayers(cells);
  const [cpu, ...gpus] = report.devices.map((device) => device.name);
  const { bands, width, height } = arrange(cells, [cpu, COPY_BAND, ...gpus], room);
  cells.sort((a, b) => a.y - b.y || a.x - b.x); // which is the order of the Tab key
  const boxes = new Map(cells.map((cell) => [drawBox(cell), cell.box]));
  const edges = cells.flatMap((to) =>
    [...to.inputs].map((from) => ({
      ends: [from.box, to.box],
      element: svg("path", {
        class: from.box.copy || to.box.copy ? "edge crossing" : "edge",
        d: edgePath(from, to),
      }),
    })),
  );
  const arrow = {
    markerUnits: "userSpaceOnUse",
    markerWidth: 8,
    markerHeight: 6,
    refX: 4,
    refY: 5,
  };
  const element = svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, width, style: `min-width:${width * LEAST_SCALE}px` },
    svg("marker", { id: "arrow", ...arrow }, svg("path", { d: "M0 0H8L4 6z" })),
    bands.map((band) => drawBand(band, height, report)),
    edges.map((edge) => edge.element),
    [...boxes.keys()],
  );
  return { element, boxes, edges };
}
