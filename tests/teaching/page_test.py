"""The page of runnel place --html, used in headless Chromium."""

from __future__ import annotations

import shutil
import sys
import tempfile
from pathlib import Path

from browser import Browser
from program import COPIES_LESSON, EXAMPLES, ODD_NAMES, ProgramTest, as_shown, main

CHROMIUM = shutil.which("chromium") or ""


class Page(ProgramTest):
    browser: Browser

    @classmethod
    def setUpClass(cls) -> None:
        profile = tempfile.mkdtemp()
        cls.addClassCleanup(shutil.rmtree, profile, ignore_errors=True)
        cls.browser = Browser(CHROMIUM, Path(profile))
        cls.addClassCleanup(cls.browser.close)

    def open_page(self) -> None:
        self.browser.open((self.folder / "p.html").as_uri())

    def tearDown(self) -> None:
        """Each page has asked for nothing but itself, and has logged no error or refusal."""
        self.assertEqual(
            [e["request"]["url"] for e in self.browser.seen("Network.requestWillBeSent")],
            [(self.folder / "p.html").as_uri()],
        )
        self.assertEqual(self.browser.seen("Runtime.exceptionThrown"), [])
        self.assertEqual(self.browser.seen("Log.entryAdded"), [])

    def shown(self, selector: str) -> str:
        return str(self.browser.evaluate(f"document.querySelector('{selector}').innerText"))

    def test_a_click_shows_the_reason(self) -> None:
        self.runnel("place", COPIES_LESSON, "--html", "p.html")
        self.open_page()
        self.assertIn("GPUs are simulated and times are modelled", self.shown("body"))
        self.assertNotIn("pinned", self.shown("body"))
        self.browser.click("svg [data-id='2']")
        self.assertIn("pinned to /device:CPU:0", self.shown("#about"))
        self.browser.click("#timeline .kernel[data-id='3']")
        self.assertIn("simulated cuBLAS gemm", self.shown("#about"))
        self.assertNotIn("CPU", self.shown("#about"))
        self.browser.click("svg .box.crossing")
        self.assertIn("A copy of x", self.shown("#about"))

        fills = self.browser.evaluate(
            "[...document.querySelectorAll('.box rect')].map(e => getComputedStyle(e).fill)"
        )
        cpu, gpu, copy = fills[0], fills[1], fills[4]
        self.assertEqual(fills, [cpu, gpu, cpu, gpu, copy, copy, copy, copy])
        self.assertEqual(len({cpu, gpu, copy}), 3)

    def test_boxes_lie_apart_and_below_their_inputs(self) -> None:
        model = EXAMPLES / "placement" / "9_benchmark.rnl"
        self.runnel("place", str(model), "--html", "p.html")
        self.open_page()
        boxes = self.browser.evaluate(
            "[...document.querySelectorAll('.box')].map(e => e.getBoundingClientRect().toJSON())"
        )
        edges = self.browser.evaluate(
            "[...document.querySelectorAll('.edge')].map(e => [+e.dataset.from, +e.dataset.to])"
        )
        self.assertEqual((len(boxes), len(edges)), (11, 10))
        self.assertEqual(len({(box["x"], box["y"]) for box in boxes}), len(boxes))
        for source, reader in edges:
            self.assertLess(boxes[source]["bottom"], boxes[reader]["top"])

    def test_odd_names_stay_text(self) -> None:
        self.with_odd_names("place", "--html", "p.html")
        self.open_page()
        self.assertEqual(self.shown("h1"), 'Placement of <b>"odd" & \\.rnl')
        for index, name in enumerate(ODD_NAMES):
            self.browser.click(f"svg [data-id='{index}']")
            self.assertEqual(self.shown("#about section:not([hidden]) h2"), as_shown(name))
        self.assertIsNone(self.browser.evaluate("window.broken"))
        strays = "document.querySelectorAll('script, img, b, [onclick]').length"
        self.assertEqual(self.browser.evaluate(strays), 1)


if __name__ == "__main__":
    if not CHROMIUM:
        print("SKIPPED: the placement page, because Chromium is not installed")
        sys.exit(77)
    main()
