import functools
import hashlib
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import elf

ROOT = Path(__file__).parents[2]
TEMPLATE = (ROOT / "cli/template/tictactoe.cc").read_text()


def test_a_new_game_is_short_and_passes_its_own_tests(plugin):
    assert len((plugin.parents[1] / "my_game.cc").read_text().splitlines()) <= 80
    result = subprocess.run(["ctest", "--test-dir", plugin.parent], capture_output=True, text=True)
    assert "100% tests passed, 0 tests failed out of 3" in result.stdout


def test_new_game_refuses_a_used_folder_and_an_unfit_name(program, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/notes").write_text("keep")
    assert "already holds something" in program.error("new-game", tmp_path / "mine")
    assert "already registered" in program.error("new-game", tmp_path / "connect4")
    assert "letters, digits" in program.error("new-game", tmp_path / 'a"b')
    assert [path.name for path in tmp_path.rglob("*")] == ["mine", "notes"]


def test_every_command_and_interface_takes_it(program, plugin, monkeypatch):
    monkeypatch.chdir(plugin.parent)
    game = ("my_game", "--plugin", plugin.name)
    assert "my_game: Three in a row" in program.output("games", *game[1:], *game[1:])
    assert json.loads(program.output("match", *game, "rollout", "random", "--json"))["score"] > 0.6
    assert (
        json.loads(program.output("analyze", *game, "--model", "uniform", stdin="1425"))["move"]
        == "3"
    )
    assert "steps/s" in program.output("bench", *game, "--seconds", 0.01)
    assert elf.load_plugin(plugin) == elf.load_plugin(plugin.name) == ["my_game"]
    assert elf.make_vec("my_game", 3).reset()[0].shape == (3, 2, 3, 3)
    assert elf.make_aec("my_game").action_space("player_1").n == 9


def losing_lines(model):
    """The sequences of opposing moves that beat the raw policy, by rules written out here."""
    lines = [[0, 1, 2], [3, 4, 5], [6, 7, 8], [0, 3, 6], [1, 4, 7], [2, 5, 8], [0, 4, 8], [2, 4, 6]]

    @functools.cache
    def losses(own, other, to_move):
        free = [cell for cell in range(9) if cell not in own | other]
        if any(other.issuperset(line) for line in lines):
            return 1
        if not free or any(own.issuperset(line) for line in lines):
            return 0
        if not to_move:
            return sum(losses(own, other | {cell}, True) for cell in free)
        board = np.array([[cell in marks for cell in range(9)] for marks in (own, other)], "u1")
        logits = model(board.reshape(1, 2, 3, 3))["policy"][0]
        return losses(own | {max(free, key=lambda cell: logits[cell])}, other, False)

    return sum(losses(frozenset(), frozenset(), first) for first in (True, False))


def test_its_raw_policy_learns_to_lose_to_nothing(program, plugin, tmp_path):
    elf.load_plugin(plugin)

    def train(minutes):
        result = elf.alphazero.train(elf.alphazero.Config("my_game", minutes, tmp_path, quiet=True))
        return losing_lines(elf.load(result.model))

    assert train(0) > 20
    assert any(train(0.2) == 0 for _ in range(10))
    model = tmp_path / "model.safetensors"
    assert "needs its plug-in" in program.error("match", "my_game", model, "random")


FAULTS = {
    "unwritten": (
        "planes[9 + cell] = has(1 - player, cell);",
        "",
        "leaves element [1, 0, 0] of 'board' unwritten",
    ),
    "bounds": (
        "planes[cell] = has(player, cell);",
        "planes[cell] = 2 * has(player, cell);",
        "outside its bounds of 0 to 1",
    ),
    "mask": (
        "!has(0, cell) && !has(1, cell)",
        "!has(1 - mover(), cell)",
        "the legal mask is wrong",
    ),
    "shared": (
        "std::array<int, 2> marks_{};",
        "std::shared_ptr<std::array<int, 2>> own_{new std::array<int, 2>()};",
        "a copy shares state",
    ),
    "seed": (
        "moves_ = 0;\n  }",
        "moves_ = 0;\n    static std::mt19937 own;\n    marks_[1] = 1 << own() % 9;\n  }",
        "some chance ignores the seed",
    ),
    "endless": (
        "{ marks_[moves_++ % 2] |= 1 << cell; }",
        "{ marks_ = {}, marks_[0] = 1 << cell; }",
        "the game never ends",
    ),
    "crash": (
        "{ marks_[moves_++ % 2] |=",
        "{ if (moves_ == 2) std::abort(); marks_[moves_++ % 2] |=",
        "crashes: Aborted",
    ),
    "hang": ("marks_ = {};", "for (;;) pause();", "`reset` does not return within 1 s"),
}


@pytest.fixture(scope="module")
def faulty(program, build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugins") / "faulty"
    program.output("new-game", folder)
    source = '#include <unistd.h>\n#include <random>\n#include "elf_core/registry.h"\n'
    for name, (old, new, _) in FAULTS.items():
        assert TEMPLATE.count(old) == 1
        game = TEMPLATE.replace(old, new).replace("tictactoe", name)
        if name == "shared":
            game = game.replace("marks_", "(*own_)")
        source += game.replace("namespace {", f"namespace {name}_game {{")
    (folder / "faulty.cc").write_text(source)
    lists = folder / "CMakeLists.txt"
    lists.write_text(lists.read_text().replace("Release", "Debug"))
    build(folder)
    return folder / "build/faulty.so"


@pytest.mark.parametrize("name", FAULTS)
def test_check_explains_a_planted_fault(program, faulty, name):
    command = ("check", name, "--plugin", faulty, "--patience", 1, "--seed", 40)
    message = program.error(*command)
    assert FAULTS[name][2] in message
    assert re.search(r"\(seed 4\d, (before any move|after the moves( \d)+)\)$", message)
    assert message == f"elf: {json.loads(program.run(*command, '--json').stdout)['fault']}"


def test_an_unfit_file_gets_a_clear_error(program, plugin, tmp_path):
    def refusal(path):
        with pytest.raises(elf.Error) as error:
            elf.load_plugin(path)
        assert str(error.value) in program.error("games", "--plugin", plugin, "--plugin", path)
        return str(error.value)

    elf.load_plugin(plugin)
    other = tmp_path / "other.so"
    other.write_bytes(re.sub(rb"(plug-in interface )\d", rb"\g<1>9", plugin.read_bytes()))
    assert "built for version 9 of the plug-in interface" in refusal(other)
    other.write_bytes(plugin.read_bytes()[:-1])
    assert "cut short" in refusal(other)
    twin = shutil.copy(plugin, tmp_path / "twin.so")
    assert "a game named 'my_game' is already registered" in refusal(twin)
    assert "no plug-in" in refusal(sys.modules["numpy._core._multiarray_umath"].__file__)
    assert "not a shared library" in refusal(ROOT / "README.md")
    assert "not a file" in refusal(tmp_path)
    assert "no such file" in refusal(tmp_path / "absent.so")


def test_the_interface_version_follows_the_installed_headers(program):
    folder = Path(program.output("--cmake-dir").strip()).with_name("include")
    text = "".join(path.read_text() for path in sorted(folder.glob("elf_core/*.h")))
    digest = hashlib.sha256(re.sub(r"//.*|\s", "", text).encode()).hexdigest()[:16]
    # If a compiled plug-in could notice the change, raise kInterfaceMark as well as this digest.
    assert (re.search(r"plug-in interface (\d+)", text)[1], digest) == ("3", "7369687331094330")
