import ctypes
import json
import subprocess
import sys
from pathlib import Path

import hypothesis
import pytest
import torch

import elf

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=40
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


SIMULATOR = Path(__file__).parent.parent / "build/release/simulator/libelf_cuda.so"


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("there is no GPU")


@pytest.fixture(scope="session")
def simulator():
    """Makes cuda:0 and cuda:1 simulated GPUs, which run the CUDA kernels on the CPU."""
    if torch.cuda.is_available():
        pytest.skip("a process has either real GPUs or simulated ones")
    return ctypes.CDLL(str(SIMULATOR))


@pytest.fixture(scope="module", params=["simulated", pytest.param("cuda", marks=pytest.mark.cuda)])
def gpu(request):
    """Provides the device "cuda", and is the torch device for its tensors."""
    if request.param == "cuda":
        return "cuda"
    request.getfixturevalue("simulator")
    return "cpu"


class Program:
    """The installed `elf` program."""

    path = str(Path(sys.executable).with_name("elf"))

    def run(self, *words, stdin=""):
        command = [self.path, *map(str, words)]
        return subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=300)

    def output(self, *words, stdin=""):
        result = self.run(*words, stdin=stdin)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def error(self, *words, stdin=""):
        """The one line that a refusal prints."""
        result = self.run(*words, stdin=stdin)
        assert result.returncode == 1, result.stderr
        (line,) = result.stderr.splitlines()
        return line

    def start(self, *words):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen([self.path, *map(str, words)], text=True, **pipes)


@pytest.fixture(scope="session")
def program():
    return Program()


@pytest.fixture(scope="session")
def build():
    def build_folder(folder):
        for words in (["-S", folder, "-B", folder / "build"], ["--build", folder / "build"]):
            result = subprocess.run(["cmake", *words], capture_output=True, text=True)
            assert result.returncode == 0, result.stdout + result.stderr

    return build_folder


@pytest.fixture(scope="session")
def plugin(program, build, tmp_path_factory):
    """The game of `elf new-game`, as my_game."""
    folder = tmp_path_factory.mktemp("it's new") / "My-Game"
    path = json.loads(program.output("new-game", f"{folder}/", "--json"))["plugin"]
    build(folder)
    return Path(path)


@pytest.fixture(scope="session")
def model_path(tmp_path_factory):
    """An untrained Connect Four model."""
    torch.manual_seed(0)
    network = elf.networks.BoardNetwork("connect4", blocks=1, density=0.5).eval()
    example = torch.from_numpy(elf.Game("connect4").observe([""])["board"])
    path = tmp_path_factory.mktemp("model") / "model.safetensors"
    elf.compile(network, (example,), game="connect4").save(path)
    return path
