"""Runs each contender in a process of its own, since the peers need packages that conflict."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any


class Contest:
    """`contenders` take plain arguments and return a plain result. Each runs on one core."""

    def __init__(
        self, parser: argparse.ArgumentParser, contenders: Mapping[str, Callable[..., Any]]
    ) -> None:
        if sys.argv[1:2] == ["--contender"]:
            os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
            result = contenders[sys.argv[2]](*json.loads(sys.argv[3]))
            print(f"\n{json.dumps(result)}", flush=True)
            os._exit(0)  # Some peers leave threads running.
        parser.add_argument(
            "--python",
            action="append",
            default=[],
            metavar="PEER=PATH",
            help="The interpreter that has a peer. The default is this one.",
        )
        self.options = parser.parse_args()
        self._pythons = dict(pair.split("=", 1) for pair in self.options.python)

    def run(self, name: str, *arguments: Any) -> Any:
        """None, after saying why, if the contender is not installed."""
        python = self._pythons.get(name, sys.executable)
        script = Path(sys.argv[0]).absolute()
        command = [
            str(Path(python).absolute()),
            str(script),
            "--contender",
            name,
            json.dumps(arguments),
        ]
        with tempfile.TemporaryDirectory() as folder:  # Some leave files where they run.
            done = subprocess.run(command, capture_output=True, text=True, cwd=folder)
        if done.returncode == 0:
            return json.loads(done.stdout.splitlines()[-1])
        if "ModuleNotFoundError" not in done.stderr:
            sys.exit(done.stderr)
        print(f"{name}: {done.stderr.splitlines()[-1]}", file=sys.stderr)
        return None
