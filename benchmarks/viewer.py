"""How quickly the viewer opens a large file, and how smoothly it plays, in headless Chromium."""

import argparse
import contextlib
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median, quantiles

from playwright.sync_api import Browser, Page, expect, sync_playwright
from program import ELF, result_of
from timing import print_header, print_row

# Notes the time of each drawing of the board.
NOTE_DRAWINGS = """
  window.drawings = [];
  const clear = CanvasRenderingContext2D.prototype.clearRect;
  CanvasRenderingContext2D.prototype.clearRect = function (...area) {
    drawings.push(performance.now());
    clear.apply(this, area);
  };
"""

# The milliseconds from a key until the page shows another step.
TIME_A_KEY = """key => new Promise((resolve) => {
  const [position, start] = [document.getElementById("position"), performance.now()];
  const before = position.textContent;
  const look = () => position.textContent !== before && resolve(performance.now() - start);
  new MutationObserver(look).observe(position, { childList: true });
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
})"""


@contextlib.contextmanager
def chromium() -> Iterator[Browser]:
    """The system's own, with its background networking off."""
    path = shutil.which("chromium-headless-shell")
    if path is None:
        raise FileNotFoundError("chromium-headless-shell is missing; run `scripts/setup test`")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=path, args=["--disable-background-networking"]
        )


@contextlib.contextmanager
def served(*words: object) -> Iterator[str]:
    """Runs `elf play` or `elf view`, and gives its address."""
    with subprocess.Popen([ELF, *map(str, words)], stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            yield server.stdout.readline().strip()
        finally:
            server.terminate()


def first_game(page: Page, path: Path) -> float:
    """The seconds from the start of the program until the board is drawn."""
    start = time.perf_counter()
    with served("view", path) as address:
        page.goto(address, wait_until="commit")
        page.evaluate("(async () => { while (!drawings[0]) await new Promise(setTimeout); })()")
        seconds = time.perf_counter() - start
        expect(page.locator("#game-count")).to_have_text("of 100,000", timeout=60_000)
    return seconds


def large_files(page: Page, folder: Path) -> None:
    selfplay = ("selfplay", "--model=uniform", "--simulations=32", "--games=100")
    result_of(*selfplay, "connect4", "--out", folder / "connect4.jsonl")
    result_of(*selfplay, "go:size=7", "--out", folder / "go.jsonl", "--sgf", folder / "sgf")
    (folder / "go.sgf").write_bytes(b"".join(map(Path.read_bytes, (folder / "sgf").iterdir())))
    print_header("100,000 games", "MB", "Seconds to the first")
    for name in ("connect4.jsonl", "go.jsonl", "go.sgf"):
        path, hundred = folder / f"large-{name}", (folder / name).read_bytes()
        with path.open("wb") as file:
            file.writelines([hundred] * 1000)
        seconds = median(first_game(page, path) for _ in range(3))
        print_row([name, f"{path.stat().st_size / 1e6:.0f}", f"{seconds:.2f}"])
        path.unlink()


def playback(page: Page, folder: Path) -> None:
    path = folder / "minirts.jsonl"
    result_of("match", "minirts", "simple", "simple", "--games=1", "--out", path)
    print_header("MiniRTS at speed", "Frames/s", "99% of gaps are under, ms")
    with served("view", path) as address:
        for speed in ("1", "4"):
            page.goto(address)
            page.select_option("#speed", speed)
            page.click("#run")
            page.wait_for_timeout(300)
            page.evaluate("drawings.length = 0")
            page.wait_for_timeout(8000)
            gaps = page.evaluate("drawings.slice(1).map((time, index) => time - drawings[index])")
            rate = 1000 * len(gaps) / sum(gaps)
            print_row([f"{speed}×", f"{rate:.1f}", f"{quantiles(gaps, n=100)[-1]:.0f}"])


def while_thinking(page: Page, player: str) -> None:
    with served("play", "go:size=9", player, "--simulations=1000000") as address:
        page.goto(address)
        page.get_by_label("E5").click()
        expect(page.locator("#thoughts")).to_contain_text("Visits")
        delays = [page.evaluate(TIME_A_KEY, key) for key in ["Home", "End"] * 25]
        expect(page.locator("#status")).to_have_text("Thinking…")
    print_header("While the agent thinks", "Median ms", "Longest ms")
    print_row(["A step back or forward", f"{median(delays):.0f}", f"{max(delays):.0f}"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--player", default="rollout", help="For go:size=9")
    player = parser.parse_args().player
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        page = browser.new_page()
        page.add_init_script(NOTE_DRAWINGS)
        large_files(page, Path(scratch))
        playback(page, Path(scratch))
        while_thinking(page, player)


if __name__ == "__main__":
    main()
