/* The worker that runs the program `runnel`. Each command gets a new instance, so that none inherits
 * the memory or the faults of another. */
"use strict";

/* More output than this is dropped, as a loop may print without end. */
const MOST_OUTPUT = 100_000;

/** @type {Promise<WebAssembly.Module> | undefined} */
let compiled;

class OutputStream {
  bytes = new Uint8Array(MOST_OUTPUT);
  length = 0;

  /** @param {number} byte */
  put = (byte) => {
    if (this.length < MOST_OUTPUT) this.bytes[this.length++] = byte;
  };

  text() {
    const text = new TextDecoder().decode(this.bytes.subarray(0, this.length));
    return this.length < MOST_OUTPUT ? text : `${text}\n… and more\n`;
  }
}

/** @param {string} packed gzipped, and in base64 */
async function compile(packed) {
  const letters = atob(packed);
  const bytes = new Uint8Array(letters.length).map((_, i) => letters.charCodeAt(i));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return WebAssembly.compile(await new Response(stream).arrayBuffer());
}

/**
 * @param {Command} command
 * @returns {Promise<Outcome>}
 */
async function execute({ wasm, words, source }) {
  compiled ??= compile(wasm);
  const module = await compiled;
  const [stdout, stderr] = [new OutputStream(), new OutputStream()];
  let status = 0;
  let crash = "";
  const program = await createRunnel({
    stdin: () => null,
    stdout: stdout.put,
    stderr: stderr.put,
    quit(code, reason) {
      status = code;
      if (reason instanceof Error) crash = `runnel error: the browser stopped it: ${reason}\n`;
    },
    instantiateWasm(imports, done) {
      done(new WebAssembly.Instance(module, imports));
      return {};
    },
  });
  program.FS.writeFile("model.rnl", source);
  program.callMain(words);
  const hasPage = program.FS.analyzePath("page.html").exists;
  const page = hasPage ? new TextDecoder().decode(program.FS.readFile("page.html")) : undefined;
  return { status, stdout: stdout.text(), stderr: stderr.text() + crash, page };
}

self.addEventListener("message", async (/** @type {MessageEvent<Command>} */ event) => {
  try {
    self.postMessage(await execute(event.data));
  } catch (error) {
    self.postMessage({ status: 1, stdout: "", stderr: `runnel error: cannot start: ${error}\n` });
  }
});
