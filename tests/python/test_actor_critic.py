import json
import signal

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch import nn

import elf
from elf import impala, ppo
from elf.run_folder import RunFolder

BOTH = pytest.mark.parametrize("trainer", [ppo, impala], ids=["ppo", "impala"])


def train(trainer, game, out, steps, network=None, **settings):
    config = trainer.Config(game, out=out, until_steps=steps, quiet=True, **settings)
    return trainer.train(config, network)


def mean_return(game, result, **settings):
    return elf.evaluate(game, elf.load(result.model), 400, seed=987, **settings).mean()


@BOTH
def test_cartpole_is_solved_and_logged(trainer, tmp_path):
    result = train(trainer, "cartpole", tmp_path, 5_000_000, until_return=475)
    assert result.steps < 5_000_000
    assert result.mean_return >= 475
    assert mean_return("cartpole", result) >= 460
    logs = EventAccumulator(str(tmp_path / "logs")).Reload().Tags()["scalars"]
    assert {"loss/policy", "loss/value", "entropy", "return/training", "return/greedy"} < set(logs)


@BOTH
def test_only_a_recurrent_policy_solves_the_memory_task(trainer, tmp_path):
    settings = {"hidden": 32, "horizon": 16, "until_return": 0.99}
    plain = train(trainer, "recall", tmp_path / "plain", 300_000, **settings)
    assert mean_return("recall", plain) < 0.35  # One cue of four.
    recurrent = train(trainer, "recall", tmp_path / "gru", 2_000_000, recurrent=True, **settings)
    assert mean_return("recall", recurrent) == 1


def test_the_sparse_lstm_solves_the_memory_task(tmp_path):
    settings = {"hidden": 48, "horizon": 16, "until_return": 0.99, "density": 0.7}
    result = train(
        ppo, "recall", tmp_path, 2_000_000, recurrent=True, memory="sparse-lstm", **settings
    )
    assert mean_return("recall", result) == 1


@BOTH
def test_masked_multi_part_and_continuous_actions_are_learnt(trainer, tmp_path):
    result = train(trainer, "aim", tmp_path, 3_000_000, until_return=23)
    assert mean_return("aim", result) > 22.5  # Of 24. Without aiming, the best is 17.9.


def test_a_script_is_exploited(tmp_path):
    result = train(ppo, "roshambo", tmp_path, 60_000, opponent="Copy")
    assert mean_return("roshambo", result, opponent="copy") > 8.8


@pytest.mark.parametrize("opponent", ["self", "pool"])
def test_playing_itself_makes_it_stronger(program, tmp_path, opponent):
    result = train(ppo, "connect4", tmp_path, 200_000, opponent=opponent, pool_interval=5)
    assert mean_return("connect4", result) > 0.6  # Against random moves.
    match = ("match", "connect4", result.model, "simple", "--games", 20, "--json")
    assert json.loads(program.output(*match))["score"] > 0.6


def test_one_seed_gives_one_model_on_any_number_of_threads(tmp_path):
    def model(seed, threads):
        out = tmp_path / f"{seed} {threads}"
        settings = {"seed": seed, "threads": threads, "cooldown": 0}
        return train(ppo, "aim", out, 10_000, **settings).model.read_bytes()

    assert model(0, 1) == model(0, 3) != model(1, 1)


def test_a_resumed_run_starts_from_exactly_what_was_saved(tmp_path):
    def checkpoint():
        with RunFolder(tmp_path, "ppo", "roshambo") as folder:
            return folder.load()

    settings = {"opponent": "pool", "pool_interval": 1, "pool_size": 3, "density": 0.5}
    first = train(ppo, "roshambo", tmp_path, 10_000, **settings)
    saved = checkpoint()
    assert {key.split("/")[0] for key in saved.tensors["pool"]} == {"0", "1", "2"}
    again = train(ppo, "roshambo", tmp_path, 10_000, seed=1, **settings)
    assert (again.steps, again.games) == (first.steps, first.games)
    torch.testing.assert_close(checkpoint().tensors, saved.tensors, rtol=0, atol=0)
    assert checkpoint().counters == saved.counters
    assert 20_000 <= train(ppo, "roshambo", tmp_path, 20_000, **settings).steps < 23_000
    with pytest.raises(elf.Error, match="holds a run of ppo, not of impala"):
        train(impala, "roshambo", tmp_path, 1, **settings)


class WithLstm(nn.Module):
    state_size = 32

    def __init__(self):
        super().__init__()
        self.cell, self.head = nn.LSTMCell(3, 16), nn.Linear(16, 3)

    def forward(self, signs, state):
        hidden, cell = self.cell(signs.float(), state.chunk(2, 1))
        out = self.head(hidden)
        return out[:, :2], out[:, 2], torch.cat([hidden, cell], 1)


def test_a_network_of_ones_own_learns_and_a_nan_keeps_the_last_good_model(tmp_path):
    game, network = "recall:cues=2,delay=2", WithLstm()
    result = train(ppo, game, tmp_path, 1_000_000, network, horizon=8, until_return=1)
    assert mean_return(game, result) == 1
    good = result.model.read_bytes()
    network.head.weight.register_hook(lambda gradient: gradient * np.nan)
    with pytest.raises(elf.Error, match="the gradient is nan"):
        train(ppo, game, tmp_path, 2_000_000, network)
    assert result.model.read_bytes() == good


def test_the_program_picks_ppo_saves_on_a_signal_and_resumes(program, tmp_path):
    command = ("train", "--out", tmp_path, "--json", "cartpole")
    with program.start(*command) as process:
        assert "steps" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        first = json.loads(process.communicate(timeout=60)[0])
    assert process.returncode == 130
    second = json.loads(program.output(*command, "--algo", "PPO", "--until-return", 100))
    assert second["steps"] > first["steps"] > 0
    assert second["mean_return"] >= 100
    rates = json.loads(
        program.output("bench", "cartpole", "--model", second["model"], "--seconds", 0.1, "--json")
    )
    assert min(rates[f"{key}_per_second"] for key in ("steps", "round_trips", "model_steps")) > 0


@pytest.mark.parametrize(
    ("game", "settings", "cause"),
    [
        ("cartpole", {"gamma": 1.1}, "gamma cannot be 1.1"),
        ("cartpole", {"horizon": 0}, "horizon must be positive"),
        ("cartpole", {"opponent": "pool"}, "no opponent"),
        ("connect4", {"opponent": "clever"}, "no script 'clever'"),
        ("cartpole", {"network": nn.Linear(4, 2)}, "'value' output"),
    ],
)
def test_bad_settings_are_named_before_a_folder_is_made(tmp_path, game, settings, cause):
    with pytest.raises(elf.Error, match=cause):
        train(ppo, game, tmp_path / "run", 1, **settings)
    assert not (tmp_path / "run").exists()
