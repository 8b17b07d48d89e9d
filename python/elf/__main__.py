"""`elf train`, which the C++ program hands over to Python."""

import argparse
import contextlib
import dataclasses
import importlib
import io
import json
import re
import sys
import tomllib
from pathlib import Path
from typing import TypeVar

import tyro

from elf import Error, Game, _native, load_plugin

T = TypeVar("T")


def config_file_words(path: Path) -> list[str]:
    """The command-line words that a TOML file of options stands for."""
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise Error(f"{path}: {error}") from None
    words = []
    for key, value in settings.items():
        name = key.lower().replace("_", "-")
        if isinstance(value, bool):
            words += [f"--{name}"] if value else []
        else:
            words += [
                f"--{name}={item}" for item in (value if isinstance(value, list) else [value])
            ]
    return words


def parse(config_type: type[T], words: list[str]) -> T:
    """Like tyro.cli, but a bad argument raises an Error of one line."""
    complaint = io.StringIO()
    try:
        with contextlib.redirect_stderr(complaint):
            return tyro.cli(config_type, args=words, prog="elf train")
    except SystemExit as stop:
        if not stop.code:
            raise
        # tyro draws a titled box around its message.
        plain = re.sub(r"╭.*|\x1b\[[0-9;]*m|[\u2500-\u257f]", " ", complaint.getvalue())
        raise Error(plain) from None


def default_algorithm(words: list[str]) -> str:
    # GAME is the first word that is neither an option nor the value of one.
    switches = "quiet", "recurrent", "edge-bias", "pooling", "help"
    flags = [f"--{prefix}{name}" for name in switches for prefix in ("", "no-")]
    for before, word in zip(["", *words], words, strict=False):
        is_value = before.startswith("--") and "=" not in before and before not in flags
        if not word.startswith("-") and not is_value:
            on_ray = any(each.partition("=")[0] == "--ray" for each in words)
            return "alphazero" if Game(word).searchable else "impala" if on_ray else "ppo"
    return "alphazero"


def train(words: list[str]) -> int:
    parser = argparse.ArgumentParser(
        "elf train",
        usage=argparse.SUPPRESS,
        add_help=False,
        allow_abbrev=False,
        exit_on_error=False,
    )
    parser.add_argument(
        "--algo",
        choices=["alphazero", "ppo", "impala", "supervised"],
        type=str.lower,
        help="The default is alphazero for a game that can be searched, and otherwise ppo, or "
        "impala with --ray.",
    )
    parser.add_argument(
        "--config", type=Path, help="A TOML file of options; the command line wins."
    )
    parser.add_argument(
        "--plugin", action="append", default=[], help="A shared library or a Python file of games."
    )
    parser.add_argument("--json", action="store_true", help="Print the result as JSON.")
    if path := parser.parse_known_args(words)[0].config:
        words = config_file_words(path) + words
    options, words = parser.parse_known_args(words)
    if {"-h", "--help"} & set(words):
        parser.print_help()

    if sys.stderr.isatty():
        print("Starting...", end="\r", file=sys.stderr, flush=True)
    # Slow, and so inside the reach of main's Ctrl-C handler.
    from elf.team import Team
    from elf.training import Interrupted

    for plugin in options.plugin:
        load_plugin(plugin)
    trainer = importlib.import_module(f"elf.{options.algo or default_algorithm(words)}")
    config = parse(trainer.Config, words)
    status = 0
    try:
        # Games and Ray may print, and stdout is for the result.
        with contextlib.redirect_stdout(sys.stderr):
            result = trainer.train(config)
    except Interrupted as interruption:
        result, status = interruption.result, 128 + interruption.signal
    if not Team.join().leads:
        return status
    if status:
        print("Stopped and saved. The same command resumes.", file=sys.stderr)
    if options.json:
        print(json.dumps(dataclasses.asdict(result), default=str))
    else:
        mean = "" if result.mean_return is None else f" Mean return: {result.mean_return:.4g}."
        print(
            f"Trained for {result.seconds:.1f} s. The run has {result.games:,} games and "
            f"{result.steps:,} steps.{mean} Model: {result.model}"
        )
    return status


def main() -> int:
    try:
        if sys.argv[1:2] != ["train"]:
            raise Error("Python runs only `train`; the `elf` program has the other commands")
        return train(sys.argv[2:])
    except (Error, ImportError, OSError, ValueError, argparse.ArgumentError) as error:
        if _native.USERS_CODE in getattr(error, "__notes__", ()):
            raise
        print("elf:", *str(error).split(), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
