"""Each of two ranks runs every test."""

import copy
import dataclasses
import json

import pytest
import safetensors.torch
import torch
from torch import nn

import elf
import elf.__main__
from elf import alphazero, impala, ladder, ppo, supervised, supply, training
from elf.monitor import Monitor
from elf.nn.pruning import sparse_layers
from elf.rollouts import Frames
from elf.team import Team


@pytest.fixture(scope="module")
def team():
    assert Team.join().size == 2
    return Team.join()


@pytest.fixture
def shared(team, tmp_path):
    return team.follow(tmp_path)


def assert_equal_on_all(team, network):
    torch.testing.assert_close(*team.gather([network.state_dict()]), rtol=0, atol=0)


def run_for(learner, steps):
    """The schedules follow the steps, and not the clock."""

    def share_done(_):
        learner.finished = learner.steps >= steps
        return min(learner.steps / steps, 1)

    learner.share_done = share_done
    # By default, Adam would make a whole step of a gradient that is only rounding.
    learner.optimisers["adam"].param_groups[0]["eps"] = 1e-4
    return training.run(learner)


class Tower(nn.Module):
    def __init__(self, planes):
        super().__init__()
        self.body = nn.Sequential(
            nn.Conv2d(planes, 32, 3, padding=1),
            nn.Tanh(),
            elf.nn.BlockSparseConv2d(32, 32, 3, padding=1, block=8),
            nn.Tanh(),
            nn.Flatten(),
            nn.Linear(32 * 25, 27),
        )

    def forward(self, board, *_):
        y = self.body(board.float())
        return y[:, :26], y[:, 26].tanh()


def test_two_ranks_end_as_one_process_does_on_the_joined_batches(team, shared, tmp_path):
    (records := tmp_path / "records").mkdir()
    (records / "a.sgf").write_text("(;SZ[5]KM[7.5]RE[W+R];B[cc];W[bb];B[dd];W[db];B[ad];W[ea])")
    (records / "b.sgf").write_text("(;SZ[5]KM[7.5]RE[B+R];B[bc];W[cb];B[cd];W[ee];B[ab])")
    settings = {"window": 200, "batch_size": 33, "prune_to": 0.5, "quiet": True, "threads": 1}
    config = supervised.Config("go:size=5", records=shared / "records", **settings)
    team.any(False)  # The leader has written them.
    torch.manual_seed(team.rank)  # The leader's first weights must win.
    network = Tower(elf.Game(config.game).observations[0].shape[0])
    first = team.follow(copy.deepcopy(network))

    result = run_for(
        supervised.Learner(dataclasses.replace(config, out=shared / "two"), network), 20
    )
    assert_equal_on_all(team, network)
    assert network.body[2].density == 0.5
    assert torch.equal(
        safetensors.torch.load_file(result.model)["body.0.weight"], network.body[0].weight
    )

    untrained = first.body[0].weight.detach().clone()
    alone = supervised.Learner(dataclasses.replace(config, out=tmp_path / "one"), first)
    alone.team = Team()
    assert run_for(alone, 20).steps == result.steps
    assert (first.body[0].weight - untrained).abs().max() > 1e-2
    torch.testing.assert_close(network.state_dict(), first.state_dict(), rtol=0, atol=1e-4)


@pytest.mark.parametrize("trainer", [ppo, impala])
def test_rollouts_teach_two_ranks_what_they_teach_one_process(trainer, team, shared):
    settings = {"until_steps": 6000, "cooldown": 0, "quiet": True}
    if trainer is ppo:
        settings["clip"] = 1000  # At its edge, rounding would decide whether a frame counts.
    config = trainer.Config("cartpole", out=shared / "run", **settings)
    learner, alone = trainer.Learner(config, None), trainer.Learner(config, None)
    batches, read = [], learner._read
    learner._read = lambda frames: (batches.append(Frames.joined([frames])), read(frames))[1]
    result = training.run(learner)
    assert_equal_on_all(team, learner.network)
    assert len({frames["pole"].tobytes() for frames in batches}) == len(batches) > 1

    alone.team, alone._supply = Team(), supply.Supply()
    alone._waiting += batches
    with Monitor(1e6, None, 0, quiet=True) as monitor:
        for _ in batches:
            alone.advance(monitor)
    assert (alone.steps, alone.games) == (result.steps, result.games)
    both = learner.network.state_dict(), alone.network.state_dict()
    torch.testing.assert_close(*both, rtol=0, atol=1e-4)


def test_alphazero_shares_its_games_its_layouts_and_its_champion(team, shared, monkeypatch):
    monkeypatch.setattr(ladder, "LEAST_PAUSE", 0)
    monkeypatch.setattr(ladder, "SHARE_OF_TIME", 1)
    sizes = {"blocks": 1, "channels": 32, "batch_size": 16, "simulations": 4}
    config = alphazero.Config(
        "connect4", out=shared / "run", prune_to=0.5, gate=0.01, quiet=True, **sizes
    )
    learner = alphazero.Learner(config, None)
    seeds, absorb = [], learner.absorb
    learner.absorb = lambda games, monitor: (seeds.extend(games.seeds), absorb(games, monitor))

    def share_done(_):
        champion = learner.ladder.champion
        age = max(count for name, count in champion.items() if name.endswith("batches_tracked"))
        learner.finished = team.leads and learner.steps >= 40 and bool(age > 0)
        return min(learner.steps / 40, 0.9)

    learner.share_done = share_done
    result = training.run(learner)
    assert_equal_on_all(team, learner.network)
    torch.testing.assert_close(*team.gather([learner.ladder.champion]), rtol=0, atol=0)
    assert team.gather([seeds]) == [seeds, seeds]
    assert result.games == len(set(seeds)) == len(seeds)
    assert {layer.density for layer in sparse_layers(learner.network.prunable)} == {0.5}

    resumed = alphazero.Learner(dataclasses.replace(config, minutes=0), None)
    assert training.run(resumed).games == resumed.replay.totals().games == result.games
    torch.testing.assert_close(resumed.network.state_dict(), learner.network.state_dict())


def test_the_program_prints_one_result_and_refuses_unlike_settings(team, shared, capsys):
    words = ["cartpole", f"--out={shared / 'run'}", "--until-steps=1", "--json"]
    assert elf.__main__.train(words) == 0
    leader, other = team.gather([capsys.readouterr().out])
    assert json.loads(leader)["steps"] > 64 * 32  # More than one learner's games have in a batch.
    assert other == ""
    with pytest.raises(elf.Error, match="the learners' settings differ: gamma"):
        elf.__main__.train([*words, f"--gamma=0.9{team.rank}"])


def test_ranks_whose_weights_differ_still_prune_alike(team):
    learner = ppo.Learner(ppo.Config("cartpole", seed=team.rank, prune_to=0.25), None)
    learner.progress = 1
    learner.prune(Monitor(1, None, 0, quiet=True))
    layouts = [layer.layout for layer in sparse_layers(learner.network)]
    assert [layout.sum() for layout in layouts] == [4, 4]
    torch.testing.assert_close(*team.gather([layouts]))
