"""Compiled models beside eager PyTorch, AOTInductor and ONNX Runtime, on one thread."""

import contextlib
import copy
import dataclasses
import functools
import io
import tempfile
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal

import onnxruntime
import torch
import torch._inductor.config
import tyro
from timing import median_seconds, print_header, print_row
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves, tree_map
from tower import as_dense, make_tower
from zoo import ZOO, build, perceptron

import elf

Part = Literal["agreement", "zoo", "peers", "costs"]
Call = Callable[[], object]


@dataclasses.dataclass(frozen=True)
class Options:
    """Needs the packages of `scripts/setup bench`."""

    parts: tuple[Part, ...] = ("agreement", "zoo", "peers", "costs")


def saved_and_loaded(
    module: nn.Module, inputs: Any, folder: Path, batch_axes: Any = 0
) -> elf.Model:
    elf.compile(module, inputs, batch_axes=batch_axes).save(folder / "model")
    return elf.load(folder / "model", threads=1)


def agreement(folder: Path) -> None:
    print_header(
        "Model", "Compiled", "Self-check", "Worst error at batches 0, 1, 7, 64, 65 and 1,000"
    )
    for name, case in ZOO.items():
        module = build(case)
        model, worst = saved_and_loaded(module, case.inputs(2), folder, case.batch_axes), 0.0
        for rows in (0, 1, 7, 64, 65, 1000):
            inputs = case.inputs(rows)
            for ours, exact in zip(
                tree_leaves(model(*inputs)), tree_leaves(module(*inputs)), strict=True
            ):
                assert (ours.shape, ours.dtype) == (exact.shape, exact.dtype)
                if rows:  # A masked logit is so large that it would hide every error.
                    scale = exact[exact.abs() < 1e8].abs().max()
                    worst = max(worst, float((ours - exact).abs().max() / scale))
        report = model.report()
        print_row([name, f"{report.compiled_share:.0%}", report.check, f"{worst:.0e}"])


def onnx_runtime(module: nn.Module, inputs: tuple[Any, ...], folder: Path) -> Call:
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        torch.onnx.export(torch.export.export(module, inputs), (), folder / "model.onnx")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(folder / "model.onnx", options)
    feed = {
        port.name: x.contiguous().numpy()
        for port, x in zip(session.get_inputs(), tree_leaves(inputs), strict=True)
    }
    return functools.partial(session.run, [port.name for port in session.get_outputs()], feed)


def aot_inductor(module: nn.Module, x: Tensor, folder: Path, freezing: bool) -> Call:
    """For this one batch size, and called below its Python wrapper."""
    with torch._inductor.config.patch(freezing=freezing), warnings.catch_warnings(action="ignore"):
        package = str(Path(tempfile.mkdtemp(dir=folder), "model.pt2"))
        torch._inductor.aoti_compile_and_package(
            torch.export.export(module, (x,)), package_path=package
        )
    loader = torch._inductor.aoti_load_package(package, run_single_threaded=True).loader
    return lambda: loader.run([x])


def channels_last(module: nn.Module, inputs: tuple[Any, ...]) -> Call:
    def turned(x: Tensor) -> Tensor:
        is_planes = x.dim() == 4 and x.shape[1] != x.shape[2]
        return x.contiguous(memory_format=torch.channels_last) if is_planes else x

    twin = copy.deepcopy(module).to(memory_format=torch.channels_last)
    return functools.partial(twin, *tree_map(turned, inputs))


def micro(seconds: float) -> str:
    return f"{seconds * 1e6:,.{int(seconds < 1e-4)}f}"


def zoo(folder: Path) -> None:
    print_header(
        "Model, in µs", "Batch", "Eager", "ONNX Runtime", "elf", "Over eager", "Over the best"
    )
    for name, case in ZOO.items():
        module = build(case)
        model = saved_and_loaded(module, case.inputs(2), folder, case.batch_axes)
        for rows in (1, 64):
            inputs = case.inputs(rows)
            calls: list[Call] = [functools.partial(module, *inputs), channels_last(module, inputs)]
            calls += [onnx_runtime(module, inputs, folder), functools.partial(model, *inputs)]
            rounds = 2 if name == "ResNet-18" and rows > 1 else 7
            *orders, onnx, ours = median_seconds(calls, rounds)
            eager = min(orders)
            gains = f"{eager / ours:.1f}×", f"{min(eager, onnx) / ours:.1f}×"
            print_row([name, rows, *map(micro, (eager, onnx, ours)), *gains])


def peers(folder: Path) -> None:
    print_header(
        "Model, in µs",
        "Batch",
        "Eager",
        "AOTInductor",
        "ONNX Runtime",
        "elf, tensors",
        "elf, arrays",
    )
    cases: list[tuple[str, nn.Module, Tensor]] = []
    for blocks, channels, *board in ((6, 96, 9, 9), (4, 64, 8, 8)):
        x = torch.randn(64, channels, *board).contiguous(memory_format=torch.channels_last)
        cases.append(
            (
                f"Tower {blocks}×{channels}, {board[0]}×{board[1]}",
                as_dense(make_tower(blocks, channels, 1)),
                x,
            )
        )
    for sizes, activation in (((4, 64, 64, 2), nn.Tanh), ((32, 256, 256, 8), nn.ReLU)):
        name = "MLP " + "-".join(map(str, sizes))
        cases += [
            (name, perceptron(*sizes, activation=activation), torch.randn(rows, sizes[0]))
            for rows in (1, 8, 64)
        ]
    for name, module, x in cases:
        model = saved_and_loaded(module.eval(), x, folder)
        calls: list[Call] = [
            functools.partial(module, x),
            *(aot_inductor(module, x, folder, freezing) for freezing in (True, False)),
            onnx_runtime(module, (x,), folder),
        ]
        calls += [functools.partial(model, x), functools.partial(model.run, x.numpy())]
        times = median_seconds(calls, 9 if x.dim() == 4 else 40)
        times[1:3] = [min(times[1:3])]
        ours = [f"{micro(seconds)} ({min(times[:3]) / seconds:.1f}×)" for seconds in times[3:]]
        print_row([name, len(x), *map(micro, times[:3]), *ours])


def costs(folder: Path) -> None:
    print_header("Tower 6×96, 9×9", "Load, compile and check", "Weight swap")
    x = torch.randn(1024, 96, 9, 9)
    full, sparse = (make_tower(6, 96, density) for density in (1, 0.25))
    for name, tower in {"torch.nn": as_dense(full), "Full layout": full, "25%": sparse}.items():
        model = saved_and_loaded(tower, x[:2], folder)
        load = functools.partial(elf.load, folder / "model", threads=1)
        times = median_seconds([load, functools.partial(model.update, tower)])
        print_row([name, *(f"{seconds * 1e3:.1f} ms" for seconds in times)])

    def run_each(model: elf.Model, parts: Sequence[Tensor]) -> list[object]:
        return [model(part) for part in parts]

    print_header("Shards of the 25% tower", "A batch of 1,000, over the same work in whole shards")
    for sizes in ((), (64,)):
        model = elf.compile(sparse, x[:2], threads=1, batch_sizes=sizes)
        size = model.report().segments[0].batch_sizes[-1]
        parts = x.split(size)[: -(-1000 // size)]
        whole, shards = median_seconds(
            [functools.partial(model, x[:1000]), functools.partial(run_each, model, parts)]
        )
        print_row([f"{size}, padded" if sizes else f"Up to {size}", f"{whole / shards - 1:+.1%}"])


def main(options: Options) -> None:
    parts = {"agreement": agreement, "zoo": zoo, "peers": peers, "costs": costs}
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        for part in options.parts:
            torch.manual_seed(0)
            parts[part](Path(folder))


if __name__ == "__main__":
    main(tyro.cli(Options))
