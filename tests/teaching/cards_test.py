"""Cards that are described in a file."""

from __future__ import annotations

import json
from typing import Any

from program import EXAMPLES, ProgramTest, main

PRODUCT = str(EXAMPLES / "placement" / "10_precision.rnl")
H100 = """capability = 9.0
multiprocessors = 132
clock_mhz = 1980
memory_gib = 80
memory_gbs = 3350
host_threads = 16
"""


class Cards(ProgramTest):
    def plan(self, cards: str, *flags: str) -> Any:
        words = "place", PRODUCT, "--dim=n=4096", "--json", f"--sim-gpus={cards}", *flags
        return json.loads(self.runnel(*words))

    def described(self, text: str, *flags: str) -> Any:
        (self.folder / "my own.card").write_bytes(text.encode())
        return self.plan("my own.card", *flags)

    def test_the_figures_of_a_built_in_card_give_its_times(self) -> None:
        wanted = self.plan("h100")["events"]
        as_windows_saves_it = "\ufeff# Mine\r\n\r\n" + H100.replace("\n", "\t# note \r\n")
        for text in H100, "like=H100", as_windows_saves_it:
            self.assertEqual(self.described(text)["events"], wanted)

    def test_each_figure_counts(self) -> None:
        def seconds(text: str, flag: str) -> float:
            time: float = self.described(f"{text}\nlike = a100", flag)["totals"]["seconds"]
            return time

        for text, flag in [
            ("multiprocessors = 54", "--resident"),
            ("clock_mhz = 700", "--resident"),
            ("memory_gbs = 10", "--resident"),
            ("f32_tflops = 9", "--resident"),
            ("f64_tflops = 1", "--define=dtype=f64"),
            ("tf32_tflops = 10", "--tf32"),
            ("f16_tflops = 10", "--define=dtype=f16"),
            ("bus_gbs = 2", "--tf32"),
            ("staging_gbs = 2", "--tf32"),
        ]:
            self.assertGreater(seconds(text, flag), 1.5 * seconds("", flag), text)

    def test_files_mix_with_built_in_cards(self) -> None:
        self.described('name = <b>"Mine" ☃\nlike = t4\nmemory_gib = 1.5')
        plan = self.plan("a100, my own.card,t4")
        self.assertEqual(
            [device["description"] for device in plan["devices"][1:]],
            ["simulated A100 SXM", 'simulated <b>"Mine" ☃', "simulated Tesla T4"],
        )
        self.assertEqual(plan["totals"]["memory"][2]["limit_bytes"], 3 << 29)

    def test_a_comment_ends_at_any_line_end(self) -> None:
        for end in "\n", "\r\n", "\r":
            text = f"like = t4 # but smaller{end}memory_gib = 1.5{end}"
            (self.folder / "small.card").write_bytes(text.encode())
            memory = self.plan("small.card")["totals"]["memory"]
            self.assertEqual(memory[1]["limit_bytes"], 3 << 29)

    def test_a_bad_file_is_refused_with_its_line(self) -> None:
        for text, message in [
            (b"", "bad.card: it needs 'capability', or a 'like'"),
            (H100.replace("clock_mhz = 1980", "").encode(), "it needs 'clock_mhz'"),
            (b"like = t4\nmemory_gb = 8", "bad.card:2: there is no key 'memory_gb'; did you mean"),
            (b"like = t5", "bad.card:1: 'like' must be one of t4|"),
            (b"capability = 86", "'capability' must be a number from 5 to 20, not '86'"),
            (b"memory_gib = 8 GB", "not '8 GB'"),
            (b"memory_gib = 7,5", "not '7,5'"),
            (b"memory_gbs = nan", "not 'nan'"),
            (b"multiprocessors = 1.5", "a whole number"),
            (b"bus_gbs = 1\n\nbus_gbs = 2", "bad.card:3: 'bus_gbs' is given twice"),
            (b"like: t4", "expected a short 'key = value', not 'like: t4'"),
            (b"name = " + b"x" * 61, "from 1 to 60 bytes"),
            (b"name = \x1b[31m", "not UTF-8 text"),
            (b"\xff\xfe\x00\xd8", "bad.card"),
            (b"#" * 70000, "too much for a card's file"),
        ]:
            (self.folder / "bad.card").write_bytes(text)
            self.assertIn(message, self.runnel("devices", "--sim-gpus=bad.card", status=2))
        for path in "missing.card", "./":
            error = self.runnel("devices", f"--sim-gpus={path}", status=2)
            self.assertIn(f"there is no file '{path}'", error)


if __name__ == "__main__":
    main()
