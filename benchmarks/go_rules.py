"""Compares the rules of Go with GNU Go's, in every position of a folder of SGF records."""

import dataclasses
import itertools
import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from typing import Self

import tyro
from program import ELF

GNU_GO = ("/usr/games/gnugo", "--mode", "gtp", "--chinese-rules", "--positional-superko")


@dataclasses.dataclass(frozen=True)
class Options:
    folder: tyro.conf.Positional[Path]
    dead_stones: bool = False
    """Also compare the dead stones of the games that end in two passes, which is slow."""


class Engine:
    """A program that speaks GTP."""

    def __init__(self, *command: object) -> None:
        self._process = subprocess.Popen(
            list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.communicate("quit\n")

    def __call__(self, request: str) -> str:
        print(request, file=self._process.stdin, flush=True)
        response = "".join(itertools.takewhile(str.strip, self._process.stdout or ()))
        if not response.startswith("="):
            raise RuntimeError(f"{request}: {response}")
        return response[1:].strip()

    def points(self, request: str) -> set[str]:
        return set(self(request).upper().split())


def compare(ours: Engine, theirs: Engine, path: Path, copy: Path) -> Counter[str]:
    """GNU Go reads `path` for each position, and at the end the `copy` that we write of it."""
    counts: Counter[str] = Counter(records=1)
    ours(f"loadsgf {path}")
    ours(f"printsgf {copy}")
    written = copy.read_text()
    for number in range(1, written.count(";B[") + written.count(";W[") + 2):
        for engine in (ours, theirs):
            engine(f"loadsgf {path} {number}")
        counts["positions"] += 1
        for request in ("all_legal b", "all_legal w"):
            if different := ours.points(request) ^ theirs.points(request):
                counts["differences in the legal moves"] += 1
                print(f"{path}, before move {number}: {request} differs at {sorted(different)}")
    stones = [theirs.points(f"list_stones {color}") for color in "bw"]
    theirs(f"loadsgf {copy}")
    counts["copies read alike"] += stones == [theirs.points(f"list_stones {c}") for c in "bw"]
    return counts


def main(options: Options) -> None:
    counts = Counter({"differences in the legal moves": 0})
    with (
        Engine(ELF, "gtp", "--model", "uniform") as ours,
        Engine(*GNU_GO) as theirs,
        tempfile.TemporaryDirectory() as scratch,
    ):
        for number, path in enumerate(sorted(options.folder.rglob("*.sgf"))):
            copy = Path(scratch, f"{number}.sgf")
            counts.update(compare(ours, theirs, path, copy))
            if options.dead_stones and "".join(copy.read_text().split()).count("[]", -10) == 2:
                own, peers = (engine.points("final_status_list dead") for engine in (ours, theirs))
                counts["finished games"] += 1
                counts["with the same dead stones"] += own == peers
    for name, count in counts.items():
        print(f"{name}: {count:,}")


if __name__ == "__main__":
    main(tyro.cli(Options))
