/* One placement on the page, and what clicks and keys do to it. It shows one group of the graph at a
 * time, and at most one op or copy is chosen. */
"use strict";

/** @typedef {{span: number, ceiling: number}} Scales the seconds and bytes that the charts cover */

/**
 * Placements that are compared share their scales.
 * @param {Placement[]} placements
 * @returns {Scales}
 */
function scalesOf(placements) {
  const totals = placements.map((placement) => placement.report.totals);
  return {
    span: greatest(totals.map((own) => own.seconds)) || 1,
    ceiling: greatest(
      totals.flatMap((own) => own.memory.map((memory) => memory.bytes)),
      1,
    ),
  };
}

class PlacementView {
  /**
   * @param {Placement} placement
   * @param {Scales} scales
   * @param {(node: ReportNode | undefined) => void} onChoose hears what the user chooses
   */
  constructor({ label, report, advice = [] }, { span, ceiling }, onChoose) {
    this.report = report;
    this.onChoose = onChoose;
    this.tree = groupReport(report);
    this.group = this.tree.root;
    /** @type {Box | undefined} */
    this.chosen = undefined;
    /** @type {ReturnType<typeof drawGraph> | undefined} */
    this.drawing = undefined;
    this.width = 0;
    this.timeline = drawTimeline(report, span);
    this.path = html("nav", { class: "path", "aria-label": "Open groups" });
    this.canvas = html("div", {
      class: "canvas",
      pointerover: (event) => this.trace(event.target),
      pointerleave: () => this.trace(null),
      keyup: (event) => this.trace(event.target),
      focusout: () => this.trace(null),
    });
    this.about = html("section", { class: "about", "aria-live": "polite" });
    this.element = html(
      "article",
      {
        class: "placement",
        click: (event) => this.activate(event.target),
        keydown: (event) => this.press(/** @type {KeyboardEvent} */ (event)),
      },
      html(
        "div",
        { class: "panes" },
        html("header", {}, label && html("h2", {}, label), drawTotals(report)),
        html("div", { class: "charts" }, this.timeline.element, drawMemory(report, span, ceiling)),
        html(
          "div",
          { class: "lower" },
          html("section", { class: "graph" }, this.path, this.canvas),
          html(
            "div",
            { class: "panels" },
            this.about,
            advice.length > 0 && drawAdvice(advice),
            report.copies.length > 0 && drawCopies(report.copies),
          ),
        ),
      ),
    );
  }

  /** Draws the graph for the width that the element has now, if that has changed. */
  fit() {
    if (this.width === this.canvas.clientWidth) return;
    this.width = this.canvas.clientWidth;
    const focused = this.boxAt(document.activeElement);
    this.open(this.group);
    if (focused) this.focus([focused]);
  }

  /** @param {EventTarget | null} target */
  boxAt(target) {
    const element = target instanceof Element && target.closest(".box");
    return this.drawing?.boxes.get(/** @type {SVGElement} */ (element));
  }

  /** @param {Box[]} wanted of which the first that is drawn gets the keyboard's focus */
  focus(wanted) {
    const [element] =
      [...(this.drawing?.boxes ?? [])].find(([, box]) => wanted.includes(box)) ?? [];
    element?.focus({ preventScroll: true });
  }

  /** @param {Box} group */
  open(group) {
    this.group = group;
    this.drawing = drawGraph(group, this.report, this.width);
    this.canvas.replaceChildren(this.drawing.element);
    const steps = pathTo(group).map((box) => {
      const attributes = { type: "button", "aria-current": box === group && "true" };
      return html("button", { ...attributes, click: () => this.enter(box) }, box.label);
    });
    const hasGroups = group.children.some((box) => box.children.length);
    this.path.replaceChildren(...(group.parent || hasGroups ? steps : []));
    if (hasGroups) this.path.append(html("small", {}, "choose a stack to open it"));
    this.mark();
  }

  /**
   * Opens a group for the user, and keeps the keyboard's focus in the graph.
   * @param {Box} group
   */
  enter(group) {
    const left = pathTo(this.group);
    this.chosen = undefined;
    this.open(group);
    this.onChoose(undefined);
    const above = left.filter((box) => box.parent === group);
    this.focus(above.length ? above : group.children);
  }

  /** @param {Box | undefined} leaf */
  choose(leaf) {
    this.chosen = leaf;
    if (leaf?.parent && leaf.parent !== this.group) this.open(leaf.parent);
    else this.mark();
  }

  /** @param {string | undefined} name of an op, which this placement may lack */
  chooseOp(name) {
    this.choose(this.tree.leaves.find((leaf) => leaf.node && leaf.node.name === name));
  }

  /** Shows what is chosen in the graph, in the timeline and in words. */
  mark() {
    const { chosen, group } = this;
    for (const [element, box] of this.drawing?.boxes ?? []) {
      element.classList.toggle("chosen", box === chosen);
    }
    for (const { element, ends } of this.drawing?.edges ?? []) {
      element.classList.toggle("chosen", !!chosen && ends.includes(chosen));
    }
    const inside = new Set(leavesOf(group));
    for (const [element, ids] of this.timeline.bars) {
      const leaves = ids.map((id) => this.tree.leaves[id]);
      element.classList.toggle("chosen", !!chosen && leaves.includes(chosen));
      element.classList.toggle("outside", !!group.parent && !leaves.some((l) => inside.has(l)));
    }
    this.about.replaceChildren();
    furnish(this.about, {}, chosen ? drawDetails(chosen) : drawReasons(group));
    this.about.classList.toggle("details", !!chosen);
  }

  /** @param {EventTarget | null} target whose edges stand out, as several may share a gutter */
  trace(target) {
    const box = this.boxAt(target);
    for (const { element: path, ends } of this.drawing?.edges ?? []) {
      path.classList.toggle("faded", !!box && !ends.includes(box));
    }
  }

  /** @param {EventTarget | null} target */
  activate(target) {
    const element = target instanceof Element && target.closest(".box, .bar, .close");
    if (!element) return;
    const ids = this.timeline.bars.get(element) ?? [];
    const box = this.boxAt(element) ?? this.tree.leaves[ids[0]];
    if (box?.children.length) {
      this.enter(box);
      return;
    }
    this.choose(box);
    this.onChoose(box?.node);
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const isOnBox = event.target instanceof SVGElement;
    if (isOnBox && (event.key === "Enter" || event.key === " ")) {
      event.preventDefault();
      this.activate(event.target);
    } else if (event.key === "Escape" && this.chosen) {
      this.choose(undefined);
      this.onChoose(undefined);
    } else if (event.key === "Escape" && this.group.parent) {
      this.enter(this.group.parent);
    }
  }

  /** @param {PlacementView} earlier whose open group and choice this takes over, if it has them */
  resume(earlier) {
    for (const { key } of pathTo(earlier.group)) {
      this.group = this.group.children.find((box) => box.key === key) ?? this.group;
    }
    this.chosen = this.group.children.find((box) => box.key === earlier.chosen?.key);
  }
}

/**
 * A view of each placement. The op that is chosen in one is chosen in all.
 * @param {Placement[]} placements
 * @param {(node: ReportNode | undefined) => void} onChoose
 */
function makeViews(placements, onChoose) {
  const scales = scalesOf(placements);
  /** @type {PlacementView[]} */
  const views = placements.map(
    (placement, index) =>
      new PlacementView(placement, scales, (node) => {
        for (const view of views) if (view !== views[index]) view.chooseOp(node?.name);
        onChoose(node);
      }),
  );
  return views;
}

/**
 * The line of a model's own source that made a node, from 1; or 0.
 * @param {ReportNode | undefined} node
 * @param {string} file
 */
function lineOf(node, file) {
  const found = /^(.*):(\d+):\d+$/s.exec(node?.location ?? "");
  return found && (found[1] === file || found[1] === "<source>") ? Number(found[2]) : 0;
}

/**
 * For each line of a model's own source, the classes of the devices that its nodes are on.
 * @param {RunReport} report
 * @param {string} file
 */
function drawLineMarks(report, file) {
  const lines = [...groupBy(report.nodes, (node) => lineOf(node, file))].filter(([line]) => line);
  return new Map(
    lines.map(([line, nodes]) => {
      const devices = [...new Set(nodes.map((node) => node.device))];
      const stripes = devices.map((device) => html("i", { class: deviceClass(device) }));
      const title = devices.map(deviceLabel).join(", ");
      return [line, html("span", { class: "mark", title }, stripes)];
    }),
  );
}
