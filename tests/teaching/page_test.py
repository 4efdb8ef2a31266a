"""The page of runnel place --html, used in headless Chromium."""

from __future__ import annotations

import html
import itertools
import shutil
import sys
from typing import Any

from browser import BrowserTest
from program import COPIES_LESSON, EXAMPLES, ODD_NAMES, ProgramTest, main

# Six layers of 60 ops, with the names of a transformer that PyTorch has exported.
NAMES = ["/embeddings/out"] + [
    f"/encoder/layer.{layer}/{part}/Tanh_{op}"
    for layer, part, op in itertools.product(range(6), ["attention", "mlp"], range(30))
]
LAYERED = "input x: f32[64, 64]\n" + "".join(
    f"`{name}` = tanh(`{before}`)\n" for before, name in zip(["x", *NAMES], NAMES)
)


class Page(ProgramTest, BrowserTest):
    def open_page(self, *words: str) -> None:
        self.runnel("place", *words, "--html", "p.html")
        self.browser.open((self.folder / "p.html").as_uri())

    def open_source(self, source: str, *words: str) -> None:
        (self.folder / "m.rnl").write_text(source)
        self.open_page("m.rnl", *words)

    def boxes(self, selector: str = ".box:not(.outside)") -> list[str]:
        return self.browser.text(f"{selector} title").split("\n")

    def rectangles(self, selector: str) -> Any:
        return self.browser.evaluate(
            f"[...document.querySelectorAll('{selector}')]"
            ".map(e => e.getBoundingClientRect().toJSON())"
        )

    def drops(self) -> Any:
        """How far each edge leads down."""
        return self.browser.evaluate(
            "[...document.querySelectorAll('.edge')]"
            ".map(e => e.getPointAtLength(1e6).y - e.getPointAtLength(0).y)"
        )

    def page_height(self) -> int:
        return int(self.browser.evaluate("document.body.offsetHeight"))

    def test_a_click_shows_the_reason_and_the_line(self) -> None:
        self.open_page(COPIES_LESSON)
        self.assertEqual(len(self.browser.seen("Network.requestWillBeSent")), 1)
        text, click = self.browser.text, self.browser.click
        self.assertIn("GPUs are simulated and times are modelled", text("body"))
        self.assertIn("hidden, y: pinned to /device:GPU:0", text(".about"))
        click("[data-key='op active']")
        self.assertIn("pinned to /device:CPU:0", text(".about"))
        self.assertIn("active = relu(hidden)", text(".line.chosen"))
        click(".track.gpu0 .bar:last-child")
        self.assertIn("simulated cuBLAS", text(".about"))
        self.assertEqual(self.boxes(".box.chosen"), ["y"])
        click(".box.copy")
        self.assertIn("A copy of x", text(".about"))
        click(".source .line:nth-child(4)")
        self.assertEqual(self.boxes(".box.chosen"), ["hidden"])
        self.assertEqual(text(".bar.kernel.chosen"), "hidden")

    def test_devices_differ_in_colour_in_light_and_dark(self) -> None:
        self.open_page(COPIES_LESSON)
        fills = set()
        for dark in False, True:
            self.browser.set_screen(1280, 720, dark)
            for box in ".cpu:not(.idle)", ".gpu0", ".copy":
                element = f"document.querySelector('.box{box} rect')"
                fills.add(self.browser.evaluate(f"getComputedStyle({element}).fill"))
        self.assertEqual(len(fills), 6)

    def test_boxes_lie_apart_and_edges_lead_down(self) -> None:
        self.open_page(str(EXAMPLES / "placement" / "9_benchmark.rnl"))
        boxes = self.rectangles(".box")
        drops = self.drops()
        self.assertEqual((len(boxes), len(drops)), (11, 10))
        self.assertEqual(len({(box["x"], box["y"]) for box in boxes}), len(boxes))
        self.assertGreater(min(drops), 0)

    def test_memory_is_drawn_over_time(self) -> None:
        self.open_page(COPIES_LESSON)
        self.assertRegex(self.browser.text(".curve.gpu0"), r"peak [\d.]+ MiB of 16 GiB")
        curve = self.browser.evaluate(
            "document.querySelector('.curve.gpu0 path').getAttribute('d')"
        )
        self.assertGreater(len({step.partition("H")[0] for step in curve.split("V")[1:-1]}), 1)

    def test_layers_fit_on_a_screen_and_open(self) -> None:
        (self.folder / "layered.txt").write_text(LAYERED)  # which has no source to show
        self.open_page("layered.txt")
        layers = [f"layer.{i}" for i in range(6)]
        self.assertEqual(self.boxes(".box.group"), layers)
        self.assertLessEqual(self.page_height(), 720)
        self.browser.click("[data-key$='layer.2']")
        self.assertEqual(self.boxes(), ["attention", "mlp"])
        self.assertEqual(self.boxes(".box.outside"), ["layer.1", "layer.3"])
        self.browser.click(".path button")
        self.assertEqual(self.boxes(".box.group"), layers)

    def test_the_keyboard_opens_chooses_and_goes_back(self) -> None:
        self.open_source(LAYERED)
        self.browser.click("[data-key$='layer.2']")
        for key in "Tab", "Enter", "Enter", "Tab", " ":
            self.browser.press(key)
        self.assertEqual(self.boxes(".box.chosen"), ["/encoder/layer.2/mlp/Tanh_1"])
        for _ in range(4):
            self.browser.press("Escape")
        self.assertEqual(self.boxes(".box:focus"), ["layer.2"])

    def test_every_op_of_a_long_chain_can_be_reached_in_short_levels(self) -> None:
        chain = "".join(f"v{i + 1} = tanh(v{i})\n" for i in range(700))
        self.open_source("input v0: f32[4]\n" + chain)
        levels = self.browser.evaluate(
            """{ const walk = box => box.children.length
                     ? [box.children.length, ...box.children.flatMap(walk)] : [0];
                 const scene = JSON.parse(byId("scene").textContent);
                 walk(groupReport(scene.placements[0].report).root) }"""
        )
        self.assertEqual(levels.count(0), 701 + 2)
        self.assertLessEqual(max(levels), 14)

    def test_ranges_of_layers_end_where_the_device_changes(self) -> None:
        self.open_source(
            """input x: f32[8, 8]
            h = tanh(x)
            for i in range(32) {
              with device(f"/GPU:{i // 19}") { t = h @ h; h = h + tanh(t) }
            }""",
            "--sim-gpus=2",
        )
        self.assertRegex(self.boxes(".group.gpu0")[-1], "pass 18$")
        self.assertRegex(self.boxes(".group.gpu1")[0], "^pass 19")

    def test_a_name_that_a_loop_binds_again_makes_no_cycle(self) -> None:
        self.open_source(
            "input x: f32[8]\nh = tanh(x) * sin(x)\nfor i in range(9) { h = tanh(h) + h }\ny = -h"
        )
        self.assertGreater(min(self.drops()), 0)

    def test_two_placements_stand_side_by_side(self) -> None:
        lesson = str(EXAMPLES / "placement" / "4_library.rnl")
        self.open_page(lesson, "--versus", "disable=cudnn")
        self.assertEqual(self.browser.text(".placement h2"), "disable: none\ndisable: cudnn")
        left, right = self.rectangles(".placement")
        self.assertEqual(left["top"], right["top"])
        self.browser.click("[data-key='op features']")
        self.assertNotIn("disabled", self.browser.text(".placement:first-child .about"))
        self.assertIn("cuDNN is disabled", self.browser.text(".placement:last-child .about"))

    def test_versus_is_checked(self) -> None:
        for flags, message in [
            (["--versus", "placement=cost"], "needs --html"),
            (["--versus", "cost", "--html", "p.html"], "NAME=VALUE"),
            (["--versus", "placment=cost", "--html", "p.html"], "did you mean 'placement'"),
        ]:
            self.assertIn(message, self.runnel("place", COPIES_LESSON, *flags, status=2))

    def test_pictures_in_frames_keep_apart_and_take_their_height(self) -> None:
        page = html.escape(self.runnel("place", COPIES_LESSON, "--html", "-"))
        frame = f'<iframe srcdoc="{page}" style="width:100%;height:100px;border:0"></iframe>'
        (self.folder / "n.html").write_text("<meta charset=utf-8>" + 2 * frame, "utf-8")
        self.browser.open((self.folder / "n.html").as_uri())
        self.browser.evaluate("frames[1].document.querySelector('button.line').click()")
        chosen = "[0, 1].map(i => frames[i].document.querySelectorAll('.box.chosen').length)"
        self.assertEqual(self.browser.evaluate(chosen), [0, 1])
        self.assertGreater(self.rectangles("iframe")[0]["height"], 400)

    def test_odd_names_stay_text(self) -> None:
        self.with_odd_names("place", "--html", "p.html")
        self.browser.open((self.folder / "p.html").as_uri())
        self.assertEqual(self.browser.text("h1"), 'Placement of <b>"odd" & \\.rnl')
        for index, name in enumerate(ODD_NAMES):
            self.browser.evaluate(f"document.querySelectorAll('.box:not(.copy)')[{index}].focus()")
            self.browser.press("Enter")
            shown = self.browser.evaluate("document.querySelector('.about span').textContent")
            self.assertEqual(shown, name.decode(errors="replace"))
        self.assertIsNone(self.browser.evaluate("window.broken"))
        strays = "document.querySelectorAll('script, img, [onclick], [onerror]').length"
        self.assertEqual(self.browser.evaluate(strays), 2)

    def test_the_source_stays_text(self) -> None:
        comment = "# </script><!-- <img src=x onerror='window.broken = 1'> {{scene}} %s \u2028"
        self.open_source(f"{comment}.\ninput x: f32\ny = -x")
        first = self.browser.evaluate("document.querySelector('.source code').textContent")
        self.assertEqual(first, comment + ".")


if __name__ == "__main__":
    if not shutil.which("chromium"):
        print("SKIPPED: the placement page, because Chromium is not installed")
        sys.exit(77)
    main()
