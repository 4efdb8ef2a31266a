/* Groups a large graph into a tree of boxes, so that each level of it fits on a screen.
 *
 * The names give the tree: "encoder/layer.0/attention/add" is three groups deep. Where a level is
 * still too long, as when the names say nothing, neighbours in the order of the run are bundled. */
"use strict";

/* A graph of up to this many ops is shown whole. */
const MOST_UNGROUPED = 16;
/* The most ops and groups on one level, and the most bundles that a longer one is cut into. */
const MOST_ON_A_LEVEL = 14;
const MOST_BUNDLES = 8;
/* More inputs or results than this are drawn with their layers, and not at the top. */
const MOST_TERMINALS = 6;
/* PyTorch's exporter ends each name with this. */
const EXPORTED_SUFFIX = /_output_0$/;

/**
 * @param {string} key
 * @param {string} label
 * @param {Partial<Box>} rest
 * @returns {Box}
 */
function makeBox(key, label, rest = {}) {
  return { key, label, parent: null, children: [], inputs: [], readers: [], rank: -1, ...rest };
}

/**
 * @param {string} label
 * @param {Box[]} children
 */
function makeGroup(label, children) {
  return makeBox("", label, { children, rank: greatest(children.map((child) => child.rank)) });
}

/**
 * The ops and copies in a box.
 * @param {Box} box
 * @returns {Box[]}
 */
function leavesOf(box) {
  return box.children.length ? box.children.flatMap(leavesOf) : [box];
}

/**
 * The groups around a box from the root down, and then the box itself.
 * @param {Box} box
 * @returns {Box[]}
 */
function pathTo(box) {
  return box.parent ? [...pathTo(box.parent), box] : [box];
}

/**
 * A box for each op and copy, indexed by id.
 * @param {RunReport} report
 */
function makeLeaves(report) {
  /** @type {Box[]} */
  const leaves = [];
  report.nodes.forEach((node, rank) => {
    const label = node.name.replace(EXPORTED_SUFFIX, "");
    leaves[node.id] = makeBox(`op ${node.name}`, label, { node, rank });
  });
  for (const copy of report.copies) {
    const rank = (copy.input === null ? -1 : (leaves[copy.input]?.rank ?? -1)) + 0.25;
    leaves[copy.id] = makeBox(`copy ${copy.to} ${copy.tensor}`, copy.tensor, { copy, rank });
  }
  for (const leaf of leaves) {
    const ids = leaf.node?.inputs ?? [leaf.copy?.input ?? -1];
    leaf.inputs = [...new Set(ids)].map((id) => leaves[id]).filter(Boolean);
    for (const input of leaf.inputs) input.readers.push(leaf);
  }
  return leaves;
}

/**
 * Cuts a list wherever `isCut` says, and makes a group of each piece that has several boxes.
 * @param {Box[]} boxes
 * @param {(piece: Box[], next: Box) => boolean} isCut
 * @param {(piece: Box[]) => string} labelOf
 */
function bundle(boxes, isCut, labelOf = rangeLabel) {
  /** @type {Box[][]} */
  const pieces = [];
  for (const box of boxes) {
    const piece = pieces.at(-1);
    if (piece && !isCut(piece, box)) piece.push(box);
    else pieces.push([box]);
  }
  if (pieces.length === 1) return boxes;
  return pieces.map((piece) => (piece.length > 1 ? makeGroup(labelOf(piece), piece) : piece[0]));
}

/** @param {Box[]} boxes */
function rangeLabel(boxes) {
  return `${boxes[0].label.split(" … ")[0]} … ${boxes.at(-1)?.label.split(" … ").at(-1)}`;
}

/** @param {Box} box of which this gives the pass of a `for` that made it: 3 for "h.3" or "h.3_1" */
function passOf(box) {
  return /\.(\d+)(_\d+)?$/.exec(box.label)?.[1];
}

/**
 * The device that spends the most time on a box, or failing that has the most of its ops.
 * @param {Box} box
 */
function mainDeviceOf(box) {
  const nodes = leavesOf(box).flatMap((leaf) => leaf.node ?? []);
  const shares = [...groupBy(nodes, (node) => node.device)].map(([device, own]) => ({
    device,
    seconds: sum(own.map((node) => node.seconds)),
    count: own.length,
  }));
  return shares.sort((a, b) => b.seconds - a.seconds || b.count - a.count)[0].device;
}

/**
 * Cuts a long level into ranges of equal length, which end where the device changes if it seldom
 * does.
 * @param {Box[]} boxes
 */
function bundleRanges(boxes) {
  const length = Math.ceil(boxes.length / MOST_BUNDLES);
  const devices = new Map(boxes.map((box) => [box, mainDeviceOf(box)]));
  /** @type {(a: Box, b: Box) => boolean} */
  const differ = (a, b) => devices.get(a) !== devices.get(b);
  const changes = boxes.filter((box, i) => i && differ(box, boxes[i - 1])).length;
  const isSeldom = changes <= MOST_ON_A_LEVEL - MOST_BUNDLES;
  return bundle(
    boxes,
    (piece, next) => piece.length === length || (isSeldom && differ(piece[0], next)),
  );
}

/**
 * Shortens each level of a tree: by the passes of loops, by the ops between groups, then by ranges.
 * @param {Box} group
 */
function shorten(group) {
  const isLong = () => group.children.length > MOST_ON_A_LEVEL;
  if (isLong()) {
    group.children = bundle(
      group.children,
      (piece, next) => !passOf(next) || passOf(next) !== passOf(piece[0]),
      (piece) => `pass ${passOf(piece[0])}`,
    );
  }
  if (isLong() || !group.parent) {
    const groups = group.children.filter((box) => !box.node).length;
    const bundled = bundle(group.children, (piece, next) => !piece[0].node || !next.node);
    if (groups > 1 && bundled.length <= MOST_ON_A_LEVEL) group.children = bundled;
  }
  if (isLong()) group.children = bundleRanges(group.children);
  for (const child of group.children) {
    child.parent = group;
    shorten(child);
  }
}

/**
 * An op "h" is the result of the group of "h/matmul" only if it reads from there. After a loop, it
 * may only share the name.
 * @param {{leaf: Box, path: string[]}} op
 * @param {number} depth
 */
function isNamesake({ leaf, path }, depth) {
  /** @type {(box: Box) => boolean} */
  const isInside = (box) =>
    !!(box.node?.name ?? box.copy?.tensor)?.startsWith(
      `${leaf.node?.name.replace(EXPORTED_SUFFIX, "")}/`,
    );
  return depth === path.length - 1 && !leaf.inputs.some(isInside);
}

/**
 * The groups and ops one level down the names.
 * @param {{leaf: Box, path: string[]}[]} ops
 * @param {number} depth
 * @returns {Box[]}
 */
function groupByName(ops, depth) {
  const deepest = 16; // a name may have thousands of parts
  const named = groupBy(
    ops,
    (op) => (depth < deepest && !isNamesake(op, depth) && op.path[depth]) || op,
  );
  const boxes = [...named.values()].map((members) => {
    const { leaf, path } = members[0];
    if (members.length === 1) {
      leaf.label = path.slice(Math.min(depth, path.length - 1)).join("/") || leaf.label;
      return leaf;
    }
    const children = groupByName(members, depth + 1);
    return children.length > 1
      ? makeGroup(path[depth], children)
      : { ...children[0], label: `${path[depth]}/${children[0].label}` };
  });
  return boxes.sort((a, b) => a.rank - b.rank);
}

/**
 * Opens a group that is most of the model, such as "encoder", so that the layers show at once.
 * @param {Box[]} boxes
 * @param {number} total the number of ops in the model
 * @returns {Box[]}
 */
function openTrunk(boxes, total) {
  const trunk = boxes.find((box) => leavesOf(box).length > 0.6 * total && !box.node);
  if (!trunk) return boxes;
  const opened = boxes.flatMap((box) => (box === trunk ? box.children : box));
  return openTrunk(opened, total);
}

/**
 * The ops that read a box, itself or through copies.
 * @param {Box} box
 * @returns {Box[]}
 */
function opsReading(box) {
  return box.readers.flatMap((reader) => (reader.copy ? opsReading(reader) : reader));
}

/**
 * The innermost group that holds all of the boxes, or null if none has a group yet.
 * @param {Box[]} boxes
 */
function commonGroup(boxes) {
  const paths = boxes.flatMap((box) => (box.parent ? [pathTo(box.parent)] : []));
  return paths[0]?.filter((group, i) => paths.every((path) => path[i] === group)).at(-1) ?? null;
}

/**
 * Adds what was left out of the tree. A weight goes with its first reader, and a copy as deep as it
 * can while it is still between its source and its readers.
 * @param {Box} root
 * @param {Box[]} leaves
 */
function attachSourcesAndCopies(root, leaves) {
  /** @type {(box: Box, group: Box | null | undefined) => void} */
  const attach = (box, group) => {
    box.parent = group ?? root;
    box.parent.children.push(box);
  };
  /** @type {(boxes: Box[]) => Box[]} */
  const ifFew = (boxes) => (boxes.length <= MOST_TERMINALS ? boxes : []);
  const inputs = ifFew(leaves.filter((leaf) => leaf.node?.op === "input"));
  const results = ifFew(leaves.filter((leaf) => leaf.copy && !leaf.readers.length));
  for (const leaf of leaves.filter((box) => box.node && !box.parent)) {
    attach(leaf, inputs.includes(leaf) ? root : opsReading(leaf)[0]?.parent);
  }
  for (const leaf of leaves.filter((box) => box.copy)) {
    const group = commonGroup([...leaf.inputs, ...opsReading(leaf)]);
    attach(leaf, results.includes(leaf) ? root : group);
  }
}

/** @param {Box} group whose inner groups get their keys */
function nameGroups(group) {
  for (const child of group.children.filter((box) => box.children.length)) {
    child.key = `${group.key}/${child.label}`;
    nameGroups(child);
  }
}

/**
 * The tree of a report, and its ops and copies by id.
 * @param {RunReport} report
 */
function groupReport(report) {
  const leaves = makeLeaves(report);
  const ops = leaves.filter((leaf) => leaf.node && (leaf.inputs.length || !leaf.readers.length));
  const root = makeBox("group", "model");
  if (ops.length > MOST_UNGROUPED) {
    const paths = ops.map((leaf) => ({ leaf, path: leaf.label.split("/").filter(Boolean) }));
    root.children = openTrunk(groupByName(paths, 0), ops.length);
    shorten(root);
  }
  attachSourcesAndCopies(root, leaves);
  nameGroups(root);
  return { root, leaves };
}
