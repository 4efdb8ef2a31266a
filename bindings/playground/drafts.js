/* Keeps a student's work: for each lesson in the browser's storage, and for the open one in the
 * page's address, which is therefore a link to it. Work that is replaced is kept as a draft. */
"use strict";

const MOST_DRAFTS = 20;
/* Browsers refuse to change the address more often, or to open a much longer one. */
const ADDRESS_INTERVAL_MS = 350;
const LONGEST_ADDRESS = 1_000_000;

/** @typedef {{work: Work, drafts: Work[], isSolved: boolean}} Progress */

/** @type {Map<Lesson, Progress>} what could not be stored, as storage may be full or forbidden */
const unstored = new Map();

/** @type {(a: Work, b: Work | null) => boolean} */
const isSameWork = (a, b) => a.source === b?.source && a.flags === b.flags;

/**
 * @param {Lesson} lesson
 * @returns {Progress}
 */
function progressOf(lesson) {
  const fresh = { work: lesson.start, drafts: [], isSolved: false };
  try {
    const stored = localStorage.getItem(`runnel playground ${lesson.id}`);
    return unstored.get(lesson) ?? { ...fresh, ...JSON.parse(stored ?? "{}") };
  } catch {
    return unstored.get(lesson) ?? fresh;
  }
}

/**
 * @param {Lesson} lesson
 * @param {Partial<Progress>} change
 */
function saveProgress(lesson, change) {
  const progress = { ...progressOf(lesson), ...change };
  try {
    localStorage.setItem(`runnel playground ${lesson.id}`, JSON.stringify(progress));
    unstored.delete(lesson);
  } catch {
    unstored.set(lesson, progress);
  }
}

/**
 * Takes other work for a lesson. What was there becomes the first draft, unless it is the lesson's.
 * @param {Lesson} lesson
 * @param {Work} next
 */
function replaceWork(lesson, next) {
  const { work, drafts } = progressOf(lesson);
  const given = [lesson.start, lesson.solution, { ...lesson.start, flags: lesson.asked }];
  const isOwn = !given.some((other) => isSameWork(work, other));
  const kept = [...(isOwn ? [work] : []), ...drafts.filter((draft) => !isSameWork(draft, work))];
  const others = kept.filter((draft) => !isSameWork(draft, next));
  saveProgress(lesson, { work: next, drafts: others.slice(0, MOST_DRAFTS) });
}

/** @param {Lesson} lesson whose first draft comes back. The present work goes last, so all come round. */
function restoreDraft(lesson) {
  const { drafts } = progressOf(lesson);
  replaceWork(lesson, drafts[0]);
  const after = progressOf(lesson).drafts;
  if (after.length === drafts.length)
    saveProgress(lesson, { drafts: [...after.slice(1), after[0]] });
}

/** @param {Lesson} lesson */
function linkTo(lesson) {
  const address = new URL(location.href);
  address.hash = String(new URLSearchParams({ lesson: lesson.id, ...progressOf(lesson).work }));
  return address.href;
}

let addressTimer = 0;
let addressWritten = -Infinity;

/** @param {Lesson} lesson */
function updateAddress(lesson) {
  clearTimeout(addressTimer);
  const wait = addressWritten + ADDRESS_INTERVAL_MS - performance.now();
  if (wait > 0) {
    addressTimer = setTimeout(() => updateAddress(lesson), wait);
    return;
  }
  const link = linkTo(lesson);
  history.replaceState(null, "", link.length <= LONGEST_ADDRESS ? link : `#lesson=${lesson.id}`);
  addressWritten = performance.now();
}

/** Gives the lesson that the address names, and takes the work that it holds. */
function followAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const source = fields.get("source");
  const named = COURSE.lessons.find((lesson) => lesson.id === fields.get("lesson"));
  const lesson = named ?? COURSE.lessons[source === null ? 0 : COURSE.lessons.length - 1];
  if (source !== null)
    replaceWork(lesson, { source, flags: fields.get("flags") ?? lesson.start.flags });
  return lesson;
}
