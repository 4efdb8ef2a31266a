/* The editor: CodeMirror with the graph language's tokens, an error under its line, and each line's
 * devices in the gutter. */
"use strict";

CodeMirror.defineMode("rnl", () => ({
  token(stream) {
    const { kind, text } = firstToken(stream.string.slice(stream.pos));
    stream.pos += text.length;
    return kind || null;
  },
}));

class SourceEditor {
  /** @type {{clear(): void}[]} */
  errorMarks = [];
  /** @type {CodeMirror.LineHandle | undefined} */
  litLine;

  /**
   * @param {HTMLElement} parent
   * @param {(source: string) => void} onEdit
   */
  constructor(parent, onEdit) {
    this.view = CodeMirror(parent, {
      mode: "rnl",
      theme: "runnel",
      lineNumbers: true,
      lineWrapping: true,
      gutters: ["CodeMirror-linenumbers", "devices"],
      screenReaderLabel: "The model's source",
      // Tab moves on to the next control, so that the keyboard is never trapped here.
      extraKeys: { Tab: false, "Shift-Tab": false },
    });
    this.view.on("changes", (view, changes) => {
      if (changes.some((change) => change.origin !== "setValue")) onEdit(view.getValue());
    });
  }

  /** @param {string} source */
  load(source) {
    this.showError("");
    this.view.setValue(source);
    this.view.clearHistory();
  }

  /**
   * Marks the place in the source that an error names, and returns whether it names one.
   * @param {string} message
   */
  showError(message) {
    for (const mark of this.errorMarks.splice(0)) mark.clear();
    const place = /model\.rnl:(\d+):(\d+)/.exec(message);
    if (!place) return false;
    const line = Math.min(Number(place[1]), this.view.lineCount()) - 1;
    const text = this.view.getLine(line) ?? "";
    // The runtime counts characters, and JavaScript halves of them.
    const column = [...text].slice(0, Number(place[2]) - 1).join("").length;
    const start = Math.max(0, Math.min(column, text.length - 1));
    const end = start + firstToken(text.slice(start)).text.length;
    const words = message.split("\n")[0].replace(/^model\.rnl:\d+:\d+: /, "");
    this.errorMarks.push(
      this.view.markText({ line, ch: start }, { line, ch: end }, { className: "mistake" }),
      this.view.addLineWidget(line, html("div", { class: "complaint" }, words), {
        noHScroll: true,
      }),
    );
    return true;
  }

  /** @param {RunReport | undefined} report */
  showDevices(report) {
    this.view.operation(() => {
      this.view.clearGutter("devices");
      for (const [line, mark] of report ? drawLineMarks(report, "model.rnl") : []) {
        this.view.setGutterMarker(line - 1, "devices", mark);
      }
    });
  }

  /** @param {ReportNode | undefined} node whose line is lit */
  light(node) {
    if (this.litLine) this.view.removeLineClass(this.litLine, "background", "lit");
    const line = lineOf(node, "model.rnl");
    this.litLine = line ? this.view.addLineClass(line - 1, "background", "lit") : undefined;
  }
}
