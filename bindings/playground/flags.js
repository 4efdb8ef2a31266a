/* The controls for the machine: its cards, its libraries and the options. They keep no state, but
 * read and rewrite the command's flags, which a student may also type. */
"use strict";

const MOST_CARDS = 4;
const LIBRARIES = ["cuBLAS", "cuDNN", "cuRAND", "NVRTC", "CUDA"];
/* Each switch is in its usual state unless its flag has the other value. */
const SWITCHES = [
  { label: "soft placement", flag: "soft-placement", usual: true, other: "false" },
  { label: "place by cost", flag: "placement", usual: false, other: "cost" },
  { label: "optimise", flag: "optimize", usual: true, other: "false" },
  { label: "replay", flag: "gpu-replay", usual: true, other: "false" },
  { label: "TF32", flag: "tf32", usual: false, other: "true" },
  { label: "data on the GPU", flag: "resident", usual: false, other: "true" },
];

/** @param {string} flags to split as a shell would, at the spaces outside quotes */
function splitWords(flags) {
  const words = flags.match(/(?:"[^"]*"|'[^']*'|\S)+/g) ?? [];
  return words.map((word) => word.replace(/"([^"]*)"|'([^']*)'/g, "$1$2"));
}

/** @param {string} name of a flag, for which this matches each use, and captures its value */
function flagPattern(name) {
  return new RegExp(`(?:^|\\s+)--${name}(?:(?:=|\\s+(?=[^-\\s]))(\\S*))?(?=\\s|$)`, "g");
}

/**
 * The last value of a flag, with one spelling for true and one for false; or "".
 * @param {string} flags
 * @param {string} name
 */
function readFlag(flags, name) {
  const use = [...flags.matchAll(flagPattern(name))].at(-1);
  const value = use ? (splitWords(use[1] ?? "true")[0] ?? "") : "";
  return value
    .toLowerCase()
    .replace(/^(yes|on)$/, "true")
    .replace(/^(no|off)$/, "false");
}

/**
 * Gives the flags with one of them replaced, or for "" removed.
 * @param {string} flags
 * @param {string} name
 * @param {string} value
 */
function writeFlag(flags, name, value) {
  const word =
    { "": "", true: `--${name}`, false: `--${name}=false` }[value] ?? `--${name} ${value}`;
  return `${flags.replace(flagPattern(name), "")} ${word}`.trim();
}

/** @param {string} flags in which a count of GPUs stands for so many T4s */
function cardsIn(flags) {
  const value = readFlag(flags, "sim-gpus");
  if (/^\d{1,2}$/.test(value)) return Array.from({ length: Number(value) }, () => "t4");
  return value.split(",").filter((name) => name && name !== "none");
}

/**
 * @param {string} label
 * @param {boolean} checked
 * @param {() => void} change
 */
function drawCheckbox(label, checked, change) {
  return html(
    "label",
    {},
    html("input", { type: "checkbox", name: label, checked, change }),
    label,
  );
}

/**
 * A menu for each GPU, and one more with which to add a GPU.
 * @param {string} flags
 * @param {(name: string, value: string) => void} set
 */
function drawCards(flags, set) {
  const cards = cardsIn(flags);
  return [...cards, ""].slice(0, Math.max(cards.length, MOST_CARDS)).map((card, index) => {
    const menu = html(
      "select",
      {
        name: `GPU:${index}`,
        "aria-label": `GPU:${index}`,
        class: card && deviceClass(`GPU:${index}`),
      },
      html("option", { value: "" }, card ? "remove" : "add a GPU"),
      COURSE.cards.map(({ name, description }) =>
        html("option", { value: name, selected: name === card, title: description }, name),
      ),
    );
    menu.addEventListener("change", () => {
      cards[index] = menu.value;
      set("sim-gpus", cards.filter(Boolean).join(","));
    });
    return menu;
  });
}

/**
 * @param {string} flags
 * @param {(name: string, value: string) => void} set
 */
function drawLibraries(flags, set) {
  const disabled = readFlag(flags, "disable")
    .split(",")
    .filter((name) => name && name !== "none");
  return LIBRARIES.map((label) => {
    const name = label.toLowerCase();
    const others = disabled.filter((other) => other !== name);
    const isOn = others.length === disabled.length;
    return drawCheckbox(label, isOn, () =>
      set("disable", (isOn ? [...others, name] : others).join()),
    );
  });
}

/**
 * @param {string} flags
 * @param {(name: string, value: string) => void} set
 */
function drawSwitches(flags, set) {
  return SWITCHES.map(({ label, flag, usual, other }) => {
    const value = readFlag(flags, flag).replace(/^1$/, "true").replace(/^0$/, "false");
    const isUsual = value !== other;
    return drawCheckbox(label, isUsual === usual, () => set(flag, isUsual ? other : ""));
  });
}

/**
 * Draws the controls for some flags, and keeps the keyboard's focus on the one that had it.
 * @param {string} flags
 * @param {(flags: string) => void} onChange
 */
function showControls(flags, onChange) {
  const focused = document.activeElement?.getAttribute("name");
  /** @type {(name: string, value: string) => void} */
  const set = (name, value) => onChange(writeFlag(flags, name, value));
  byId("cards").replaceChildren(...drawCards(flags, set));
  byId("libraries").replaceChildren(...drawLibraries(flags, set));
  byId("switches").replaceChildren(...drawSwitches(flags, set));
  if (focused) document.getElementsByName(focused)[0]?.focus();
}
