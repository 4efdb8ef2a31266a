/* The data that the picture draws. A RunReport is the JSON of rn_report_json. */

interface ReportNode {
  id: number;
  name: string;
  op: string;
  requested: string;
  device: string;
  kernel: string;
  reason: string;
  inputs: number[];
  seconds: number;
  /** "model.rnl:3:9", or "". */
  location: string;
}

interface ReportCopy {
  id: number;
  tensor: string;
  from: string;
  to: string;
  bytes: number;
  input: number | null;
  seconds: number;
}

interface ReportEvent {
  kind: "kernel" | "copy" | "launch" | "wait" | "planning";
  name: string;
  device: string;
  id: number | null;
  start: number;
  seconds: number;
}

interface ReportMemory {
  device: string;
  /** The peak. */
  bytes: number;
  limit_bytes: number;
  needed_bytes: number;
  fits: boolean;
  parts: { what: string; bytes: number }[];
  /** Each is a moment, and the bytes in use from then on. */
  over_time: [number, number][];
}

interface RunReport {
  nodes: ReportNode[];
  copies: ReportCopy[];
  events: ReportEvent[];
  devices: { name: string; description: string; simulated: boolean }[];
  totals: {
    seconds: number;
    warm_up_seconds: number;
    modelled: boolean;
    launches: number;
    waits: number;
    copied_bytes: number;
    memory: ReportMemory[];
  };
}

interface Placement {
  label: string;
  report: RunReport;
  /** The costly patterns, as sentences. */
  advice?: string[];
}

interface Scene {
  /** The model's path, with which the locations of its nodes start. */
  title: string;
  source?: string | null;
  placements: Placement[];
}

/** An op, a copy or a group of them, as a vertex of the tree that grouping.js builds. */
interface Box {
  /** Finds the box again after an edit. */
  key: string;
  label: string;
  parent: Box | null;
  /** Only a group has any. */
  children: Box[];
  node?: ReportNode;
  copy?: ReportCopy;
  /** The ops and copies that an op or a copy reads, and those that read it. */
  inputs: Box[];
  readers: Box[];
  /** Its place in the order of the run. */
  rank: number;
}
