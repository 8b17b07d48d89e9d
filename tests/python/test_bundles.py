import functools
import pickle
import subprocess
import sys

import gymnasium

import elf
from elf import plugins

ELSEWHERE = """
import pickle, sys, elf
pickle.load(sys.stdin.buffer).load()
print(elf.Game("bundled_car").moves, elf.Game("bundled_lake").moves)
"""


def test_another_process_gets_our_games_without_our_files(tmp_path, monkeypatch):
    monkeypatch.setattr(plugins, "_files", {})
    (path := tmp_path / "car.py").write_text(
        "import elf, gymnasium\n"
        "elf.register_env('bundled_car', lambda: gymnasium.make('MountainCar-v0'))"
    )
    elf.load_plugin(path)
    elf.register_env("bundled_lake", functools.partial(gymnasium.make, "FrozenLake-v1"))
    bundle = pickle.dumps(plugins.bundle("Bundled_Lake"))
    path.write_text("raise SystemExit('another file of that name')")
    output = subprocess.check_output([sys.executable, "-c", ELSEWHERE], input=bundle)
    assert output.split() == [b"3", b"4"]
