"""Runs the `elf` program that is installed beside this Python."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

ELF = str(Path(sys.executable).with_name("elf"))


def output(*command: object, stdin: str = "") -> str:
    """Of any command. Its stderr is shown only if it fails."""
    done = subprocess.run(list(map(str, command)), input=stdin, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr or f"{command[0]} ended with status {done.returncode}")
    return done.stdout


def result_of(*words: object) -> Any:
    return json.loads(output(ELF, *words, "--json"))
