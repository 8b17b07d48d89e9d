"""Advantages, losses and compiled gradients, against float64 formulas."""

import copy
from statistics import NormalDist

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.distributions import Categorical, Normal

import elf
from elf import _native, gradients
from elf.networks import PolicyNetwork
from elf.rollouts import Frames, advantages

SEEDS = st.integers(0, 2**32)


@given(SEEDS, st.integers(1, 12), st.floats(0, 1), st.floats(0, 1), st.booleans())
def test_advantages_equal_the_papers_sums(seed, length, gamma, decay, off_policy):
    chance, shape = np.random.default_rng(seed), (length + 1, 5)
    ends = chance.choice(3, shape, p=[0.7, 0.15, 0.15])
    reward, values, logs = chance.standard_normal((3, *shape), np.float32)
    ratios = np.exp(logs) if off_policy else np.ones(shape, np.float32)
    frames = Frames(reward=reward, terminated=ends == 1, truncated=ends == 2)
    gains, targets = advantages(frames, values, gamma, decay, ratios if off_policy else None, 1.5)

    def correction(start, player):
        total, weight = 0.0, 1.0
        for t in range(start, length):
            if ends[t, player]:
                break
            total += weight * min(ratios[t, player], 1.5) * error(t, player)
            weight *= gamma * decay * min(ratios[t, player], 1)
        return total

    def error(t, player):
        future = 0 if ends[t + 1, player] == 1 else float(values[t + 1, player])
        return reward[t + 1, player] + gamma * future - values[t, player]

    for t, player in np.ndindex(length, 5):
        gain = error(t, player) + gamma * decay * correction(t + 1, player)
        gain *= 0 if ends[t, player] else min(ratios[t, player], 1.5)
        assert gains[t, player] == pytest.approx(gain, abs=1e-4)
        assert targets[t, player] == pytest.approx(
            values[t, player] + correction(t, player), abs=1e-4
        )


def test_a_truncated_episode_goes_on_at_its_last_value_and_an_ended_one_does_not():
    last = np.array([[False, False], [True, True], [False, False]])
    frames = Frames(
        reward=np.ones((3, 2), "f"), terminated=last & [True, False], truncated=last & [False, True]
    )
    _, targets = advantages(frames, np.full((3, 2), 10, "f"), 0.5, 1)
    assert targets[0].tolist() == [1, 6]


def scores(policy, frames):
    """For `aim`, whose numbers run from -2 to 2."""
    logits = policy[:, :6].masked_fill(~torch.from_numpy(frames["legal"]), -np.inf)
    doors = Categorical(logits=logits.reshape(-1, 2, 3))
    aim = Normal(policy[:, 6:8], policy[:, 8:].exp() + 0.05)
    point = torch.from_numpy(frames["real_action"]).double() / 2
    beyond = torch.special.log_ndtr(-point.sign() * (point - aim.mean) / aim.stddev)
    reals = torch.where(point.abs() == 1, beyond, aim.log_prob(point))
    log_prob = doors.log_prob(torch.from_numpy(frames["action"])) + reals
    return log_prob.sum(1), (doors.entropy() + aim.entropy()).sum(1)


@given(SEEDS, st.sampled_from([0.1, np.inf]))
def test_the_loss_and_its_gradients_equal_autograds(seed, clip):
    chance = np.random.default_rng(seed)
    action = chance.integers(3, size=(50, 2), dtype=np.int32)
    legal = (chance.random((50, 2, 3)) < 0.6) | (action[..., None] == range(3))
    value, advantage, target, drift = chance.standard_normal((4, 50), np.float32)
    frames = Frames(action=action, legal=legal.reshape(50, 6), _advantage=advantage, _target=target)
    frames["real_action"] = chance.normal(0, 2, (50, 2)).clip(-2, 2).astype("f")
    frames["_counted"] = chance.random(50) < 0.8
    policy = chance.normal(0, 0.6, (50, 10)).astype("f")
    exact_policy, exact_value = (torch.tensor(x).double().requires_grad_() for x in (policy, value))
    log_prob, entropy = scores(exact_policy, frames)
    frames["log_prob"] = log_prob.detach().float().numpy() + drift / 5

    distribution = _native.Distribution(elf.Game("aim"))
    np.testing.assert_allclose(
        distribution.log_probs(frames, policy), log_prob.detach(), 1e-5, 1e-5
    )
    ratio, gain = (log_prob - torch.tensor(frames["log_prob"])).exp(), torch.tensor(advantage)
    surrogate = torch.minimum(ratio * gain, ratio.clamp(1 - clip, 1 + clip) * gain)
    terms = torch.stack([-surrogate, (exact_value - torch.tensor(target)) ** 2, entropy])
    terms = terms[:, frames["_counted"]].sum(1)
    (0.7 * terms[0] + 0.5 * terms[1] - 0.3 * terms[2]).backward()
    results = distribution.loss(frames, policy, value, (0.7, 0.5, 0.3), clip)
    expected = exact_policy.grad, exact_value.grad, terms.detach()
    for result, exact in zip(results, expected, strict=True):
        np.testing.assert_allclose(result, exact, 1e-3, 1e-3)


def test_actions_are_drawn_as_often_as_their_log_probs_say():
    network = PolicyNetwork("aim", 8)
    network.policy.weight.data.zero_()
    network.policy.bias.data = torch.tensor([0, 1, -1, 0.5, 0, 0, 0.8, -0.2, -0.5, -1])
    example = torch.zeros(2, 2, 3, dtype=torch.uint8), torch.zeros(2, 2)
    keys = ["legal", "action", "real_action", "log_prob"]
    channels = {
        "actor": elf.Channel(256, model=elf.compile(network.eval(), example)),
        "train": elf.Channel(40_000, keys, lockstep=True),
    }
    with elf.Context("aim", 40_000, channels) as context:
        batch = context.next()
        frames = {key: batch[key][0] for key in keys}
    policy = network.policy.bias.detach().double().expand(40_000, -1)
    np.testing.assert_allclose(frames["log_prob"], scores(policy, frames)[0], atol=1e-4)
    weights = frames["legal"][:, :3] * np.exp([0, 1, -1])
    expected = (weights / weights.sum(1, keepdims=True)).mean(0)
    np.testing.assert_allclose(np.bincount(frames["action"][:, 0]) / 40_000, expected, atol=0.01)
    first, second = frames["real_action"].T / 2
    assert (first == 1).mean() == pytest.approx(
        1 - NormalDist(0.8, 0.05 + np.e**-0.5).cdf(1), abs=0.01
    )
    quantiles = [NormalDist(-0.2, 0.05 + 1 / np.e).inv_cdf(share) for share in (0.1, 0.5, 0.9)]
    np.testing.assert_allclose(np.quantile(second, [0.1, 0.5, 0.9]), quantiles, atol=0.015)


class Tangled(nn.Module):
    """Every operation that the compiled gradient takes, with a layer that is used twice."""

    def __init__(self, width, change=lambda x: x):
        super().__init__()
        self.doors, self.point = nn.Linear(6, width), nn.Linear(2, width, bias=False)
        self.twice, self.wide = nn.Linear(width, width), nn.Linear(width, 32)
        self.sparse = elf.nn.BlockSparseLinear(32, 48, block=8, density=0.4)
        self.value, self.policy = nn.Linear(width, 1), nn.Linear(48, 10)
        self.change = change

    def forward(self, doors, point):
        x = nn.functional.gelu(self.doors(doors.to(point.dtype).flatten(1) / 3) + self.point(point))
        x = x + self.twice(self.twice(x).relu()) * 0.5
        policy = self.policy(self.sparse(self.wide(x).tanh()))
        return {"value": self.value(self.change(x)).squeeze(1), "policy": policy}


def differentiator(network):
    example = torch.zeros(2, 2, 3, dtype=torch.uint8), torch.zeros(2, 2)
    model = elf.compile(network.eval(), example)
    weights = gradients.flatten(network)
    return gradients.Differentiator(
        elf.Game("aim"), network, weights, model, lambda *x: elf.training.named_outputs(network(*x))
    )


@pytest.mark.parametrize(
    ("width", "change", "native"),
    [
        (5, lambda x: x, True),
        (35, torch.tanh, True),
        (8, torch.detach, False),
        (8, torch.sin, False),
    ],
)
def test_gradients_equal_float64_autograd_on_either_path(width, change, native):
    network = Tangled(width, change)
    exact = copy.deepcopy(network)
    exact.sparse = exact.sparse.to_dense()
    exact.double()
    run, chance = differentiator(network), np.random.default_rng(0)
    assert run.is_native == native
    for rows in (300, 1, 15, 143, 144, 145):
        frames = Frames(doors=chance.integers(2, size=(1, rows, 2, 3), dtype="u1"))
        frames["point"] = chance.standard_normal((1, rows, 2), np.float32)
        pulls = [chance.standard_normal(shape, np.float32) for shape in ((rows, 10), rows)]
        policy, value, backward = run(frames)
        backward(*pulls)
        expected = exact(
            torch.tensor(frames["doors"][0]), torch.tensor(frames["point"][0]).double()
        )
        torch.autograd.backward(
            [expected["policy"], expected["value"]], list(map(torch.tensor, pulls))
        )
        np.testing.assert_allclose(policy, expected["policy"].detach(), atol=1e-5)
        np.testing.assert_allclose(value.flatten(), expected["value"].detach(), atol=1e-5)
    for name, parameter in network.named_parameters():
        wanted = exact.get_parameter(name).grad
        wanted = network.sparse.gather(wanted) if name == "sparse.weight" else wanted
        np.testing.assert_allclose(parameter.grad, wanted, 1e-4, 1e-4, err_msg=name)
