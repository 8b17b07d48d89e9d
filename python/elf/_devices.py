"""The names of devices, and the way of a batch to one."""

import functools
import importlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from numpy.typing import NDArray

if TYPE_CHECKING:
    import torch

Devices: TypeAlias = "str | torch.device | Sequence[str | torch.device]"


def device_names(devices: Devices) -> list[str]:
    """As torch spells them, with the number of each GPU. A string may list several."""
    given = devices if isinstance(devices, list | tuple) else [devices]
    names = (name.strip().lower() for each in given for name in str(each).split(","))
    return ["cuda:0" if name == "cuda" else name for name in names if name]


class TorchTensors:
    """Turns a batch's arrays into tensors, on a GPU if the batch is for one."""

    def __init__(self, devices: Sequence[str]) -> None:
        self._torch = importlib.import_module("torch")
        self._devices = devices
        self._stream_of = functools.cache(self._torch.cuda.Stream)

    def __call__(self, array: NDArray[Any], index: int | None) -> Any:
        tensor = self._torch.from_numpy(array)
        if index is None or not (device := self._devices[index]).startswith("cuda"):
            return tensor
        # On a stream of its own, the copy overlaps the caller's work. It ends before the games can
        # write to the batch again.
        with self._torch.cuda.stream(self._stream_of(device)):
            tensor = tensor.to(device)
        tensor.record_stream(self._torch.cuda.current_stream(device))
        return tensor
