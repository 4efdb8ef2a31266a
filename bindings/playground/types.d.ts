/* What assemble.py generates, and what passes between the page and its worker. */

/** One condition of an exercise, on the values at a path in a report. */
interface Check {
  text: string;
  of: string;
  is?: unknown;
  at_most?: number;
  at_least?: number;
  contains?: string;
  lacks?: string;
}

/** What a student edits. */
interface Work {
  source: string;
  flags: string;
}

interface Lesson {
  id: string;
  title: string;
  start: Work;
  /** The flags that the question is about, where the exercise starts from others; or "". */
  asked: string;
  /** These three are HTML, made from the course at build time. */
  question: string;
  answer: string;
  task: string;
  checks: Check[];
  solution: Work | null;
}

interface Command {
  /** As in RUNTIME; only a new worker needs it. */
  wasm: string;
  /** The command line, without the program's name. */
  words: string[];
  source: string;
}

interface Outcome {
  status: number;
  stdout: string;
  stderr: string;
}

declare const COURSE: { lessons: Lesson[]; cards: { name: string; description: string }[] };
/** The worker's script, and the program, gzipped and in base64. */
declare const RUNTIME: { script: string; wasm: string };

/** Emscripten's loader, as wasm.cmake has it built. */
declare function createRunnel(settings: {
  stdin(): null;
  stderr(byte: number): void;
  quit(status: number, reason: unknown): void;
  instantiateWasm(imports: WebAssembly.Imports, done: (made: WebAssembly.Instance) => void): object;
}): Promise<{
  callMain(words: string[]): void;
  FS: {
    writeFile(path: string, text: string): void;
    readFile(path: string): Uint8Array;
    streams: object[];
    open(path: string, mode: string): object;
    close(stream: object): void;
  };
}>;
