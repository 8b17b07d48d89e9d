"""`elf train`, which the C++ program hands over to Python."""

import argparse
import contextlib
import dataclasses
import importlib
import io
import itertools
import json
import re
import sys
import tomllib
from pathlib import Path
from typing import TypeVar

import tyro

from elf import Error, Game, _native, load_plugin

T = TypeVar("T")


def config_file_words(path: Path, *, with_game: bool) -> list[str]:
    """The command-line words that a TOML file of options stands for."""
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise Error(
            f'{path}: {error}; it must be TOML in UTF-8, with lines like algo = "ppo", '
            "minutes = 0.5 and quiet = true"
        ) from None
    words = []
    for key, value in settings.items():
        name = key.lower().replace("_", "-")
        items = list(map(str, value if isinstance(value, list) else [value]))
        if isinstance(value, dict):
            raise Error(f"{path}: options stand at the top level, and not under [{key}]")
        if isinstance(value, bool):
            words.append(f"--{name}" if value else f"--no-{name}")
        elif name == "game":
            words += items if with_game else []
        elif name == "plugin":
            words += [f"--plugin={item}" for item in items]
        else:
            words.append(f"--{name}={','.join(items)}")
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
        # tyro draws a titled box around its message, or rules between its parts.
        decoration = r"╭.*|\x1b\[[0-9;]*m|[\u2500-\u257f]|-{4,}"
        plain = re.sub(decoration, " ", complaint.getvalue())
        raise Error(plain) from None


def take_game(words: list[str]) -> tuple[list[str], list[str]]:
    """Any first word that is neither an option nor the value of one, and the other words."""
    switch = "--(no[-_])?(quiet|recurrent|edge[-_]bias|pooling|help)"
    for index, (before, word) in enumerate(itertools.pairwise(["", *words])):
        is_value = re.fullmatch("--[^=]+", before) and not re.fullmatch(switch, before)
        if not word.startswith("-") and not is_value:
            return [word], words[:index] + words[index + 1 :]
    return [], words


def default_algorithm(game: list[str], words: list[str]) -> str:
    if not game or Game(game[0]).searchable:
        return "alphazero"
    return "impala" if any(word.partition("=")[0] == "--ray" for word in words) else "ppo"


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
    parser.add_argument(
        "--json", action=argparse.BooleanOptionalAction, help="Print the result as JSON."
    )
    options, rest = parser.parse_known_args(words)
    if options.config:
        words = config_file_words(options.config, with_game=not take_game(rest)[0]) + words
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
    game, words = take_game(words)
    trainer = importlib.import_module(f"elf.{options.algo or default_algorithm(game, words)}")
    config = parse(trainer.Config, game + words)  # An unknown option would swallow a later GAME.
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
    except (MemoryError, RuntimeError) as error:
        # Torch has no type of its own for this on a CPU.
        if isinstance(error, RuntimeError) and "can't allocate memory" not in str(error):
            raise
        print("elf: out of memory; use a smaller network, batch or window", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
