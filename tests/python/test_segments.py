"""The partitioner, the fallback, the self-check and the sharder, as a user meets them."""

import json
import subprocess
import sys

import pytest
import torch
from models_support import Function, assert_same, reasons
from torch import nn

import elf

pytestmark = pytest.mark.filterwarnings("ignore:only .* of the operations")


def outline(model):
    return [(s.compiled, [o.name for o in s.operations]) for s in model.report().segments]


def linears(function, count=3):
    return Function(function, **{name: nn.Linear(8, 8) for name in "abc"[:count]})


def compiled(module, **settings):
    model = elf.compile(module, torch.randn(2, 8), **settings)
    for rows in (1, 5, 130):
        x = torch.randn(rows, 8)
        assert_same(model(x), module(x))
    return model


def detour(layers, x):
    y = layers["a"](x)
    return layers["b"](y.sin()) + layers["c"](y)


def test_segments_grow_past_an_unsupported_operation_but_never_around_it():
    assert outline(compiled(linears(detour))) == [
        (True, ["linear", "linear_2"]),
        (False, ["sin"]),
        (True, ["linear_1", "add"]),
    ]


def test_names_and_the_minimum_size_decide_what_is_compiled(tmp_path):
    module = linears(detour)
    assert list(reasons(compiled(module, no_fuse=["layers.c"]))) == ["sin", "linear_2"]
    model = compiled(module, no_fuse=["aten.linear"], force_fuse=["linear_1"])
    assert reasons(model)["linear"] == "it is named in no_fuse"
    assert outline(model)[-1] == (True, ["linear_1", "add"])
    model.save(tmp_path / "model")
    assert outline(elf.load(tmp_path / "model")) == outline(model)
    assert "fewer than 3 operations" in reasons(compiled(module, minimum_segment_size=3))["add"]
    with pytest.raises(elf.Error, match=r"is named 'layers\.d'"):
        compiled(module, no_fuse=["layers.d"])


def test_a_segment_without_a_product_is_dropped_unless_forced():
    module = linears(lambda layers, x: layers["a"](x).sin().relu(), 1)
    assert "no product" in reasons(compiled(module))["relu"]
    assert list(reasons(compiled(module, force_fuse=["relu"]))) == ["sin"]


def test_a_refusal_costs_only_its_segment_and_gives_all_its_reasons():
    def function(layers, x):
        y = layers["a"](x)
        return y.sin(), torch.cat([y.cos(), x[:1]]).relu()

    model = compiled(linears(function, 1), force_fuse=["relu"])
    assert (True, ["linear"]) in outline(model)
    for part in ("an input 'cat' whose shape", "an output 'relu' whose shape", "'relu' by force"):
        assert part in reasons(model)["relu"]


def test_strict_mode_lists_what_is_left_and_a_small_share_warns():
    with pytest.raises(elf.Error, match=r"'sin' \(aten.sin.default\) in segment 2: .* no kernel"):
        compiled(linears(detour), strict=True)
    with pytest.warns(UserWarning, match="only 33% of the operations"):
        compiled(linears(lambda layers, x: layers["a"](x).sin().cos(), 1))


def test_a_segment_that_disagrees_falls_back_also_after_loading_and_new_weights(tmp_path):
    # In float32 the sum rounds y away, which the folded constants do not.
    module = linears(lambda layers, x: layers["b"]((layers["a"](x) + 1e9 - 1e9).cos()), 2)
    model = compiled(module)
    model.save(tmp_path / "model")
    model.update(module)
    for each in (model, elf.load(tmp_path / "model")):
        assert "disagreed with the uncompiled graph" in reasons(each)["linear"]
        assert outline(each)[-1] == (True, ["linear_1"])


def test_a_saved_model_checks_itself_without_libtorch(model_path):
    code = (
        "import sys, elf; print(elf.load(sys.argv[1], strict=True).report().check, "
        "'libtorch' in open('/proc/self/maps').read())"
    )
    assert subprocess.check_output([sys.executable, "-c", code, model_path]) == b"passed False\n"


def test_rows_that_influence_each_other_are_never_padded_or_split():
    def function(layers, x):
        y = layers["a"](x)
        mixed = (
            y.softmax(0),
            y - y.mean(0),
            y.flip(0),
            torch.stack([y, x]).flatten().view(-1, 2, 8)[:, 0],
            (y @ y.T) @ y / y.shape[0],
        )
        return [layers["b"](z) for z in mixed], y.sum(0)

    model = compiled(linears(function, 2), batch_sizes=[4], threads=2)
    assert reasons(model)["softmax"] == reasons(model)["flip"] == "its rows influence each other"
    assert "it moves elements between rows" in reasons(model).values()
    assert "on the whole batch" in str(model.report())


@pytest.mark.parametrize("batch_sizes", [(), (4,), (8, 1, 64)])
def test_any_axis_may_be_the_batch_and_an_input_may_have_none(batch_sizes):
    def function(layers, history, seen):
        # The table is as long as the example's batch, and must not be taken for one.
        y = layers["a"](history.permute(1, 2, 0)) + seen["table"]
        return (y * seen["reward"][:, None, None]).permute(2, 1, 0), {"sum": y.sum((1, 2))}

    def inputs(rows):
        return torch.randn(8, rows, 3), {"table": torch.randn(3, 8), "reward": torch.randn(rows)}

    module, axes = linears(function, 1), (1, {"table": None, "reward": 0})
    model = elf.compile(module, inputs(3), batch_axes=axes, batch_sizes=batch_sizes, strict=True)
    (segment,) = model.report().segments
    assert [port.batch_axis for port in segment.inputs + segment.outputs] == [1, -1, 0, 2, 0]
    assert all(port.shared for port in segment.inputs + segment.outputs)
    for rows in (0, 1, 3, 4, 10, 64, 65, 1000):
        given = inputs(rows)
        assert_same(model(*given), module(*given))
    with pytest.raises(elf.Error, match=r"has a batch of 10, but .* has one of 4"):
        model(inputs(4)[0], inputs(10)[1])
    with pytest.raises(elf.Error, match=r"takes a dict of \['table', 'reward'\], not \['table'\]"):
        model(inputs(4)[0], {"table": torch.ones(3, 8)})


def test_constants_are_folded_and_follow_new_weights():
    def function(layers, x):
        return x @ (layers["a"].weight @ layers["b"].weight).sin() + torch.arange(8)

    module = linears(function, 2)
    model = compiled(module, strict=True)
    assert outline(model) == [(True, ["matmul_1", "add"])]
    module.layers["a"].reset_parameters()
    model.update(module)
    assert_same(model(x := torch.randn(3, 8)), module(x))


def test_inspect_shows_the_report_and_dumps_each_stage(program, tmp_path):
    compiled(linears(detour)).save(path := tmp_path / "model")
    text = program.output("inspect", path, "--dump", tmp_path / "dump")
    for part in ("80% of", "Self-check: passed", "MB of weights", "at a batch of 64", "no kernel"):
        assert part in text
    assert sorted(p.name for p in (tmp_path / "dump").iterdir()) == [
        *("1-parsed.txt", "2-folded.txt", "3-traced.txt", "4-partitioned.txt"),
        *("segment-1", "segment-3"),
    ]
    assert "gain and bias, plus" in (tmp_path / "dump/segment-3/5-program.txt").read_text()
    assert "not a new or empty folder" in program.error("inspect", path, "--dump", tmp_path)
    assert "not compiled" in program.error("inspect", path, "--strict")
    first, second, _ = json.loads(program.output("inspect", path, "--json"))["segments"]
    assert first["weight_bytes"] == 2 * 8 * 8 * 4
    assert second["run_seconds"] > 0


def test_a_model_that_takes_a_dict_gets_a_games_observations_by_name():
    game = elf.Game("cartpole")
    (name,) = [spec.name for spec in game.observations]

    def policy(key):
        def function(layers, seen):
            return layers["a"](seen[key]).split([2, 1], 1)

        return elf.compile(Function(function, a=nn.Linear(4, 3)), {key: torch.ones(2, 4)})

    assert elf.evaluate(game, policy(name), 3).min() > 5
    with pytest.raises(elf.Error, match="takes 'other', which cartpole does not give"):
        elf.evaluate(game, policy("other"), 3)
