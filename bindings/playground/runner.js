/* Runs commands in a worker, which can be ended at any moment without harm to the page. A page that
 * comes from a file may fetch nothing, so the worker is made from a string. */
"use strict";

const WORKER_URL = URL.createObjectURL(new Blob([RUNTIME.script], { type: "text/javascript" }));

class Runner {
  /** @type {Worker | undefined} */
  worker;
  /** @type {((outcome: Outcome) => void) | undefined} ends the command in progress */
  finish;

  /**
   * Runs `runnel WORDS`, with the source as the file model.rnl. It stops any earlier command.
   * @param {string[]} words
   * @param {string} source
   * @returns {Promise<Outcome>}
   */
  run(words, source) {
    this.stop("another command began");
    const wasm = this.worker ? "" : RUNTIME.wasm;
    if (!this.worker) {
      this.worker = new Worker(WORKER_URL);
      this.worker.onmessage = (event) => this.finish?.(event.data);
      this.worker.onerror = (event) => this.stop(`the worker failed: ${event.message}`);
    }
    this.worker.postMessage({ wasm, words, source });
    return new Promise((resolve) => {
      this.finish = (outcome) => {
        this.finish = undefined;
        resolve(outcome);
      };
    });
  }

  /** @param {string} reason */
  stop(reason) {
    if (!this.finish) return;
    this.worker?.terminate();
    this.worker = undefined;
    this.finish({ status: 1, stdout: "", stderr: `runnel error: stopped, as ${reason}\n` });
  }
}
