/* The tokens of the graph language, for highlighting. The first pattern that matches wins. */
"use strict";

/** @type {[string, RegExp][]} */
const TOKENS = [
  ["comment", /^#.*/],
  ["string", /^f?(?:"(?:\\.|[^"\\])*"?|'(?:\\.|[^'\\])*'?)/],
  ["number", /^(?:0x[\da-f]+|\d[\d_]*\.?\d*(?:e[-+]?\d+)?)/i],
  ["number", /^(?:true|false|none|inf|nan)\b/],
  ["keyword", /^(?:input|output|var|const|with|def|return|for|in|if|elif|else|import)\b(?!\s*=)/],
  ["type", /^(?:b?f16|f32|f64|[iu](?:8|16|32|64)|bool)\b/],
  ["builtin", /^[\p{L}_][\p{L}\d_]*(?=\()/u],
  ["", /^(?:[\p{L}_][\p{L}\d_]*|`[^`]*`?|\s+|.)/su],
];

/**
 * The token that starts the rest of a line, which is not empty.
 * @param {string} rest
 */
function firstToken(rest) {
  for (const [kind, pattern] of TOKENS) {
    const text = pattern.exec(rest)?.[0];
    if (text) return { kind, text };
  }
  return { kind: "", text: rest };
}
