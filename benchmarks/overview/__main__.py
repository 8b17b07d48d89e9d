"""Times every feature through each interface, beside its peer, and writes it into the docs."""

import argparse
import dataclasses
import json
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from importlib import import_module, metadata
from pathlib import Path

from overview.features import Feature, Measure, all_features, preparations

BENCHMARKS = Path(__file__).parent.parent
DOCS = BENCHMARKS.parent / "docs"
INTERFACES = "C++", "CLI", "Python"
PACKAGES = "torch", "gymnasium", "open_spiel", "onnxruntime", "stable-baselines3"
SECTION = re.compile(r"(?<=<!-- overview -->\n).*(?=<!-- end of the overview -->)", re.DOTALL)


@dataclasses.dataclass(frozen=True)
class Reading:
    rate: float
    megabytes: float

    def __str__(self) -> str:
        scale, suffix = next(
            (pair for pair in ((1e6, "M"), (1e3, "k")) if self.rate >= 0.9995 * pair[0]), (1, "")
        )
        return f"{self.rate / scale:.3g}{suffix} ({self.megabytes:,.0f})"


@dataclasses.dataclass(frozen=True)
class Row:
    feature: Feature
    ours: dict[str, Reading]
    peer: Reading | None

    @property
    def lead(self) -> float | None:
        """That of the slowest interface."""
        return min(each.rate for each in self.ours.values()) / self.peer.rate if self.peer else None

    def __str__(self) -> str:
        cells = [self.feature.name, self.feature.input, *(self.ours.get(i, "") for i in INTERFACES)]
        peer = self.feature.peer
        cells += [f"{peer[0]}: {self.peer}", f"{self.lead:.1f}×"] if peer else ["", ""]
        return f"| {' | '.join(map(str, cells))} |"


def take(measure: Measure, folder: str) -> Reading:
    """In a process of its own, whose peak memory the system reports."""
    words = [str(word) for word in measure.words]
    environment = os.environ | {"PYTHONPATH": str(BENCHMARKS), "OMP_NUM_THREADS": "1"}
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(
            words, stdin=subprocess.PIPE, stdout=output, stderr=errors, cwd=folder, env=environment
        )
        assert process.stdin
        with process.stdin:
            process.stdin.write(b"start\n")
        _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            sys.exit(f"{' '.join(words)}\n{output.read()}{errors.read()}")
        printed = json.loads(output.readlines()[-1])
    return Reading(measure.rate(printed, seconds), usage.ru_maxrss / 1024)


def machine() -> str:
    facts = Path("/proc/cpuinfo").read_text()
    name = re.search(r"model name\s*: (.*)", facts)
    vectors = "AVX-512" if "avx512f" in facts else "AVX2" if "avx2" in facts else platform.machine()
    versions = ", ".join(f"{package} {metadata.version(package)}" for package in PACKAGES)
    cores = len(os.sched_getaffinity(0))
    return (
        f"On {cores} cores of an {name[1] if name else 'unnamed CPU'} with {vectors}; {versions}."
    )


def draw(rows: list[Row], path: Path) -> None:
    leads = sorted(
        (row.lead, f"{row.feature.name}: {row.feature.input} ({row.feature.peer[0]})")
        for row in rows
        if row.lead and row.feature.peer
    )
    import_module("matplotlib").rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "elf"})
    figure = import_module("matplotlib.figure").Figure(
        (9, 1 + len(leads) / 4), layout="constrained"
    )
    axes = figure.subplots()
    labels = [label.replace("`", "") for _, label in leads]
    bars = axes.barh(labels, [lead - 1 for lead, _ in leads], left=1, color="#2a7ab0")
    axes.bar_label(bars, [f"{lead:.1f}×" for lead, _ in leads], padding=3)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xscale="log", xlabel="Times the peer's rate", xlim=(0.5, 2 * leads[-1][0]))
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", help="Part of a feature's name. The docs then stay")
    only = parser.parse_args().only
    lines = [
        f"| A second | Input | {' | '.join(INTERFACES)} | Peer | Lead |",
        "|---" * (len(INTERFACES) + 4) + "|",
    ]
    print(*lines, sep="\n")
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for measure in preparations():
            take(measure, folder)
        for feature in all_features():
            if (only or "").lower() in feature.name.lower():
                ours = {name: take(measure, folder) for name, measure in feature.ours.items()}
                rows.append(Row(feature, ours, feature.peer and take(feature.peer[1], folder)))
                print(rows[-1], flush=True)
    if only is None:
        text = "\n".join([machine(), "", *lines, *map(str, rows), ""])
        page = DOCS / "performance.md"
        page.write_text(SECTION.sub(lambda _: text, page.read_text()))
        draw(rows, DOCS / "images/leads.svg")


main()
