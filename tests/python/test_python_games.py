import itertools
import json
import traceback

import gymnasium
import numpy as np
import pettingzoo
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from pettingzoo.utils import parallel_to_aec

import elf
from elf import Channel, Context

NUMBERS = itertools.count()


def registered(make, **settings):
    elf.register_env(name := f"env{next(NUMBERS)}", make, **settings)
    return name


class Mirror(gymnasium.Env):
    """Every kind of space. It shows the last action, and ends after a number of steps that the
    first action sets: by a time limit if that is odd."""

    action_space = spaces.Dict(
        lever=spaces.Box(np.float32([-1, 0]), np.float32([1, 5])),
        pair=spaces.Tuple([spaces.Discrete(3, start=2), spaces.MultiDiscrete([2, 4])]),
        switches=spaces.MultiBinary(2),
    )
    observation_space = spaces.Dict(
        last=action_space, state=spaces.Box(0, 9, (), np.float64), target=spaces.Discrete(2)
    )

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        self.action_space.seed(0)
        return self.view(self.action_space.sample()), {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.length = self.length if self.steps else action["pair"][0]
        self.steps += 1
        over, odd = self.steps == self.length, self.length % 2 == 1
        return self.view(action), self.steps, over and not odd, over and odd, {}

    def view(self, action):
        return {"last": action, "state": np.array(float(self.steps)), "target": 1}


def vector_of_mirrors(mode):
    return registered(lambda n: SyncVectorEnv([Mirror] * n, autoreset_mode=mode), vector=True)


@pytest.mark.parametrize("mode", [None, *AutoresetMode])
def test_every_space_and_ending_comes_through_the_collectors(mode):
    game = elf.Game(registered(Mirror) if mode is None else vector_of_mirrors(mode))
    names = [spec.name for spec in game.observations]
    assert "observation.state" in names
    keys = [*names, "action", "real_action", "reward", "terminated", "truncated"]
    channels = {
        "actor": Channel(3, "step", ["action", "real_action"]),
        "train": Channel(7, keys, history=30),
    }
    chance, rows = np.random.default_rng(0), []

    def act(batch):
        action = chance.integers([3, 2, 4, 2, 2], size=(batch.size, 5))
        batch.reply(action=action, real_action=chance.normal(0, 3, (batch.size, 2)))

    def keep(batch):
        rows.extend({key: batch[key][:, n] for key in batch.keys()} for n in range(batch.size))  # noqa: SIM118

    Context(game, 7, channels, episodes=5, threads=2).run(actor=act, train=keep)
    assert len(rows) == 7
    for row in rows:
        starts = np.flatnonzero(row["step"] == 0)
        assert len(starts) == 5
        for start in starts:
            length = row["action"][start, 0] + 2
            episode = {key: array[start : start + length + 1] for key, array in row.items()}
            for key in ("step", "reward", "observation.state"):
                assert episode[key].tolist() == list(range(length + 1))
            ends = episode["truncated" if length % 2 else "terminated"]
            assert ends.tolist() == [False] * length + [True]
            assert episode["truncated"].sum() + episode["terminated"].sum() == 1
            taken = episode["action"][:-1]
            np.testing.assert_array_equal(episode["last.pair.0"][1:], np.eye(3)[taken[:, 0]])
            np.testing.assert_array_equal(episode["last.pair.1"][1:, 2:], np.eye(4)[taken[:, 2]])
            np.testing.assert_array_equal(episode["last.switches"][1:], taken[:, 3:])
            levers = episode["real_action"][:-1].clip([-1, 0], [1, 5])
            np.testing.assert_array_equal(episode["last.lever"][1:], levers)


def test_a_named_env_plays_as_it_does_in_gymnasium():
    ours, theirs = elf.make("GYM:taxi-v4, is_rainy=true"), gymnasium.make("Taxi-v4", is_rainy=True)
    assert ours.game.name == "gym:Taxi-v4,is_rainy=True"
    ours.action_space.seed(0)
    endings = set()
    for seed in range(20):
        result, expected = ours.reset(seed=seed), theirs.reset(seed=seed)
        ending = (False, False)
        while not any(ending):
            assert result[0].nonzero()[0].tolist() == [expected[0]]
            np.testing.assert_array_equal(result[-1]["action_mask"], expected[-1]["action_mask"])
            action = ours.action_space.sample(result[-1]["action_mask"])
            result, expected = ours.step(action), theirs.step(action)
            assert result[1:4] == expected[1:4]
            ending = result[2:4]
        assert not result[-1]["action_mask"].any()
        endings.add(ending)
    assert endings == {(True, False), (False, True)}


class Race(pettingzoo.ParallelEnv):
    """The hare, who has other spaces, leaves after one step. The tortoise is timed out after three.
    Each earns its action."""

    metadata = {"name": "race"}  # noqa: RUF012
    possible_agents = ("hare", "tortoise")
    render_mode = None

    def observation_space(self, agent):
        return spaces.Box(0, 3, (1,) if agent == "hare" else (2,))

    def action_space(self, agent):
        return spaces.Discrete(3 if agent == "hare" else 2)

    def reset(self, seed=None, options=None):
        self.agents, self.time = list(self.possible_agents), 0
        return self.views()

    def views(self):
        seen = {a: np.full(self.observation_space(a).shape, self.time, "f") for a in self.agents}
        return seen, {
            a: {"action_mask": np.int8([0, 1, 1][: self.action_space(a).n])} for a in seen
        }

    def step(self, actions):
        self.time += 1
        seen, infos = self.views()
        terminated = {agent: agent == "hare" for agent in self.agents}
        truncated = dict.fromkeys(self.agents, self.time == 3)
        self.agents = ["tortoise"] * (self.time < 3)
        return seen, {a: float(actions[a]) for a in seen}, terminated, truncated, infos


@pytest.mark.parametrize("make", [Race, lambda: parallel_to_aec(Race())], ids=["parallel", "aec"])
def test_pettingzoo_agents_may_differ_and_leave_early(make):
    keys = ["player", "step", "reward", "terminated", "truncated", "kind0", "kind1", "legal"]
    frames = []
    for batch in Context(registered(make), 1, {"all": Channel(2, keys, ["action"])}, episodes=2):
        frames += np.column_stack([batch[key][0] for key in keys]).tolist()
        batch.reply(action=[[2, 1]] * batch.size)
    hare = [[0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1], [0, 1, 2, 1, 0, 1, 0, 0, 1, 1, 1, 1, 1]]
    tortoise = [[1, t, t > 0, 0, t == 3, 0, t, t, 1, 1, 1, t == 3, 1] for t in range(4)]
    assert sorted(frames, key=lambda frame: frame[0]) == hare * 2 + tortoise * 2


def test_trainers_learn_python_games(tmp_path):
    config = elf.ppo.Config("gym:CartPole-v1", out=tmp_path / "gym", until_return=100, quiet=True)
    assert elf.ppo.train(config).mean_return >= 100
    for opponent in ("self", "pool", "random"):
        out = tmp_path / opponent
        config = elf.impala.Config(registered(Race), out=out, until_steps=3000, opponent=opponent)
        assert elf.impala.train(config).games > 500


BROKEN = """
import gymnasium, elf

class Broken(gymnasium.Wrapper):
    def step(self, action):
        raise ValueError("the wheel came off")

elf.register_env("broken", lambda: Broken(gymnasium.make("CartPole-v1")))
elf.register_env("sound", lambda: gymnasium.make("Pendulum-v1"))
"""


def test_an_exception_reaches_the_caller_with_its_traceback(program, tmp_path):
    (path := tmp_path / "envs.py").write_text(BROKEN)
    assert elf.load_plugin(path) == elf.load_plugin(path) == ["broken", "sound"]
    context = Context("broken", 8, {"actor": Channel(4, replies="action")})
    for _ in range(2):
        with pytest.raises(ValueError, match="the wheel came off") as error:
            [context.next().reply(action=[0] * 4) for _ in range(100)]
        assert traceback.extract_tb(error.tb)[-1].filename == str(path)

    result = program.run("train", "broken", "--plugin", path, "--out", tmp_path / "run")
    assert result.returncode == 1
    assert 'envs.py", line 6, in step' in result.stderr
    command = ("train", "sound", "--plugin", path, "--out", tmp_path / "sound", "--until-steps", 1)
    assert json.loads(program.output(*command, "--json"))["steps"] > 0


def test_unfit_environments_are_named(program):
    one = gymnasium.make("CartPole-v1")
    text = type("Text", (Mirror,), {"observation_space": spaces.Text(5)})
    for make, cause in [
        (lambda: elf.Game("gym:Nonesuch-v0"), "Nonesuch"),
        (lambda: elf.Game("gym:os:CartPole-v1"), "names a module"),
        (lambda: elf.Game("atari:ping"), "no Atari game 'ping'"),
        (lambda: elf.Game("pettingzoo:chequers"), "PettingZoo has no"),
        (lambda: registered(text), "is a Text"),
        (lambda: elf.register_env("cartpole", Mirror), "already registered"),
        (lambda: elf.make_vec(registered(lambda: one), 2, threads=1), "a new environment each"),
    ]:
        with pytest.raises(elf.Error, match=cause):
            make()
    assert "run in Python" in program.error("bench", "gym:CartPole-v1")


def test_pong_gives_ale_pys_own_frames_and_trains(tmp_path):
    import ale_py

    ours, theirs = elf.make_vec("atari:Pong", 2, threads=1), ale_py.AtariVectorEnv("pong", 2)
    np.testing.assert_array_equal(ours.reset(seed=[5, 6])[0], theirs.reset(seed=5)[0])
    for actions in np.random.default_rng(0).integers(6, size=(100, 2)):
        for result, expected in zip(ours.step(actions), theirs.step(actions)[:4], strict=False):
            np.testing.assert_array_equal(result, expected)
    config = elf.ppo.Config("atari:pong", out=tmp_path, until_steps=64, num_games=2, quiet=True)
    model = elf.load(elf.ppo.train(config).model)
    assert model(ours.reset()[0])["policy"].shape == (2, 6)
