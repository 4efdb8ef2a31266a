/* The worker that runs the program `runnel`. Each command gets a new instance, so that none inherits
 * the memory or the faults of another. */
"use strict";

/* A longer log is cut, as a loop may print without end. */
const LONGEST_LOG = 100_000;

/** @type {Promise<WebAssembly.Module> | undefined} */
let compiled;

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
  /** @type {number[]} */
  const log = [];
  let status = 0;
  let crash = "";
  const program = await createRunnel({
    stdin: () => null,
    stderr: (byte) => log.length < LONGEST_LOG && log.push(byte),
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
  // A file takes the place of stdout, which would otherwise call back for each byte.
  program.FS.close(program.FS.streams[1]);
  program.FS.open("stdout", "w");
  program.callMain(words);
  const decoder = new TextDecoder();
  const stdout = decoder.decode(program.FS.readFile("stdout"));
  return { status, stdout, stderr: decoder.decode(new Uint8Array(log)) + crash };
}

self.addEventListener("message", async (/** @type {MessageEvent<Command>} */ event) => {
  try {
    self.postMessage(await execute(event.data));
  } catch (error) {
    self.postMessage({ status: 1, stdout: "", stderr: `runnel error: cannot start: ${error}\n` });
  }
});
