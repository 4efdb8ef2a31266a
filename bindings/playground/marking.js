/* Marks an exercise: each of its checks follows a path into the report, and tests what it finds. */
"use strict";

/** @type {Record<string, (value: any, wanted: any) => boolean>} */
const TESTS = {
  is: (value, wanted) => value === wanted,
  at_most: (value, wanted) => value <= wanted,
  at_least: (value, wanted) => value >= wanted,
  contains: (value, wanted) => String(value).includes(wanted),
  lacks: (value, wanted) => !String(value).includes(wanted),
};

/**
 * The values at a path such as "nodes[op=matmul].device". A key of a list is that of each item, but
 * for "length". [key=text] keeps the items that have that value, and [key~text] those that hold it.
 * @param {RunReport} report
 * @param {string} path
 */
function valuesAt(report, path) {
  /** @type {any[]} */
  let values = [report];
  for (const [, key, filter, operator, text] of path.matchAll(/(\w+)|\[(\w+)([=~])([^\]]*)\]/g)) {
    const test = operator === "=" ? TESTS.is : TESTS.contains;
    if (key === "length") values = [values.length];
    else if (key) values = values.flatMap((value) => value[key] ?? []);
    else values = values.filter((value) => test(String(value[filter]), text));
  }
  return values;
}

/**
 * A check passes if its path finds something, and all that it finds passes all of its tests.
 * @param {Check} check
 * @param {RunReport} report
 */
function passes(check, report) {
  const values = valuesAt(report, check.of);
  const tests = Object.entries(check).filter(([name]) => name in TESTS);
  return (
    values.length > 0 &&
    tests.every(([name, wanted]) => values.every((value) => TESTS[name](value, wanted)))
  );
}

/**
 * Lists a lesson's checks, and returns whether it is solved.
 * @param {Lesson} lesson
 * @param {RunReport | undefined} report
 */
function showMarks({ checks }, report) {
  const marks = checks.map((check) => !!report && passes(check, report));
  const items = checks.map((check, i) => {
    const sign = { class: "sign", role: "img", "aria-label": marks[i] ? "met:" : "not met:" };
    return html(
      "li",
      { class: marks[i] && "met" },
      html("span", sign, marks[i] ? "✓" : "○"),
      check.text,
    );
  });
  const isSolved = checks.length > 0 && marks.every(Boolean);
  byId("checks").replaceChildren(...items);
  byId("verdict").textContent = isSolved ? "Solved" : "";
  byId("exercise").classList.toggle("solved", isSolved);
  return isSolved;
}
