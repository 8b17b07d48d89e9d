import re
from pathlib import Path

ROOT = Path(__file__).parent.parent
LAYERS = ["elf_core", "games", "collectors", "selfplay", "kernels", "models", "cli", "python"]


def includes(folder):
    for path in (ROOT / folder).rglob("*"):
        if path.suffix in (".h", ".cc", ".cu", ".cuh"):
            for header in re.findall(r'^#include [<"]([^>"]+)', path.read_text(), re.MULTILINE):
                yield path.relative_to(ROOT), header


def test_each_folder_includes_only_those_before_it():
    for index, layer in enumerate(LAYERS):
        found = list(includes(layer))
        assert found
        assert [pair for pair in found if pair[1].split("/")[0] in LAYERS[index + 1 :]] == []


def test_only_one_folder_includes_libtorch():
    users = {
        path.parent
        for layer in LAYERS
        for path, header in includes(layer)
        if header.startswith(("torch/", "ATen/", "c10/", "models/torch/"))
    }
    assert users == {Path("models/torch")}
