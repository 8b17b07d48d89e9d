import contextlib
import dataclasses
import json
import math
import signal
import sys

import pytest
import safetensors.torch
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch import nn

import elf
import elf.__main__
from elf import alphazero, ladder, ppo, self_play, supply, training
from elf.monitor import Log
from elf.muon import Muon
from elf.nn import BlockSparseConv2d
from elf.nn.pruning import sparse_layers
from elf.run_folder import RunFolder

SMALL = alphazero.Config(
    "connect4:rows=4,columns=5", minutes=0.01, blocks=1, channels=16, opening_moves=6, quiet=True
)


def small(out, **changes):
    return dataclasses.replace(SMALL, out=out, **changes)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


class TakingTurns(supply.Supply):
    """Plays an outbox of games on one thread whenever the learner waits, which is repeatable."""

    def __init__(self, learner, order):
        self.learner, self.order = learner, order
        self.published = order.model.with_weights(order.weights()["actor"])

    def publish(self):
        self.published = self.order.model.with_weights(self.order.weights()["actor"])

    def collect(self, seconds, most):
        if not seconds:
            return []
        games = self.order.starter()(self.published, 1, self.learner.draw_seed("games"))
        with contextlib.closing(games):
            return games.take(600, most)


def test_training_makes_the_bare_network_stronger(program, tmp_path, monkeypatch):
    monkeypatch.setattr(ladder, "LEAST_PAUSE", math.inf)
    monkeypatch.setattr(self_play, "OUTBOX_BYTES", 1 << 19)
    # On the full board, since the small one has too many draws to tell players apart.
    config = small(tmp_path / "run", game="connect4", minutes=60, threads=1)
    learner = alphazero.Learner(config, None)
    learner.current_model().save(untrained := tmp_path / "untrained")

    def share_done(_):  # Work, not time, so that every machine learns the same.
        learner.finished = learner.steps >= 1200
        return min(learner.steps / 1200, 1)

    learner.share_done = share_done
    learner.supplied = lambda order: contextlib.nullcontext(TakingTurns(learner, order))
    result = training.run(learner)
    match = ("match", "connect4", result.model, untrained, "--games", 400, "--simulations", 0)
    assert json.loads(program.output(*match, "--json"))["score"] > 0.7

    logs = EventAccumulator(str(tmp_path / "run" / "logs")).Reload()
    losses = [event.value for event in logs.Scalars("loss/policy")]
    assert losses[-1] < losses[0]


def test_a_resumed_run_starts_from_exactly_what_was_saved(tmp_path):
    def checkpoint():
        with RunFolder(tmp_path, "alphazero", SMALL.game) as folder:
            return folder.load()

    while alphazero.train(small(tmp_path, channels=32, density=0.5)).steps == 0:
        pass
    saved = checkpoint()
    # Another seed makes other layouts, which the checkpoint must replace.
    config = small(tmp_path, channels=32, density=0.5, seed=5)
    learner = alphazero.Learner(config, None)
    with RunFolder(tmp_path, "alphazero", SMALL.game) as folder:
        learner.restore(folder.load())
        learner.save(folder)
    assert set(saved.tensors) == {"network", "muon", "adam", "replay", "champion"}
    torch.testing.assert_close(checkpoint().tensors, saved.tensors, rtol=0, atol=0)
    assert checkpoint().counters == saved.counters


@pytest.mark.parametrize("trainer", [alphazero, ppo])
def test_a_run_prunes_gradually_and_resumes(trainer, tmp_path):
    config = small(tmp_path, channels=64, edge_bias=True)
    if trainer is ppo:
        config = ppo.Config("cartpole", out=tmp_path, quiet=True)
    config = dataclasses.replace(config, minutes=0.05, prune_to=0.25)
    first = trainer.train(config)
    tensors = safetensors.torch.load_file(first.model)
    hidden = [name for name in tensors if name.endswith("layout") and "head" not in name]
    assert [tensors[name].sum() for name in hidden] == [4, 4]
    assert elf.load(first.model).report().compiled_share == 1
    logs = EventAccumulator(str(tmp_path / "logs")).Reload()
    assert 0.25 < logs.Scalars("density")[0].value < 1

    while trainer.train(dataclasses.replace(config, minutes=0.01)).steps == first.steps:
        pass
    resumed = safetensors.torch.load_file(first.model)
    assert all(torch.equal(resumed[name], tensors[name]) for name in hidden)
    with pytest.raises(elf.Error, match="another network"):
        trainer.train(dataclasses.replace(config, prune_to=None))


def test_compaction_carries_the_flat_optimiser_state_over():
    learner = ppo.Learner(ppo.Config("cartpole", prune_to=0.5), None)
    (flat,) = learner.optimisers["adam"].param_groups[0]["params"]
    learner.optimisers["adam"].state[flat] = {"exp_avg": flat.detach().clone()}
    elf.nn.prune(learner.network, 0.5)
    learner.compact(sparse_layers(learner.network))
    ((smaller, state),) = learner.optimisers["adam"].state.items()
    assert len(smaller) == len(flat) - 64 * 64
    assert torch.equal(state["exp_avg"], smaller)


def test_sigterm_saves_and_the_same_command_resumes(program, tmp_path):
    command = ("train", "connect4", "--out", tmp_path, "--json", "--minutes")
    with program.start(*command, 5) as process:
        assert "games" in process.stderr.readline()
        with pytest.raises(elf.Error, match="in use by another run"):
            alphazero.train(small(tmp_path))
        process.send_signal(signal.SIGTERM)
        first = json.loads(process.communicate(timeout=60)[0])
    assert process.returncode == 128 + signal.SIGTERM
    second = json.loads(program.output(*command, 0.02))
    assert second["steps"] > first["steps"]
    assert second["games"] >= first["games"]
    assert {"seconds", "mean_return"} < set(second)


class Perceptron(nn.Module):
    def __init__(self):
        super().__init__()
        self.hidden, self.output = nn.Linear(80, 32), nn.Linear(32, 6)
        self.poisoned = False

    def forward(self, board):
        y = self.output(nn.functional.softplus(self.hidden(board.flatten(1).float())))
        return y[:, :5], y[:, 5].tanh() * (torch.nan if self.poisoned and self.training else 1)


def test_a_network_of_ones_own_trains_and_a_nan_keeps_the_last_good_model(tmp_path):
    network = Perceptron()
    while (
        result := alphazero.train(small(tmp_path, root="puct", fast_share=0.5), network)
    ).steps == 0:
        pass
    good = result.model.read_bytes()
    network.poisoned = True
    with pytest.raises(elf.Error, match="the loss is nan"):
        alphazero.train(small(tmp_path, minutes=1), network)
    assert result.model.read_bytes() == good


def test_a_folder_that_holds_something_else_is_left_alone(tmp_path):
    (tmp_path / "model.safetensors").write_text("mine")
    with pytest.raises(elf.Error, match=r"holds model\.safetensors but no run"):
        alphazero.train(small(tmp_path))
    with pytest.raises(elf.Error, match="is a file"):
        alphazero.train(small(tmp_path / "model.safetensors"))
    assert contents(tmp_path) == {tmp_path / "model.safetensors": b"mine"}


def test_a_run_that_does_not_fit_is_left_alone(tmp_path):
    alphazero.train(small(tmp_path, minutes=0))
    before = contents(tmp_path)
    with pytest.raises(
        elf.Error, match="holds a run of connect4:rows=4,columns=5, not of connect4"
    ):
        alphazero.train(small(tmp_path, game="connect4"))
    with pytest.raises(elf.Error, match="another network: blocks was 1 and is now 2; give"):
        alphazero.train(small(tmp_path, blocks=2, simulations=5))
    with pytest.raises(elf.Error, match=r"another network: 'hidden\.weight' is absent there"):
        alphazero.train(small(tmp_path), Perceptron())
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("network/policy.bias", torch.full((2,), torch.nan), "numbers that no run saves"),
        ("network/policy.bias", torch.zeros(2, dtype=torch.int32), "is torch.int32"),
        ("network/policy.bias", torch.zeros([1] * 65), "damaged or cut off: .* 64 dims"),
        ("adam/0.exp_avg", torch.zeros(()), "trained other weights"),
        ("adam/0.exp_avg", None, "not whole"),
        ("steps", "many", "steps cannot be many"),
        ("games", -1, "games cannot be -1"),
        ("returns", None, "returns"),
    ],
)
def test_a_checkpoint_with_unfit_contents_is_refused(tmp_path, name, value, cause):
    config = ppo.Config("cartpole", out=tmp_path, until_steps=1)
    ppo.train(config)
    path = max(tmp_path.glob("checkpoint-*"))
    with safetensors.safe_open(path, "pt") as file:
        metadata = file.metadata()
    tensors, counters = safetensors.torch.load(path.read_bytes()), json.loads(metadata["counters"])
    changed = tensors if name in tensors else counters
    del changed[name]
    if value is not None:
        changed[name] = value
    safetensors.torch.save_file(tensors, path, metadata | {"counters": json.dumps(counters)})
    with pytest.raises(elf.Error, match=cause):
        ppo.train(config)


def test_old_checkpoints_are_pruned_and_a_damaged_one_is_named(tmp_path, capfd):
    config = ppo.Config("cartpole", out=tmp_path, until_steps=1, keep_checkpoints=3)
    first = ppo.train(config)
    (tmp_path / "checkpoint-mine.safetensors").write_text("mine")
    second = ppo.train(dataclasses.replace(config, until_steps=first.steps + 1, seed=7))
    assert "resuming, but seed was 0 and is now 7\n" in capfd.readouterr().err
    ppo.train(dataclasses.replace(config, until_steps=second.steps + 1))
    names = sorted(path.stem for path in tmp_path.glob("checkpoint*"))
    assert names == [f"checkpoint-{end}" for end in ("000002", "000003", "000004", "mine")]

    newest = tmp_path / "checkpoint-000004.safetensors"
    newest.write_bytes(newest.read_bytes()[:-9])
    before = contents(tmp_path)
    with pytest.raises(elf.Error, match=r"cut off: .* to resume from checkpoint-000003"):
        ppo.train(config)
    assert contents(tmp_path) == before
    newest.unlink()
    assert ppo.train(config).steps == second.steps


def test_logs_hide_the_steps_that_are_taken_again_and_name_a_full_disk(tmp_path):
    first = Log(tmp_path, 0)
    for step in (1, 2, 3, 4):
        first.add(step, {"loss": step})
    (second := Log(tmp_path, 2)).add(3, {"loss": 0.5})
    events = EventAccumulator(str(tmp_path)).Reload().Scalars("loss")
    assert [(event.step, event.value) for event in events] == [(1, 1), (2, 2), (3, 0.5)]

    (path := max(tmp_path.iterdir())).unlink()
    path.symlink_to("/dev/full")
    with pytest.raises(elf.Error, match=f"{path.name}: No space left"):
        second.add(4, {"loss": 0})


@pytest.fixture
def refusal(monkeypatch, capsys, tmp_path):
    """The one line that `elf train` prints for some words, here without starting a process."""

    def line_for(*words):
        command = ["elf", "train", *words, "--out", tmp_path / "run"]
        monkeypatch.setattr(sys, "argv", list(map(str, command)))
        assert elf.__main__.main() == 1
        assert not (tmp_path / "run").exists()
        (line,) = capsys.readouterr().err.splitlines()
        return line

    return line_for


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["chess"], "unknown game 'chess'"),
        (["connect4", "--minuets", 1], "--minuets"),
        (["connect4", "--minutes", -1], "minutes cannot be -1"),
        (["connect4", "--algo", "dqn"], "dqn"),
        (["cartpole", "--algo", "ppo", "--ray", "local"], "only alphazero and impala"),
        (["connect4", "--channels", 20], "multiples of block 8"),
        (["connect4", "--root", "best"], "'best' for argument '--root'"),
    ],
)
def test_bad_arguments_get_one_line(refusal, words, cause):
    assert cause in (line := refusal(*words))
    assert "---" not in line


def test_a_network_too_large_for_the_memory_gets_one_line(refusal, monkeypatch):
    monkeypatch.setattr(ppo, "train", lambda _: torch.empty(2**58))
    assert "out of memory" in refusal("cartpole")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"blocks = 1\nalgo = ppo", "(at line 2, column 8); it must be TOML"),
        ("blocks = 1".encode("utf-16"), "TOML in UTF-8"),
        (b"[train]\nblocks = 1", "not under [train]"),
        (b"blocks = [1, 2]", "1,2"),
        (b"minuets = 1", "minuets"),
    ],
)
def test_a_bad_config_file_gets_one_line(refusal, tmp_path, text, cause):
    (config := tmp_path / "run.toml").write_bytes(text)
    assert cause in refusal("connect4", "--config", config)


def test_a_config_file_as_people_save_it(tmp_path, monkeypatch, capsys):
    seen = []
    result = training.Result(0, 0, 0, None, tmp_path)
    monkeypatch.setattr(alphazero, "train", lambda config: seen.append(config) or result)
    (path := tmp_path / "run.toml").write_bytes(
        b"\xef\xbb\xbfMinutes = 5\r\n\r\nbatch_size = 8\r\njson = true\r\nquiet = true\r\n"
        b"pooling = false\r\ngame = 'othello'\r\ndevice = ['cuda:0', 'cuda:1']\r\n"
    )
    elf.__main__.train([f"--config={path}"])
    assert json.loads(capsys.readouterr().out)["steps"] == 0
    elf.__main__.train([f"--config={path}", "--no-quiet", "connect4", "--minutes", "1"])
    both = {"batch_size": 8, "pooling": False, "device": "cuda:0,cuda:1"}
    assert seen == [
        alphazero.Config("othello", 5, quiet=True, **both),
        alphazero.Config("connect4", 1, **both),
    ]


def test_a_tilde_that_no_shell_has_seen_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    assert ppo.train(ppo.Config("cartpole", 0, "~/run")).model.parent == tmp_path / "run"


def test_muon_steps_along_the_orthogonal_factor_of_the_gradient():
    layer = BlockSparseConv2d(32, 32, 3, block=8, layout=torch.eye(4))
    layer.weight.grad = torch.randn_like(layer.weight)
    before = layer.weight.detach().clone()
    Muon([layer], lr=0.1, weight_decay=0.5).step()
    step = layer.scatter((0.95 * before - layer.weight.detach()) / 0.1).flatten(1)
    u, _, v = torch.linalg.svd(layer.scatter(layer.weight.grad).flatten(1), full_matrices=False)
    stretches = (u.T @ step @ v.T).diagonal()
    torch.testing.assert_close(step, u @ stretches.diag() @ v, atol=1e-4, rtol=0)
    assert 0.6 < stretches.min() <= stretches.max() < 1.25
