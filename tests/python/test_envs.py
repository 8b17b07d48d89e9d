import copy
import os

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test, seed_test

import elf

# The checkers also remark on matters of taste, such as bounds and observations of zeros.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

SHORT_GAMES = ["cartpole:max_steps=15", "aim", "recall", "connect4:rows=4,columns=4", "roshambo"]


@pytest.mark.parametrize("game", ["cartpole", "echo", "recall", "roshambo", "connect4"])
def test_gymnasiums_checker_passes(game):
    check_env(elf.make(game))


@pytest.mark.parametrize("game", ["connect4", "roshambo", "cartpole"])
def test_pettingzoos_checkers_pass(game):
    api_test(elf.make_aec(game), num_cycles=200)
    parallel_api_test(elf.make_parallel(game), num_cycles=200)
    seed_test(lambda: elf.make_aec(game))
    if game != "connect4":  # This one ignores masks.
        parallel_seed_test(lambda: elf.make_parallel(game))


def test_cartpole_moves_as_gymnasiums_does():
    ours, theirs = elf.make("cartpole"), gymnasium.make("CartPole-v1")
    chance, ends = np.random.default_rng(0), set()
    for seed in range(60):
        seen, _ = ours.reset(seed=seed)
        assert np.abs(seen).max() <= 0.05
        theirs.reset()
        theirs.unwrapped.state = seen.astype(np.float64)
        over, steps = False, 0
        while not over:
            # Balanced, drifting off the track, or at random.
            balance = int(seen @ [0.1, 0.5, 10, 2] > [0, 0.6, 0][seed % 3])
            action = int(chance.integers(2)) if seed % 3 == 2 else balance
            result, expected = ours.step(action), theirs.step(action)
            seen, steps = result[0], steps + 1
            np.testing.assert_allclose(seen, expected[0], atol=1e-6 if steps < 50 else 1e-4)
            assert result[1:4] == expected[1:4]
            if steps % 50 == 0:  # Rounding errors grow, since the pole is unstable.
                theirs.unwrapped.state = seen.astype(np.float64)
            over = result[2] or result[3]
        ends.add("time" if result[3] else "track" if abs(seen[0]) > 2.4 else "angle")
    assert ends == {"time", "track", "angle"}


def legal_actions(envs, chance):
    """Some of the numbers lie outside their bounds."""
    masks, parts = envs.action_masks(), {}
    for part in envs.game.actions:
        size = part.choices * part.count
        own, masks = masks[:, :size], masks[:, size:]
        if part.choices == 0:
            parts[part.name] = chance.normal(0, 2, (envs.num_envs, part.count))
        else:
            scores = (own * (1 + chance.random(own.shape))).reshape(envs.num_envs, part.count, -1)
            parts[part.name] = scores.argmax(2)[:, 0] if part.count == 1 else scores.argmax(2)
    return parts if len(parts) > 1 else parts.popitem()[1]


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("game", SHORT_GAMES)
def test_each_autoreset_mode_equals_gymnasiums_over_single_games(game, mode):
    ours = elf.make_vec(game, 67, threads=3, autoreset_mode=mode)
    theirs = SyncVectorEnv([lambda: elf.make(game)] * 67, autoreset_mode=mode)
    assert isinstance(ours, gymnasium.vector.VectorEnv)
    assert ours.metadata["autoreset_mode"] is mode
    assert (ours.observation_space, ours.action_space) == (
        theirs.observation_space,
        theirs.action_space,
    )
    seeds, chance, endings = list(range(67)), np.random.default_rng(0), 0
    assert data_equivalence(ours.reset(seed=seeds)[0], theirs.reset(seed=seeds)[0], exact=True)
    for _ in range(40):
        actions = legal_actions(ours, chance)
        (*result, info), (*expected, their_info) = ours.step(actions), theirs.step(actions)
        assert data_equivalence(result[0], expected[0], exact=True)
        np.testing.assert_array_equal(result[1:], expected[1:])
        assert ours.observation_space.contains(result[0])
        assert set(info) == set(their_info)
        ended = result[2] | result[3]
        endings += ended.sum()
        if "final_obs" in info:
            assert data_equivalence(info["final_obs"], their_info["final_obs"], exact=True)
            np.testing.assert_array_equal(info["_final_obs"], ended)
        if mode is AutoresetMode.DISABLED and ended.any():
            with pytest.raises(elf.Error, match=f"game {ended.argmax()} is over"):
                ours.step(actions)
            pair = (envs.reset(options={"reset_mask": ended})[0] for envs in (ours, theirs))
            assert data_equivalence(*pair, exact=True)
        running = ~ended if mode is AutoresetMode.NEXT_STEP else slice(None)
        their_masks = np.stack(theirs.call("action_masks"))
        np.testing.assert_array_equal(ours.action_masks()[running], their_masks[running])
    assert endings > 100


def test_a_time_limit_is_no_ending():
    envs = elf.make_vec("cartpole:max_steps=3", 4)
    envs.reset(seed=0)
    flags = [envs.step([0, 1, 0, 1])[2:4] for _ in range(4)]
    assert np.array(flags).sum(2).tolist() == [[0, 0], [0, 0], [0, 4], [0, 0]]


def test_games_and_seeds_differ_and_thread_counts_agree():
    def starts(seed, games=50, threads=1):
        return elf.make_vec("cartpole", games, threads=threads).reset(seed=seed)[0]

    everything = np.concatenate([starts(0), starts(1), starts(None), starts(None)])
    assert len(np.unique(everything, axis=0)) == 200
    np.testing.assert_array_equal(starts(0), starts(0, games=70, threads=4)[:50])
    assert (elf.make("cartpole").reset()[0] != elf.make("cartpole").reset()[0]).all()


@pytest.mark.parametrize("hold", [lambda x: x, lambda x: x[1:], memoryview])
def test_what_step_returns_stays_valid_while_it_is_held(hold):
    envs = elf.make_vec("cartpole:max_steps=2", 5)
    envs.reset(seed=0)
    held, copies = [], []
    for _ in range(8):
        held += map(hold, envs.step(np.ones(5, int))[:4])
        copies += map(np.array, held[-4:])
    for array, original in zip(held, copies, strict=True):
        np.testing.assert_array_equal(array, original)


def test_a_result_that_the_caller_changed_does_no_harm():
    envs = elf.make_vec("cartpole", 5)
    envs.reset(seed=0)
    for step in range(6):
        seen = envs.step(np.ones(5, int))[0]
        assert (seen.shape, seen.flags.writeable) == ((5, 4), True)
        if step < 3:
            seen.flags.writeable = False
        else:
            seen.resize(2, refcheck=False)


@pytest.mark.parametrize(
    ("actions", "cause"),
    [
        ([0, 7, 0], "game 1: 'column' must be from 0 to 6, not 7"),
        ([0, 0, -1], "game 2: 'column' must be from 0 to 6, not -1"),
        ([0, 0, 2**32], "too large"),
        ([0.0, 1.0, 2.0], "floats"),
        ([0, 1], r"shape is \[2\], not \[3\]"),
        (None, "not an array of numbers"),
    ],
)
def test_a_bad_action_is_named_and_changes_nothing(actions, cause):
    envs, twin = (elf.make_vec("connect4", 3) for _ in range(2))
    envs.reset(seed=0), twin.reset(seed=0)
    with pytest.raises(elf.Error, match=cause):
        envs.step(actions)
    assert data_equivalence(envs.step(np.arange(6, dtype="u2")[::2]), twin.step([0, 2, 4]))


def test_masks_and_bounds_are_enforced():
    env = elf.make("aim")
    with pytest.raises(elf.Error, match="call reset"):
        env.step(env.action_space.sample())
    _, info = env.reset(seed=0)
    action = env.action_space.sample(info["action_mask"])
    locked = [mask.argmin() for mask in info["action_mask"]["door"]]
    for change, cause in [
        ({"door": locked}, "not a legal 'door'"),
        ({"aim": [0, np.nan]}, "finite"),
    ]:
        with pytest.raises(elf.Error, match=cause):
            env.step(action | change)
    with pytest.raises(elf.Error, match="'aim': it is missing"):
        env.step({"door": action["door"]})
    beyond = env.step(action | {"aim": [9, -9]})[1]
    env.reset(seed=0)
    assert env.step(action | {"aim": [2, -2]})[1] == beyond


def test_simultaneous_moves_are_hidden_and_agree_across_interfaces():
    turns, at_once = elf.make_aec("roshambo"), elf.make_parallel("roshambo")
    turns.reset(), at_once.reset()
    before = copy.deepcopy(turns.observe("player_1"))
    turns.step(0)
    np.testing.assert_array_equal(turns.observe("player_1"), before)
    turns.step(1)
    with pytest.raises(elf.Error, match="player 1 has given no action"):
        at_once.step({"player_0": 2})
    rewards = at_once.step({"player_0": 0, "player_1": 1})[1]
    assert turns.rewards == rewards == {"player_0": -1, "player_1": 1}


def test_a_vector_env_goes_on_after_a_fork():
    envs = elf.make_vec("cartpole", 50_000, threads=2)
    envs.reset(seed=0)
    envs.step(np.zeros(50_000, int))
    if (child := os.fork()) == 0:
        os._exit(int(envs.step(np.zeros(50_000, int))[1].sum() != 50_000))
    assert os.waitpid(child, 0)[1] == 0


def test_stable_baselines3_trains_on_a_game():
    from stable_baselines3 import PPO
    from stable_baselines3.common.evaluation import evaluate_policy

    model = PPO("MlpPolicy", elf.make("cartpole"), n_steps=512, learning_rate=1e-3, seed=0)
    model.learn(4096)
    assert evaluate_policy(model, model.get_env(), 10)[0] > 100  # Random play gets 22.


def test_rgb_array_shows_the_games_picture():
    env = elf.make_aec("connect4", render_mode="rgb_array")
    env.reset()
    for column in (0, 6):
        env.step(column)
    image = env.render()
    assert (image.shape, image.dtype) == ((460, 480, 3), np.uint8)
    red, hole, yellow = (image[415, x].tolist() for x in (45, 240, 435))
    assert (red, hole, yellow) == ([0xF0, 0x4F, 0x4A], [0x13, 0x2F, 0x70], [0xFF, 0xCF, 0x3F])
    with pytest.raises(elf.Error, match=r"one of \['ansi'\], not 'rgb_array'"):
        elf.make("recall", render_mode="rgb_array")


@pytest.mark.parametrize(
    "game", ["cartpole", "othello", "go:size=9", "minirts", "capture_the_flag", "tower_defense"]
)
def test_a_rendered_episode_moves_within_one_size(game):
    env = gymnasium.wrappers.RenderCollection(elf.make(game, render_mode="rgb_array"))
    env.reset(seed=0)
    for _ in range(3):
        env.step(env.unwrapped.action_masks().nonzero()[0][:2].max())
    frames = np.stack(env.render())
    assert max(frames.shape) == 480
    assert (frames[0] != frames[-1]).any()
