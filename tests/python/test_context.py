import itertools
import os
import queue
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import elf
from elf import Channel, Context, Key


def actor(batch_size, **settings):
    return {"actor": Channel(batch_size, **{"replies": ["action"]} | settings)}


def answer(batch):
    batch.reply(action=np.ones(batch.size, int))


@pytest.fixture(scope="module")
def policy():
    network = elf.networks.PolicyNetwork("aim", 16)
    torch.nn.init.normal_(network.policy.weight, std=0.3)
    example = torch.zeros(2, 2, 3, dtype=torch.uint8), torch.zeros(2, 2)
    return elf.compile(network.eval(), example, game="aim")


SIZES = st.sampled_from([1, 2, 3, 8, 31, 255, 256, 257])


@given(SIZES, SIZES, SIZES, st.integers(1, 9), st.integers(1, 4), st.sampled_from([None, 1e-4]))
def test_every_frame_arrives_once_and_equals_a_single_game(
    games, acting, training, history, threads, timeout
):
    keys = ["game", "seed", "step", "pole", "reward", "terminated", "truncated", "action"]
    channels = actor(acting, timeout=timeout) | {"train": Channel(training, keys, history=history)}
    streams = [[] for _ in range(games)]

    def learn(batch):
        arrays = [batch[key] for key in keys]
        assert arrays[3].shape == (history, batch.size, 4)
        for row in range(batch.size):
            frames = zip(*(array[:, row] for array in arrays), strict=True)
            streams[arrays[0][0, row]] += [frame[1:] for frame in frames if frame[2] >= 0]

    context = Context("cartpole:max_steps=11", games, channels, threads=threads, episodes=2)
    context.run(actor=lambda b: b.reply(action=b["pole"][0, :, 0] > 0), train=learn)

    env = elf.make("cartpole:max_steps=11")
    assert len({stream[0][0] for stream in streams}) == games
    for stream in streams:
        expected = []
        for episode in range(2):
            result = env.reset(seed=None if episode else int(stream[0][0]))[0], 0, False, False
            for step in itertools.count():
                expected.append((step, *result, int(result[0][0] > 0)))
                if result[2] or result[3]:
                    break
                result = env.step(expected[-1][-1])[:4]
        assert [np.hstack(f[1:]).tolist() for f in stream] == [
            np.hstack(f).tolist() for f in expected
        ]


def test_a_model_serves_in_cpp_and_thread_counts_agree(policy):
    def frames(seed, threads, batch_size):
        keys = ["game", "action", "real_action", "log_prob", "value", "point", "doors"]
        channels = {
            "actor": Channel(batch_size, model=policy),
            "train": Channel(40, keys, history=9),
        }
        with Context("aim", 40, channels, seed=seed, threads=threads, episodes=1) as context:
            batch = context.next()
            assert (batch.channel, batch.size) == ("train", 40)
            order = batch["game"][0].argsort()
            return {key: batch[key][:, order] for key in keys}

    first = frames(0, 1, 64)
    np.testing.assert_equal(frames(0, 3, 7), first)
    assert (frames(1, 1, 64)["real_action"] != first["real_action"]).mean() > 0.8
    value = policy(first["doors"][3], first["point"][3])["value"]
    np.testing.assert_array_equal(first["value"][3], value[:, 0])


def test_a_new_model_takes_over_and_must_fit(policy, model_path):
    network = elf.networks.PolicyNetwork("aim", 16)
    network.value.weight.data.zero_(), network.value.bias.data.fill_(7)
    channels = {"actor": Channel(4, model=policy), "train": Channel(4, "value", lockstep=True)}
    with Context("aim", 4, channels) as context:
        batch = context.next()
        context.set_model("actor", policy.with_weights(network.state_dict()))
        assert (batch["value"] != 7).all()
        batch.reply()
        assert (context.next()["value"] == 7).all()
        with pytest.raises(elf.Error, match="made for connect4"):
            context.set_model("actor", elf.load(model_path))


def test_players_can_have_channels_of_their_own():
    channels = {
        name: Channel(5, ["player", "legal"], ["action"], players=[player])
        for player, name in enumerate(("first", "second"))
    }
    devices = set()
    for batch in Context("connect4", 12, channels, episodes=1, devices=["cpu", "cpu"]):
        assert (batch["player"] == (batch.channel == "second")).all()
        devices.add(batch.device)
        batch.reply(action=batch["legal"][0].argmax(1))
    assert devices == {0, 1}


def test_batches_are_views_and_replies_start_zeroed():
    with Context(
        "echo", 3, actor(3, replies=["action", Key("pi", (2,))]), tensors="torch"
    ) as context:
        for bits in ([1, 0, 1], [0, 1, 1]):
            batch = context.next()
            assert batch["last"].data_ptr() == batch["last"].data_ptr()
            assert not batch.out("pi").any()
            batch.out("pi").fill_(0.5)
            batch.reply(action=torch.tensor(bits))
        assert context.next()["last"].sum() == 2


def test_a_given_back_batch_raises_and_its_arrays_stay_as_they_were():
    with Context("echo", 4, actor(4, inputs="step"), threads=1) as context:
        held = []
        for _ in range(5):
            batch = context.next()
            held.append((batch["step"][0], batch.out("action")))
            batch.reply()
            held[-1][1][:] = 99  # Too late to reach a game.
        assert [step.tolist() for step, _ in held] == [[n] * 4 for n in range(5)]
        for use in (lambda: batch["step"], lambda: batch.out("action"), batch.reply):
            with pytest.raises(elf.Error, match="has been given back"):
                use()
    context = batch = use = None
    assert held[2][0].sum() == 8


GOOD = {"action": [0, 0], "real_action": np.zeros((2, 2)), "value": [0, 0]}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"value": None}, "'value' for game 0 and 1 more is missing"),
        ({"value": [1, 2, 3]}, r"'value' for game 0 and 1 more is unfit: its shape is \[3\]"),
        ({"value": [0, np.inf]}, "'value' for game 1 is unfit: it holds inf"),
        ({"real_action": [[0, 0], [np.nan, 0]]}, "'real_action' for game 1 is unfit"),
        (
            {"action": np.full((2, 2), 3)},
            "'action' for game 0 is unfit: 'door' must be from 0 to 2",
        ),
        ({"action": np.zeros((2, 2))}, "floats"),
        ({"action": "locked"}, "'action' for game 0 is unfit: . is not a legal 'door'"),
    ],
)
def test_an_unfit_reply_names_the_key_and_game_and_can_be_mended(change, cause):
    with Context("aim", 2, actor(2, replies=list(GOOD)), threads=1) as context:
        batch = context.next()
        legal = batch["legal"].reshape(2, 2, 3)
        good = GOOD | {"action": legal.argmax(2)}
        if isinstance(change.get("action"), str):
            change = {"action": legal.argmin(2)}
        with pytest.raises(elf.Error, match=cause):
            batch.reply(**{key: x for key, x in (good | change).items() if x is not None})
        batch.reply(**good)
        assert context.next().size == 2


def test_a_forgotten_reply_is_an_error_however_the_batch_was_taken():
    with pytest.raises(elf.Error, match=r"'action' for game \d+ and 1 more is missing"):
        Context("echo", 8, actor(2)).run(actor=lambda batch: None)
    context = Context("echo", 8, actor(2))
    context.next()
    with pytest.raises(elf.Error, match=r"reply\(\) was not called"):
        context.next()


def test_two_receives_in_a_row_work_or_raise():
    with Context("echo", 4, actor(2), threads=1) as context:
        first, second = context.next(), context.next()
        with pytest.raises(elf.Error, match="channel 'actor' waits for the reply to 2 batch"):
            context.next()
        assert context.next(0.01) is None
        answer(second), answer(first)
        assert context.next().size == 2
    with pytest.raises(elf.Error, match="closed"):
        context.next()
    assert context.done


def test_other_threads_run_while_one_waits_and_can_close_it():
    context = Context("echo", 1, actor(1))
    held, results = context.next(), queue.Queue()
    threading.Thread(target=lambda: [results.put(context.next(1000)) for _ in "ab"]).start()
    answer(held)
    held = results.get(timeout=30)
    assert held["last"] == 1
    time.sleep(0.1)
    context.close()
    assert results.get(timeout=30) is None


def test_a_stall_is_reported_with_what_each_channel_waits_for():
    with Context("echo", 1, actor(1) | {"train": Channel(9)}, stall_seconds=0.01) as context:
        held = context.next()
        waits = "'actor' waits for the reply to 1 batch.*'train' waits for rows from the games"
        with pytest.warns(RuntimeWarning, match=f"no game has moved.*{waits}"):
            context.next(0.3)
        answer(held)


def test_counters_show_the_fill_and_who_waits():
    with Context("echo", 3, actor(4), threads=1) as context:
        for batch in itertools.islice(context, 5):
            time.sleep(0.02)
            answer(batch)
        counters = context.counters()
    channel = counters.channels["actor"]
    assert (channel.batches, channel.rows, channel.fill) == (5, 15, 0.75)
    assert channel.rate == 15 / counters.seconds
    assert 0.1 <= channel.busy <= counters.games_waited <= counters.seconds
    assert "75% full" in str(counters)


def test_an_exception_in_a_callback_or_a_model_stops_everything(policy):
    context = Context("echo", 64, actor(8))
    with pytest.raises(ZeroDivisionError):
        context.run(actor=lambda batch: 1 / 0)
    assert context.done

    weights = elf.networks.PolicyNetwork("aim", 16).state_dict()
    weights["policy.bias"][0] = np.nan
    with pytest.raises(elf.Error, match=r"'log_prob' for game \d+ is unfit: it holds -?nan"):
        Context("aim", 64, {"actor": Channel(8, model=policy.with_weights(weights))}).run()


def test_ctrl_c_reaches_a_waiting_caller():
    code = """if True:
        import elf, signal
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
        context = elf.Context("echo", 1, {"actor": elf.Channel(1, replies="action")})
        held = context.next()
        try:
            print(flush=True)
            context.next(60)
        except KeyboardInterrupt:
            print("interrupted")
    """
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True) as child:
        child.stdout.readline()
        time.sleep(0.1)
        child.send_signal(signal.SIGINT)
        assert child.communicate(timeout=30)[0] == "interrupted\n"
    assert child.returncode == 0


def test_use_after_a_fork_raises_and_leaves_the_parent_well():
    with Context("echo", 4, actor(2)) as context:
        batch = context.next()
        if (child := os.fork()) == 0:
            refusals = 0
            for use in (context.next, context.counters, lambda: answer(batch)):
                try:
                    use()
                except elf.Error as error:
                    refusals += "fork" in str(error)
            context.close()
            os._exit(refusals)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 3
        answer(batch)
        assert context.next().size == 2


def test_affinity_decides_the_number_of_workers():
    usual = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(usual)})
    try:
        with Context("echo", 64, actor(8)) as context:
            assert " of 1 workers" in context.counters().waits
    finally:
        os.sched_setaffinity(0, usual)


@pytest.mark.parametrize(
    ("games", "channels", "settings", "cause"),
    [
        (0, actor(1), {}, "number of games"),
        (1, actor(0), {}, "batch size of channel 'actor'"),
        (1, actor(1, history=0), {}, "history"),
        (1, actor(1, timeout=-1), {}, "timeout must be positive"),
        (1, actor(1, players=[1]), {}, "players are 0 to 0"),
        (1, actor(1, inputs=["obs"]), {}, "no key 'obs'.*last"),
        (1, actor(1, replies=[]), {}, "no channel gives player 0 its 'action'"),
        (1, actor(1), {"devices": ["cuda:99"]}, "'cuda:99' is not available"),
        (1, actor(1), {"seed": -1}, "seed"),
    ],
)
def test_bad_settings_are_named(games, channels, settings, cause):
    with pytest.raises(elf.Error, match=cause):
        Context("echo", games, channels, **settings)
