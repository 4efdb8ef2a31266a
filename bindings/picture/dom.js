/* Building elements, and the labels of numbers. Text enters a page only through these functions, as
 * text nodes and attribute values, so that a user's names are never markup. */
"use strict";

/** @typedef {Record<string, string | number | boolean | EventListener>} Attributes */
/** @typedef {Node | string | false | null | undefined} Child */

/**
 * A function becomes the listener for the event of that name. What is false is left out.
 * @template {Element} T
 * @param {T} element
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 */
function furnish(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false) element.setAttribute(name, value === true ? "" : String(value));
  }
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {...(Child | Child[])} children
 */
function html(tag, attributes = {}, ...children) {
  return furnish(document.createElement(tag), attributes, children);
}

/**
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {...(Child | Child[])} children
 */
function svg(tag, attributes = {}, ...children) {
  return furnish(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Sorts items into lists by a key, in the order of first use.
 * @template T, Key
 * @param {T[]} items
 * @param {(item: T) => Key} keyOf
 */
function groupBy(items, keyOf) {
  /** @type {Map<Key, T[]>} */
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key)?.push(item);
  }
  return groups;
}

/** @param {number[]} numbers */
function sum(numbers) {
  return numbers.reduce((total, number) => total + number, 0);
}

/** @param {number[]} numbers of which there may be too many to spread into Math.max */
function greatest(numbers, least = 0) {
  return numbers.reduce((most, number) => Math.max(most, number), least);
}

/** @param {number} seconds */
function secondsLabel(seconds) {
  const units = ["s", "ms", "us", "ns"];
  let unit = 0;
  while (seconds * 1000 ** unit < 0.9995 && unit < units.length - 1) unit++;
  return seconds ? `${Number((seconds * 1000 ** unit).toPrecision(3))} ${units[unit]}` : "0";
}

/** @param {number} bytes */
function bytesLabel(bytes) {
  const units = ["bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
  let unit = 0;
  while (bytes >= 1024 ** (unit + 1)) unit++;
  return `${Number((bytes / 1024 ** unit).toFixed(1))} ${units[unit]}`;
}

/**
 * @param {number} count
 * @param {string} noun
 */
function countLabel(count, noun, plural = `${noun}s`) {
  return `${count.toLocaleString("en")} ${count === 1 ? noun : plural}`;
}

/** @param {string} device such as "/device:GPU:0", which becomes "GPU:0" */
function deviceLabel(device) {
  return device.replace("/device:", "");
}

/** @param {string} device for which this gives the class that has its colours */
function deviceClass(device) {
  const gpu = /GPU:(\d+)/.exec(device);
  return gpu ? `gpu${Number(gpu[1]) % 4}` : "cpu";
}
