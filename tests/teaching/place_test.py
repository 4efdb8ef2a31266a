"""runnel place as JSON, tables and DOT, and the traces of runnel run."""

from __future__ import annotations

import json
import re
import shutil
import subprocess
import sys
from typing import Any
from xml.etree import ElementTree

from program import COPIES_LESSON, EXAMPLES, ODD_NAMES, ProgramTest, as_shown, main

CPU, GPU = "/device:CPU:0", "/device:GPU:0"
DECODED_NAMES = [name.decode(errors="replace") for name in ODD_NAMES]


class Place(ProgramTest):
    def test_variables_that_are_copied_share_a_line_of_advice(self) -> None:
        (self.folder / "m.rnl").write_text(
            'with device("CPU") { var a = ones([1024, 1024]); var b = zeros([1024, 1024]) }\n'
            "y = a @ b"
        )
        lines = [line for line in self.runnel("place", "m.rnl").splitlines() if "every run" in line]
        shared = "2 variables, such as 'a', live on CPU:0, and are copied to GPU:0 in every run"
        self.assertEqual(lines, [f"  {shared} (1.11 ms)."])

    def test_json_has_the_nodes_and_the_copies(self) -> None:
        plan = json.loads(self.runnel("place", COPIES_LESSON, "--json"))
        self.assertEqual(list(plan), ["nodes", "copies", "totals", "devices", "events", "buffers"])
        self.assertEqual([node["device"] for node in plan["nodes"]], [CPU, GPU, CPU, GPU])
        self.assertGreater(plan["nodes"][1].pop("seconds"), 0)
        self.assertGreater(plan["copies"][1].pop("seconds"), 0)
        self.assertRegex(plan["nodes"][1].pop("location"), r"5_copies.rnl:4:\d+$")
        self.assertEqual(plan["nodes"][1].pop("inputs"), [plan["copies"][0]["id"]] * 2)
        self.assertEqual(plan["copies"][1].pop("input"), plan["nodes"][1].pop("id"))
        self.assertEqual(plan["nodes"][2]["inputs"], [plan["copies"][1].pop("id")])
        self.assertEqual(
            plan["nodes"][1],
            {
                "name": "hidden",
                "op": "matmul",
                "requested": GPU,
                "device": GPU,
                "kernel": "simulated cuBLAS gemm",
                "reason": f"pinned to {GPU}",
            },
        )
        self.assertEqual(
            plan["copies"][1], {"tensor": "hidden", "from": GPU, "to": CPU, "bytes": 4 << 20}
        )

    def test_the_totals_count_a_steady_run(self) -> None:
        totals = json.loads(self.runnel("place", COPIES_LESSON, "--json"))["totals"]
        self.assertEqual((totals["launches"], totals["waits"]), (2, 2))
        self.assertGreater(totals["seconds"], 0)
        self.assertEqual([memory["device"] for memory in totals["memory"]], [CPU, GPU])
        self.assertGreaterEqual(totals["memory"][1]["bytes"], 4 << 20)

    def test_resident_feeds_and_fetches_are_not_copied(self) -> None:
        model = str(EXAMPLES / "fashion" / "model.rnl")
        plan = json.loads(self.runnel("place", model, "--json", "--resident"))
        self.assertEqual(plan["copies"], [])
        self.assertEqual(plan["totals"]["waits"], 1)

    def test_fused_ops_keep_their_names_and_all_say_simulated(self) -> None:
        model = str(EXAMPLES / "fashion" / "model.rnl")
        for flags, size in ([], 784), (["--dim", "batch=5"], 5 * 784):
            plan = json.loads(self.runnel("place", model, "--json", *flags))
            self.assertEqual(plan["copies"][0]["bytes"], size)
        nodes = {node["name"]: node for node in plan["nodes"]}
        self.assertIn("fused into 'hidden'", nodes["hidden/add"]["kernel"])
        for node in nodes.values():
            self.assertEqual("simulated" in node["kernel"], node["device"] == GPU)

    def test_without_a_gpu_nothing_is_copied_or_simulated(self) -> None:
        flags = ["--sim-gpus=0", "--disable=cuda"]
        self.assertEqual(
            json.loads(self.runnel("place", COPIES_LESSON, "--json", *flags))["copies"], []
        )
        self.assertNotIn("simulated", self.runnel("place", COPIES_LESSON, *flags))

    def test_a_detour_is_pointed_out_only_where_there_is_one(self) -> None:
        self.assertIn("'active' runs on the CPU between", self.runnel("place", COPIES_LESSON))
        self.assertNotIn("between", self.runnel("place", COPIES_LESSON, "--fetch", "active"))

    def test_misuse(self) -> None:
        for flags, status, message in [
            (["--json", "--dot", "-"], 2, "only one of"),
            (["--fetch", "y=y.npy"], 2, "only NAME"),
            (["--fetch", "hiden"], 1, "did you mean 'hidden'"),
            (["--html", "missing/page.html"], 1, "cannot write missing/page.html"),
            (["--sim-gpus", "h101"], 2, "h100"),
        ]:
            self.assertIn(message, self.runnel("place", COPIES_LESSON, *flags, status=status))

    def test_odd_names_stay_text(self) -> None:
        plan = json.loads(self.with_odd_names("place", "--json"))
        self.assertEqual([node["name"] for node in plan["nodes"]], DECODED_NAMES)
        self.assertEqual([copy["tensor"] for copy in plan["copies"]], DECODED_NAMES[:-1])
        table = self.with_odd_names("place")
        self.assertNotIn("\x1b", table)
        for name in ODD_NAMES:
            escaped = name.replace(b"\n", rb"\0a").replace(b"\x1b", rb"\1b")
            self.assertIn(as_shown(escaped), table)

    def test_graphviz_draws_odd_names_as_they_are(self) -> None:
        if not shutil.which("dot"):
            print("SKIPPED: drawing the DOT file, because Graphviz is not installed")
            return
        dot = self.with_odd_names("place", "--dot", "-").encode()
        drawn = subprocess.run(["dot", "-Tsvg"], input=dot, capture_output=True, check=True)
        self.assertEqual(drawn.stderr, b"")
        svg = ElementTree.fromstring(drawn.stdout)
        labels = [node.findtext("{*}text") for node in svg.iterfind(".//{*}g[@class='node']")]
        self.assertCountEqual(
            labels, [*map(as_shown, ODD_NAMES), *4 * ["copy to GPU:0", "copy to CPU:0"]]
        )
        self.assertEqual(len(svg.findall(".//{*}g[@class='edge']")), len(labels) - 1)

    def test_the_picture_in_the_manual_is_up_to_date(self) -> None:
        (self.folder / "examples").symlink_to(EXAMPLES)
        dot = self.runnel("place", "examples/placement/5_copies.rnl", "--dot", "-")
        lines = "\\n".join(re.findall('label="([^"]*)"', dot)).split("\\n")
        svg = ElementTree.parse(EXAMPLES.parent / "docs" / "images" / "placement.svg")
        self.assertCountEqual([e.text for e in svg.iterfind(".//{*}text")], filter(None, lines))


class Exercises(ProgramTest):
    def test_each_starts_unsolved_and_its_solution_passes(self) -> None:
        folder = EXAMPLES / "placement"
        for lesson, exercise in enumerate(json.loads((folder / "exercises.json").read_text()), 1):
            for attempt, status in (exercise, 1), ({**exercise, **exercise["solution"]}, 0):
                words = str(folder / attempt["file"]), "--json", *attempt["flags"].split()
                marked = subprocess.run(
                    [sys.executable, "-B", str(folder / "mark.py"), str(lesson), "-"],
                    input=self.runnel("place", *words),
                    capture_output=True,
                    text=True,
                    check=False,
                )
                self.assertEqual((marked.returncode, marked.stderr), (status, ""), marked)


class Trace(ProgramTest):
    def tracks(self) -> tuple[str, dict[str, list[dict[str, Any]]]]:
        """Checks t.json against the Trace Event Format, and gives its title and its tracks."""
        events = json.loads((self.folder / "t.json").read_text("utf-8"))["traceEvents"]
        self.assertEqual(events[0]["name"], "process_name")
        titles = {e["tid"]: e["args"]["name"] for e in events[1:] if e["ph"] == "M"}
        tracks: dict[str, list[dict[str, Any]]] = {title: [] for title in titles.values()}
        for event in (e for e in events if e["ph"] != "M"):
            self.assertEqual((event["ph"], event["pid"]), ("X", events[0]["pid"]))
            self.assertGreaterEqual(min(event["ts"], event["dur"]), 0)
            track = tracks[titles[event["tid"]]]
            # The format forbids slices of one thread that overlap without nesting.
            if track:
                end = round(track[-1]["ts"] * 1000) + round(track[-1]["dur"] * 1000)
                self.assertLessEqual(end, round(event["ts"] * 1000))
            track.append(event)
        return events[0]["args"]["name"], tracks

    def run_model(self, *flags: str) -> str:
        (self.folder / "m.rnl").write_text("input x: f32[n, 1]; y = tanh(x @ [[0.0]])")
        return self.runnel("run", "m.rnl", "--feed", "x=[[1], [2], [3]]", *flags)

    def test_batches_are_laid_end_to_end_on_the_modelled_clock(self) -> None:
        self.assertEqual(self.run_model("--trace=t.json", "--batch=2"), self.run_model())
        title, tracks = self.tracks()
        self.assertIn("modelled", title)
        self.assertEqual(list(tracks), [CPU, f"{GPU}, simulated Tesla T4", "copies"])
        host, gpu, copies = tracks.values()
        self.assertEqual({event["cat"] for event in host}, {"launch", "wait"})
        self.assertEqual([event["name"] for event in gpu], 2 * ["y"])
        self.assertEqual([event["args"]["bytes"] for event in copies], [8, 8, 4, 4])

    def test_the_cpu_alone_is_measured(self) -> None:
        self.run_model("--trace=t.json", "--sim-gpus=0", "--disable=cuda")
        title, tracks = self.tracks()
        self.assertIn("measured", title)
        self.assertEqual([event["name"] for event in tracks.pop(CPU)], ["planning", "y"])
        self.assertEqual(tracks, {})

    def test_each_gpu_has_a_lane_for_its_copies(self) -> None:
        self.run_model("--trace=t.json", "--sim-gpus=2")
        self.assertEqual(list(self.tracks()[1])[3:], [f"copies, {GPU}", "copies, /device:GPU:1"])

    def test_odd_names_stay_text(self) -> None:
        (self.folder / "x.csv").write_text(256 * (256 * "1 " + "\n"))
        self.with_odd_names("run", "--feed", "x=x.csv", "--trace=t.json")
        copies = self.tracks()[1]["copies"]
        self.assertEqual([e["name"] for e in copies], [f"copy {n}" for n in DECODED_NAMES[:-1]])


if __name__ == "__main__":
    main()
