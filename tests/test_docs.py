"""Runs the examples of the README and of each page, in order, with short trainings."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import elf

ROOT = Path(__file__).parent.parent
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text())], ids=lambda page: page.name
)
def test_examples_run(page, tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for language, code in EXAMPLE.findall(page.read_text()):
        quick = re.sub(r"(minutes[ =])[0-9.]+", r"\g<1>0.02", code)
        shell = [sys.executable] if language == "python" else ["bash", "-eo", "pipefail"]
        result = subprocess.run(
            [*shell, "-c", quick],
            cwd=tmp_path,
            env=os.environ | {"PATH": path},
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, f"{code}\n{result.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_python_reference_lists_every_name():
    listed = set(re.findall(r"`(\w+)`", (ROOT / "docs/python.md").read_text()))
    assert set(elf.__all__) - listed == set()


@pytest.mark.parametrize("script", sorted((ROOT / "scripts").glob("*.py")), ids=lambda p: p.name)
def test_example_scripts_learn(script, tmp_path):
    goal = {
        "collect": r"then (\d+)",
        "train_cartpole": r"(\d+) after",
        "train_self_play": r"\+0\.(\d+) against random",
    }
    result = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    # Random play gets 22 in CartPole, and 0.00 in Connect Four.
    assert int(re.search(goal[script.stem], result.stdout)[1]) >= 50
