"""Runs what needs Ray, torchrun or a disk of its own, in namespaces that have only loopback."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PYTEST = ["-m", "pytest", "--quiet", "--exitfirst", "-p", "no:cacheprovider"]
TORCHRUN = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
COMMANDS = {
    "ray": [*PYTEST, "tests/offline/on_ray.py"],
    "torchrun": [*TORCHRUN, *PYTEST, "tests/offline/on_torchrun.py"],
    "crashes": ["benchmarks/crashes.py", "--kills=5"],
}


@pytest.mark.parametrize("name", COMMANDS)
def test_offline(name):
    def run(*command):
        words = [ROOT / "scripts/offline", *command]
        return subprocess.run(words, cwd=ROOT, capture_output=True, text=True, timeout=900)

    if (probe := run("true")).returncode:
        pytest.skip(f"this machine allows no namespaces: {probe.stderr}")
    result = run(sys.executable, *COMMANDS[name])
    assert result.returncode == 0, result.stdout + result.stderr
