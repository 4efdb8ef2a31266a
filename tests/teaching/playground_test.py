"""The playground, used in headless Chromium: playground_test.py SITE_FOLDER [UNITTEST_OPTION...].

With RUNNEL_SCREENSHOTS=FOLDER, it saves a picture of each lesson there, wide and narrow.
"""

from __future__ import annotations

import json
import os
import statistics
import sys
import unittest
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from browser import BrowserTest

SITE = Path(sys.argv[1]).resolve()
PAGE = (SITE / "index.html").as_uri()
MARKUP = "<img src=x onerror='window.broken=1'></script></pre>{{scene}}"
ENDLESS = """def test(v) { return v > 0 }
def step(v) { return v + 0 }
y = while_loop(test, step, [1.0])
"""


class PlaygroundTest(BrowserTest):
    def setUp(self) -> None:
        self.open()
        self.addCleanup(self.browser.evaluate, "localStorage.clear()")

    def open(self, **fields: str) -> None:
        self.browser.open(f"{PAGE}#{urlencode(fields)}")
        self.settle()

    def settle(self) -> None:
        self.browser.wait_for("byId('results').ariaBusy === 'false'")

    def click(self, selector: str) -> None:
        self.browser.click(selector)
        self.settle()

    def fill(self, selector: str, text: str) -> None:
        """Types over all that a field holds, and does not wait for the answer."""
        self.browser.click(selector)
        self.browser.press("a", control=True)
        self.browser.type(text)

    def write(self, source: str) -> None:
        self.fill(".CodeMirror", source)
        self.browser.wait_for(f"work.source === {json.dumps(source)}")
        self.settle()

    def source(self) -> str:
        return str(self.browser.evaluate("editor.view.getValue()"))

    def flags(self) -> str:
        return str(self.browser.evaluate("byId('flags').value"))

    def run_graph(self) -> str:
        self.browser.click("#run")
        self.browser.wait_for("!byId('ran').hidden && byId('run').innerText === 'Run'")
        return self.browser.text("#output")

    def runnel(self, source: str, *words: str) -> Any:
        command = f"computer.run({json.dumps(words)}, {json.dumps(source)})"
        return self.browser.evaluate(command)

    def lesson_ids(self) -> Any:
        return self.browser.evaluate("COURSE.lessons.map(lesson => lesson.id)")


class Lessons(PlaygroundTest):
    def photograph(self, name: str) -> None:
        for width, dark in (1366, False), (390, True):
            self.browser.set_screen(width, 768, dark)
            self.assertLessEqual(self.browser.evaluate("document.body.scrollWidth"), width)
            if folder := os.environ.get("RUNNEL_SCREENSHOTS"):
                self.browser.screenshot(Path(folder) / f"{name}-{width}.png")
        self.browser.set_screen(1280, 720)

    def test_each_starts_unsolved_and_its_solution_solves_it(self) -> None:
        course = (Path(__file__).parents[2] / "docs" / "course.md").read_text("utf-8")
        for name in self.lesson_ids()[:-1]:
            with self.subTest(lesson=name):
                self.assertIn(f"## {self.browser.text('#title')}\n", course)
                self.assertNotIn("error", self.browser.text("#log"))
                self.assertEqual(self.browser.text("#verdict"), "")
                self.photograph(name)
                self.click("#solution")
                self.assertEqual(self.browser.text("#verdict"), "Solved")
                self.click("#reset")
            self.click("#next")
        self.assertEqual(self.browser.text("#title"), "Your own graph")
        self.photograph("own")
        self.assertIn("scores: f32[64, 10]", self.run_graph())

    def test_typing_solves_an_exercise_which_is_remembered(self) -> None:
        self.open(lesson="5")
        self.assertIn("'active' runs on the CPU", self.browser.text(".advice"))
        self.assertEqual(self.browser.text(".copies tr").count("→"), 4)
        self.write(self.source().replace('"/CPU:0"', '"GPU"'))
        self.assertEqual(self.browser.text("#verdict"), "Solved")
        self.assertEqual(self.browser.text(".copies tr").count("→"), 2)
        self.open(lesson="1")
        self.assertRegex(self.browser.text("#lessons [value='5']"), "✓$")

    def test_an_empty_answer_solves_nothing(self) -> None:
        for name in self.lesson_ids()[:-1]:
            self.open(lesson=name, source="input x: f32\ny = x")
            self.assertEqual(self.browser.text("#verdict"), "", name)


class Controls(PlaygroundTest):
    def test_unticking_a_library_moves_its_op(self) -> None:
        self.open(lesson="4")
        self.click("[name=cuDNN]")
        self.assertIn("--disable cudnn", self.flags())
        self.assertIn("cuDNN is disabled", self.browser.text("#log"))
        self.click(".box.cpu[data-key='op features']")
        self.assertIn("cuDNN is disabled", self.browser.text(".about"))
        self.assertEqual(self.browser.evaluate("document.querySelectorAll('.lit').length"), 1)
        self.click("[name=cuDNN]")
        self.assertIn("simulated cuDNN", self.browser.text(".about"))

    def test_each_card_can_be_picked_with_the_keyboard(self) -> None:
        self.open(source="input x: f32[8]\ny = -x", flags="--sim-gpus none")
        self.browser.evaluate("document.querySelector('#cards select').focus()")
        names = self.browser.evaluate("COURSE.cards.map(card => card.name)")
        self.assertLessEqual({"t4", "h100"}, set(names))
        for name in names:
            self.browser.press("ArrowDown")
            self.settle()
            self.assertEqual(self.flags(), f"--sim-gpus {name}")
            self.assertIn(name, self.browser.text("#log").lower().replace(" ", ""))

    def test_typed_flags_set_the_controls(self) -> None:
        self.fill("#flags", "--sim-gpus=2 --tf32 --disable 'cublas,nvrtc' --optimize=no")
        self.settle()
        unticked = (
            "[...document.querySelectorAll('[type=checkbox]:not(:checked)')].map(e => e.name)"
        )
        self.assertEqual(
            self.browser.evaluate(unticked),
            ["cuBLAS", "NVRTC", "place by cost", "optimise", "data on the GPU"],
        )
        self.assertEqual(self.browser.text("#cards :checked"), "t4\nt4\nadd a GPU")
        self.fill("#flags", "--sim-gpu 1")
        self.settle()
        self.assertIn("did you mean '--sim-gpus'", self.browser.text("#problem"))

    def test_each_switch_is_an_option_that_the_runtime_takes(self) -> None:
        for label in self.browser.text("#switches label").split("\n"):
            before = self.flags()
            self.click(f"[name='{label}']")
            self.assertNotEqual(self.flags(), before)
            self.assertNotIn("error", self.browser.text("#log"))

    def test_an_error_stands_under_its_line_until_it_is_mended(self) -> None:
        self.write("input x: f32[2]\n𐐀 = x; y = rellu(x)")
        self.assertEqual(self.browser.text(".mistake"), "rellu")
        self.assertIn("did you mean 'relu'", self.browser.text("#editor .complaint"))
        self.assertEqual(self.browser.text("#editor .cm-keyword"), "input")
        self.write("input x: f32[2]\ny = relu(x)")
        self.assertEqual(self.browser.text(".mistake, #editor .complaint"), "")

    def test_a_kept_placement_stands_beside_the_new_one(self) -> None:
        self.open(lesson="5")
        self.click("#compare")
        self.click("#solution")
        self.assertEqual(self.browser.text(".placement h2"), "Kept\nNow")
        self.assertRegex(self.browser.text(".totals"), r"(?s)copies\s4 .*copies\s2 ")

    def test_a_run_gives_real_results(self) -> None:
        source = "input x: f32[n, 2]\ny = x @ x"
        self.open(source=source, flags="--sim-gpus 1 --resident --feed 'x=[[1, 2], [3, 4]]'")
        self.assertIn("[[ 7. 10.]\n [15. 22.]]", self.run_graph())

    def test_a_question_has_its_own_flags_and_the_tables_can_be_unfolded(self) -> None:
        self.open(lesson="4")
        self.click("#ask")
        self.assertIn("--disable cudnn", self.flags())
        self.browser.click("#printed summary")
        self.browser.wait_for("byId('tables').innerText.includes('cuDNN is disabled')")

    def test_tab_leaves_the_editor(self) -> None:
        self.browser.click(".CodeMirror")
        self.browser.press("Tab")
        self.assertEqual(self.browser.text(":focus"), "Run")


class Keeping(PlaygroundTest):
    def test_a_link_holds_the_source_and_the_flags(self) -> None:
        source = "# 重み & 100% + #\ninput x: f32[2]\ny = x + 1"
        self.click("[name=cuBLAS]")
        self.write(source)
        flags = self.flags()
        self.browser.wait_for("location.href === linkTo(lesson)")
        link = self.browser.evaluate("location.href")
        self.browser.evaluate("localStorage.clear()")
        self.browser.open(link)
        self.assertEqual((self.source(), self.flags()), (source, flags))

    def test_no_link_solution_or_lesson_takes_the_students_text(self) -> None:
        self.write("# mine")
        self.click("#next")
        self.click("#previous")
        self.assertEqual(self.source(), "# mine")
        self.open(lesson="1", source="# a friend's")
        self.click("#solution")
        self.open(lesson="1")
        for expected in "# a friend's", "# mine", "# a friend's":
            self.click("#draft")
            self.assertEqual(self.source(), expected)

    def test_text_from_a_link_stays_text(self) -> None:
        for source, flags, shown in [
            (f"input `{MARKUP}`: f32[2]\ny = -`{MARKUP}`", "--sim-gpus 1", ".copies"),
            (f"y = `{MARKUP}`", "", "#editor .complaint"),
            ("y = 1.0", f'--sim-gpus "{MARKUP}"', "#log"),
        ]:
            self.open(lesson=MARKUP, source=source, flags=flags)
            self.assertIn(MARKUP, self.browser.text(shown))
            self.run_graph()
            self.assertEqual(
                self.browser.evaluate("[window.broken, document.images.length]"), [None, 0]
            )


class Limits(PlaygroundTest):
    def test_an_endless_run_is_stopped_and_planning_goes_on_meanwhile(self) -> None:
        self.write(ENDLESS)
        self.browser.click("#run")
        self.write("z = 2.0 + 3")
        self.assertIn("z", self.browser.text(".box title"))
        self.assertEqual(self.browser.text("#run"), "Stop")
        self.assertIn("stopped", self.run_graph())
        self.browser.evaluate("byId('ran').hidden = true")
        self.assertIn("5", self.run_graph())

    def test_an_edit_ends_a_plan_that_is_too_slow(self) -> None:
        slow = "x = random_uniform([4000, 4000])\ny = where(x @ x @ x @ x > 0) + 1"
        self.fill(".CodeMirror", slow)
        self.browser.wait_for("planner.finish && work.source.includes('4000')")
        started = self.browser.evaluate("performance.now()")
        self.write("z = 2.0 + 3")
        self.assertLess(self.browser.evaluate("performance.now()") - started, 9000)
        self.assertIn("z", self.browser.text(".box title"))

    def test_a_large_graph_is_drawn_in_few_boxes(self) -> None:
        self.write("input x: f32[2]\nh = -x\nfor i in range(5000) { h = tanh(h) }")
        captions = self.browser.text(".box.group text:last-of-type").split("\n")
        self.assertLessEqual(len(captions), 14)
        self.assertGreaterEqual(sum(int(caption.split()[0]) for caption in captions), 5000)

    def test_a_huge_graph_is_refused_and_its_text_kept(self) -> None:
        source = "input x: f32[2]\nh = -x\nfor i in range(900000) { h = tanh(h) }"
        self.write(source)
        self.assertRegex(self.browser.text(".complaint"), "stopped|too large|limit")
        self.browser.open(PAGE)
        self.assertEqual(self.source(), source)


class Runtime(PlaygroundTest):
    """The library with a 32-bit size_t and no threads."""

    def test_every_op_agrees_with_the_reference(self) -> None:
        for words in ["--all-dtypes"], ["--sim-gpus=1", "--device=GPU:0"]:
            outcome = self.runnel("", "selftest", *words)
            self.assertEqual(outcome["status"], 0, outcome)
            self.assertRegex(outcome["stdout"], r"(\d{3}) of \1 ops agree")

    def test_sizes_past_32_bits_are_refused_and_do_not_wrap(self) -> None:
        for source in [
            "y = reduce_sum(random_uniform([65536, 65536]))",
            "y = cumsum(random_uniform([4294967297]))",
            "y = tile(random_uniform([65536]), [65537])",
            "y = pad(random_uniform([1]), [[0, 4294967296]])",
            "a = random_uniform([65536, 1])\ny = a @ transpose(a)",
            "".join(f"y{i} = random_uniform([400000000])\n" for i in range(3)),
        ]:
            outcome = self.runnel(source, "run", "model.rnl")
            self.assertEqual(outcome["status"], 1, source)
            self.assertRegex(outcome["stderr"], "too large|limit|out of memory", source)

    def test_sizes_past_32_bits_can_be_placed(self) -> None:
        source = "input x: f32[65536, 65536]\ny = tanh(x @ x) @ x"
        outcome = self.runnel(source, "place", "model.rnl", "--sim-gpus=h100", "--json")
        report = json.loads(outcome["stdout"])
        self.assertEqual([copy["bytes"] for copy in report["copies"]], [16 << 30, 16 << 30])
        self.assertGreaterEqual(report["totals"]["memory"][1]["bytes"], 48 << 30)

    def test_indices_and_integers_keep_64_bits(self) -> None:
        source = "input i: i64[1]\ny = i * 3\nz = gather([1.0, 2.0], i)"
        words = ["run", "model.rnl", "--feed", "i=[4294967297]", "--fetch"]
        self.assertIn("12884901891", self.runnel(source, *words, "y")["stdout"])
        self.assertIn("4294967297", self.runnel(source, *words, "z")["stderr"])

    def test_threads_are_done_without(self) -> None:
        source = "y = reduce_sum(ones([300, 300]) @ ones([300, 300]))"
        self.assertIn("27000000", self.runnel(source, "run", "model.rnl", "--threads=4")["stdout"])

    def test_deep_nesting_is_an_error(self) -> None:
        for source in "y = " + 100000 * "(", "def f(x) { return f(x) }\ny = f(1)":
            self.assertIn("model.rnl:", self.runnel(source, "place", "model.rnl")["stderr"])


class Speed(PlaygroundTest):
    def test_it_loads_in_under_3_mb(self) -> None:
        size = sum(path.stat().st_size for path in SITE.iterdir())
        print(f"\nThe files have {size:,} bytes, uncompressed.")
        self.assertLess(size, 3_000_000)

    def milliseconds_to_answer(self) -> float:
        """From a key's event until the frame that shows its answer has been laid out."""
        self.browser.evaluate(
            """window.answered = new Promise(done => addEventListener("keydown", key => {
                 const watcher = new MutationObserver(() => {
                   watcher.disconnect();
                   requestAnimationFrame(() => {
                     document.body.offsetHeight;
                     done(performance.now() - key.timeStamp);
                   });
                 });
                 watcher.observe(byId("picture"), {childList: true});
               }, {once: true})); 0"""
        )
        self.browser.press(" ")
        return float(self.browser.evaluate("answered"))

    def time_edits(self) -> None:
        """A benchmark, which runs only when named: scripts/playground --test Speed.time_edits"""
        medians = {}
        for name in self.lesson_ids():
            self.open(lesson=name)
            self.browser.click(".CodeMirror")
            self.browser.press("End", control=True)
            medians[name] = round(
                statistics.median(self.milliseconds_to_answer() for _ in range(7))
            )
        print(f"\nMilliseconds from a key to its answer, by lesson: {medians}")


if __name__ == "__main__":
    unittest.main(argv=[sys.argv[0], *sys.argv[2:]])
