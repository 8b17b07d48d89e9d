"""Loads the C++ operators into torch."""

from pathlib import Path

import torch

from elf import _native

if torch.__version__.split(".")[:2] != _native.TORCH_VERSION.split(".")[:2]:
    raise ImportError(
        f"elf-rl was built for torch {_native.TORCH_VERSION}, but {torch.__version__} is "
        "installed; run scripts/setup again, or reinstall elf-rl with --no-build-isolation"
    )

torch.ops.load_library(str(Path(_native.__file__).with_name("libelf_torch.so")))
operators = torch.ops.elf
