"""Models, collectors and commands on a GPU, and on two simulated ones."""

import copy
import json

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from models_support import Function, assert_same, shaken
from torch import nn

import elf
from elf import Channel, Context
from elf.networks import BoardNetwork, ResidualBlock

TOLERANCES = {"float32": 2e-5, "float16": 4e-3, "bfloat16": 3e-2}


def edge_bias(layers, x):
    edges = layers["edges"]
    gain, bias = (p[edges.classes.long() - 1].movedim(-1, 0) for p in (edges.gain, edges.bias))
    return torch.where(edges.classes > 0, gain * x + bias, x)


def exactly(module, *inputs):
    exact = copy.deepcopy(module)
    for parent in list(exact.modules()):
        for name, layer in parent.named_children():
            if hasattr(layer, "to_dense"):
                setattr(parent, name, layer.to_dense())
            elif isinstance(layer, elf.nn.EdgeBias):
                setattr(parent, name, Function(edge_bias, edges=layer))
    return exact.double()(*(x.double() for x in inputs))


def error_of(actual, exact):
    return float((actual.cpu() - exact.detach()).abs().max() / exact.detach().abs().max())


def test_a_tower_of_every_tile_matches_float64_and_keeps_rows_apart(gpu, tmp_path):
    blocks = [ResidualBlock(64, 1), ResidualBlock(64, 0.5, 32, (3, 4)), ResidualBlock(64, 0.25)]
    tower, x = shaken(nn.Sequential(*blocks)), torch.randn(11, 64, 3, 4)
    elf.compile(tower, x).save(tmp_path / "model")
    for precision, tolerance in TOLERANCES.items():
        model = elf.load(tmp_path / "model", device="cuda", precision=precision)
        whole = model(x.to(gpu))
        assert whole.device.type == gpu
        assert tolerance / 1000 < error_of(whole, exactly(tower, x)) < tolerance
        assert torch.equal(model(x[:1]), whole[:1].cpu())


@settings(max_examples=8)
@given(st.data())
def test_towers_with_any_skips_and_outputs(gpu, data):
    widths = data.draw(st.lists(st.sampled_from([5, 24, 24, 24]), min_size=4, max_size=8))
    layers = {
        str(n): nn.Conv2d(a, b, data.draw(st.sampled_from([1, 3])), padding="same")
        for n, (a, b) in enumerate(zip(widths, widths[1:], strict=False))  # noqa: RUF007
    }
    skips = [data.draw(st.integers(0, n)) for n in range(len(layers))]
    bends = [data.draw(st.sampled_from([torch.relu] * 5 + [torch.tanh])) for _ in layers]
    kept = data.draw(st.sets(st.integers(1, len(layers)), max_size=2)) | {len(layers)}

    def function(layers, x):
        values = [x]
        for layer, skip, bend in zip(layers.values(), skips, bends, strict=True):
            y = layer(values[-1])
            values.append(bend(y + values[skip] if values[skip].shape[1] == y.shape[1] else y))
        return [values[n] for n in sorted(kept)]

    module, x = Function(function, **layers), torch.randn(7, widths[0], 5, 4)
    model = elf.compile(module, x, device="cuda", precision="float16", strict=True)
    for actual, exact in zip(model(x), exactly(module, x), strict=True):
        assert error_of(actual, exact) < TOLERANCES["float16"]


def test_new_weights_keep_the_graphs_and_a_new_layout_does_not(simulator):
    first, second = (shaken(ResidualBlock(32, 0.5)) for _ in range(2))
    second.first.layout, second.second.layout = first.first.layout, first.second.layout
    x = torch.randn(5, 32, 3, 3)
    old = elf.compile(first, x, device="cuda", precision="float16")
    graphs, towers = simulator.graphs_made(0), simulator.towers_run(0)
    new = old.with_weights(second.state_dict())
    for model, module in [(new, second), (old, first), (new, second)]:
        assert error_of(model(x), exactly(module, x)) < TOLERANCES["float16"]
    assert (simulator.graphs_made(0), simulator.towers_run(0)) == (graphs, towers + 3)

    second.first.prune(0.5)
    new.update(second)
    assert error_of(new(x), exactly(second, x)) < TOLERANCES["float16"]
    assert simulator.graphs_made(0) == graphs + 1


def test_shards_of_given_sizes_and_operations_left_to_libtorch(gpu):
    module = Function(
        lambda layers, x: layers["b"](layers["a"](x).sort().values),
        a=nn.Linear(6, 20),
        b=nn.Linear(20, 3),
    )
    model = elf.compile(module, torch.randn(2, 6), device="cuda", batch_sizes=[2, 5], threads=2)
    for rows in (0, 1, 3, 5, 6, 23):
        x = torch.randn(rows, 6)
        assert_same(model(x.to(gpu)).cpu(), module(x))


def test_tensors_are_read_and_written_where_they_lie(gpu):
    layer, x = nn.Linear(6, 3), torch.randn(9, 6)
    model = elf.compile(layer, x, device="cuda")

    def run(x):
        def allocate(shape, dtype):
            return torch.empty(shape, dtype=getattr(torch, dtype), device=gpu)

        return model.native.run_on_tensors([x.to(gpu)], allocate, model._pool, 0)[0].cpu()

    assert_same(run(x), layer(x))
    with pytest.raises(elf.Error, match=r"must be float32 \[batch, 6\]"):
        run(x[:, :5])


def test_a_model_that_overflows_sixteen_bits_is_refused(gpu):
    layer = nn.Linear(8, 8)
    layer.weight.detach().mul_(1e7)
    with pytest.raises(elf.Error, match="use the precision float32"):
        elf.compile(layer, torch.randn(2, 8), device="cuda", precision="float16")


def test_running_out_of_memory_is_an_error_after_which_the_model_works(simulator):
    module = Function(lambda _, x: x[:, None].expand(-1, 4096, -1).tanh().sum(1))
    model = elf.compile(module, torch.randn(2, 8), device="cuda", batch_sizes=[3, 4096])
    with pytest.raises(elf.Error, match="cuda:0 is out of memory"):
        model(torch.randn(4, 8))
    x = torch.randn(1, 8)
    assert error_of(model(x), module(x.double())) < 1e-4


def test_a_channels_model_answers_on_every_gpu(simulator, model_path):
    def actions(device):
        model = elf.load(model_path, device=device)
        channels = {
            "actor": Channel(4, model=model, greedy=True),
            "train": Channel(8, inputs=["game", "step", "action"]),
        }
        seen = []
        with Context("connect4", 4, channels, episodes=1, tensors="numpy") as context:
            for batch in context:
                seen += np.column_stack([batch[key][0] for key in batch.keys()]).tolist()  # noqa: SIM118
        return sorted(seen)

    before = [simulator.graphs_replayed(index) for index in (0, 1)]
    assert actions("cuda:0,cuda:1") == actions("cpu") != []
    assert all(simulator.graphs_replayed(index) > before[index] + 7 for index in (0, 1))


@pytest.mark.cuda
def test_batches_arrive_on_the_gpu_for_the_callers_stream():
    def observations(device):
        seen = []
        channels = {"actor": Channel(8, replies=["action"])}
        with Context("cartpole", 8, channels, devices=device, episodes=1, tensors="torch") as games:
            for batch in games:
                x = batch[batch.keys()[0]][0]
                assert x.device.type == device
                seen.append(x)
                batch.reply(action=(x[:, 0] > 0).long())
        return sorted(torch.cat(seen).tolist())

    with torch.cuda.stream(torch.cuda.Stream()):
        assert observations("cuda") == observations("cpu")


def test_the_commands_give_the_cpus_answers(gpu, program, monkeypatch, request, tmp_path):
    game = "go:size=5"
    network = shaken(BoardNetwork(game, blocks=2, channels=16, pooling=True))
    example = tuple(map(torch.from_numpy, elf.Game(game).observe([""]).values()))
    elf.compile(network, example, game=game).save(path := tmp_path / "model")
    if gpu == "cpu":
        monkeypatch.setenv("LD_PRELOAD", request.getfixturevalue("simulator")._name)
    devices = "cuda:0,cuda:1" if gpu == "cpu" else "cuda"

    def values(*options):
        words = "analyze", game, "--model", path, "--simulations", 0, *options
        lines = program.output(*words, stdin="A1\nB2 C3\nC3 D4 pass\n").splitlines()
        return np.array([[each["value"], *each["policy"][:9]] for each in map(json.loads, lines)])

    expected = values()
    np.testing.assert_allclose(values("--device", devices), expected, atol=0.01)
    np.testing.assert_allclose(
        values("--device", "CUDA", "--precision", "float32"), expected, atol=2e-4
    )
    assert "genmove" in program.output(
        "gtp", "--model", path, "--device", devices, stdin="list_commands\n"
    )
    assert "this machine has" in program.error("inspect", path, "--device", "cuda:99")


def test_self_play_is_the_same_over_several_devices(program, model_path, tmp_path):
    def records(devices):
        out = tmp_path / f"{len(devices)}.jsonl"
        options = "--games", 12, "--simulations", 8, "--device", devices, "--out", out
        program.output("selfplay", "connect4", "--model", model_path, *options)
        return out.read_text()

    assert records("cpu:0,cpu:1,cpu:2") == records("cpu")
