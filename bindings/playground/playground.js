/* The playground's page. Each edit runs `runnel place` on the student's source and flags, and the
 * button runs `runnel run`, each in a worker of its own. */
"use strict";

/* A plan for text that has since changed gets this long to finish, as a new worker costs as much. */
const GRACE_MS = 100;
const PLANNING_LIMIT_MS = 10_000;
/* A browser has no OpenBLAS, which the log would otherwise say at each edit. */
const MODEL = ["model.rnl", "--blas=builtin"];
/* A plan is for a workstation, and not for the 2 GiB that WebAssembly has. */
const HOST_MEMORY = "--memory-limit=128G";

const planner = new Runner();
const computer = new Runner();
const menu = /** @type {HTMLSelectElement} */ (byId("lessons"));
const flagsField = /** @type {HTMLTextAreaElement} */ (byId("flags"));
const editor = new SourceEditor(byId("editor"), (source) => edit({ source }));
const picture = new Picture(byId("picture"), (node) => editor.light(node));

let lesson = COURSE.lessons[0];
/** @type {Work} a new object after each edit, by which a late answer is known to be stale */
let work = lesson.start;
let graceTimer = 0;

/** @param {Outcome} outcome */
function showPlan({ status, stdout: page, stderr }) {
  const isHuge = page.length > LONGEST_PAGE;
  const log = stderr + (isHuge ? "runnel error: this graph is too large to draw here\n" : "");
  const placements = status || isHuge ? undefined : sceneIn(page)?.placements;
  const error = /^runnel error: (.*)/ms.exec(log)?.[1] ?? "";
  const report = placements?.[0].report;
  showLog(byId("log"), log);
  byId("problem").textContent = editor.showError(error) ? "" : error.split("\n")[0];
  editor.showDevices(report);
  byId("picture").classList.toggle("stale", !placements);
  if (placements) picture.show(placements);
  const isSolved = showMarks(lesson, report);
  if (isSolved && !isSameWork(work, lesson.solution) && !progressOf(lesson).isSolved) {
    saveProgress(lesson, { isSolved });
    showMenu();
  }
}

/** Plans the present work. If a plan is in progress, that one starts the next when it ends. */
async function plan() {
  byId("results").setAttribute("aria-busy", "true");
  if (planner.finish) {
    graceTimer ||= setTimeout(() => planner.stop("the source changed"), GRACE_MS);
    return;
  }
  const planned = work;
  const words = ["place", ...MODEL, HOST_MEMORY, ...splitWords(work.flags)];
  const reason = `planning took over ${PLANNING_LIMIT_MS / 1000} s`;
  const limitTimer = setTimeout(() => planner.stop(reason), PLANNING_LIMIT_MS);
  const outcome = await planner.run([...words, "--html=-"], work.source);
  if (planned === work && !outcome.status && byId("printed").hasAttribute("open")) {
    const tables = await planner.run([...words, "--html=page.html"], work.source);
    byId("tables").textContent = tables.stdout.slice(0, LONGEST_TEXT);
  }
  clearTimeout(limitTimer);
  clearTimeout(graceTimer);
  graceTimer = 0;
  if (planned !== work) {
    plan();
    return;
  }
  showPlan(outcome);
  byId("results").setAttribute("aria-busy", "false");
}

/** Runs the graph, or stops the run that is in progress. */
async function runOrStop() {
  if (computer.finish) {
    computer.stop("you asked");
    return;
  }
  const flags = ["resident", "versus"].reduce((all, name) => writeFlag(all, name, ""), work.flags);
  const [ran, started] = [work, performance.now()];
  byId("run").textContent = "Stop";
  const words = ["run", ...MODEL, "--make-up", "--log=warning", ...splitWords(flags)];
  const { stdout, stderr } = await computer.run(words, work.source);
  byId("run").textContent = "Run";
  byId("ran").hidden = false;
  byId("ran").classList.toggle("stale", ran !== work);
  byId("took").textContent =
    `${secondsLabel((performance.now() - started) / 1000)} in this browser`;
  showLog(byId("output"), stderr);
  if (/^runnel error: .*memory/m.test(stderr)) {
    byId("output").prepend("A run in a browser has 2 GiB for all of its devices.\n");
  }
  byId("output").append(stdout.slice(0, LONGEST_TEXT));
}

/** @param {Partial<Work>} change */
function edit(change) {
  work = { ...work, ...change };
  saveProgress(lesson, { work });
  updateAddress(lesson);
  byId("ran").classList.add("stale");
  byId("share").textContent = "Copy link";
  if (change.flags !== undefined) {
    if (flagsField.value !== work.flags) flagsField.value = work.flags;
    showControls(work.flags, (flags) => edit({ flags }));
  }
  plan();
}

/** Puts the lesson's saved work in the editor and the controls. */
function loadWork() {
  const { work: saved, drafts } = progressOf(lesson);
  editor.load(saved.source);
  byId("draft").hidden = !drafts.length;
  edit(saved);
}

function showMenu() {
  const options = COURSE.lessons.map((own) => {
    const title = own.title + (progressOf(own).isSolved ? " ✓" : "");
    return html("option", { value: own.id, selected: own === lesson }, title);
  });
  menu.replaceChildren(...options);
}

function showComparing() {
  byId("compare").textContent = picture.kept ? "Stop comparing" : "Keep to compare";
}

/** @param {Lesson | undefined} next */
function openLesson(next) {
  if (!next) return;
  lesson = next;
  document.title = `${lesson.title} · runnel playground`;
  byId("title").textContent = lesson.title;
  for (const part of /** @type {const} */ (["question", "answer", "task"])) {
    // eslint-disable-next-line no-restricted-properties -- the course wrote it, and no student or link
    byId(part).innerHTML = lesson[part];
  }
  byId("reveal").removeAttribute("open");
  byId("reveal").hidden = !lesson.answer;
  byId("ask").hidden = !lesson.asked;
  byId("exercise").hidden = !lesson.checks.length;
  byId("previous").toggleAttribute("disabled", lesson === COURSE.lessons[0]);
  byId("next").toggleAttribute("disabled", lesson === COURSE.lessons.at(-1));
  showMenu();
  showMarks(lesson, undefined);
  picture.clear();
  showComparing();
  byId("ran").hidden = true;
  loadWork();
}

/** @param {Work | null} other */
function takeWork(other) {
  if (other) replaceWork(lesson, other);
  loadWork();
}

async function copyLink() {
  try {
    await navigator.clipboard.writeText(linkTo(lesson));
    byId("share").textContent = "Copied";
  } catch {
    byId("share").textContent = "Copy it from the address bar";
  }
}

const BUTTONS = {
  previous: () => openLesson(COURSE.lessons[menu.selectedIndex - 1]),
  next: () => openLesson(COURSE.lessons[menu.selectedIndex + 1]),
  run: runOrStop,
  reset: () => takeWork(lesson.start),
  solution: () => takeWork(lesson.solution),
  share: copyLink,
  ask: () => takeWork({ source: lesson.start.source, flags: lesson.asked }),
  draft() {
    restoreDraft(lesson);
    loadWork();
  },
  compare() {
    picture.keep(picture.kept ? "" : "Kept");
    showComparing();
  },
};
for (const [id, action] of Object.entries(BUTTONS)) byId(id).addEventListener("click", action);
menu.addEventListener("change", () => openLesson(COURSE.lessons[menu.selectedIndex]));
byId("printed").addEventListener("toggle", plan);
flagsField.addEventListener("input", () => edit({ flags: flagsField.value }));
window.addEventListener("hashchange", () => openLesson(followAddress()));
window.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) runOrStop();
});
openLesson(followAddress());
