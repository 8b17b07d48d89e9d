import json
import os
import signal
import tempfile
from pathlib import Path

import numpy as np
import psutil
import pytest
import ray
import ray.cluster_utils
from torch import nn

import elf
from elf import alphazero, impala, training
from elf.cluster import connection
from elf.cluster.workers import places

LOOPBACK = {"127.0.0.1", "::ffff:127.0.0.1", "::1"}

# Pays for action 1, and fails once a file exists.
PLUGIN = """
import os
import gymnasium
import numpy as np
import elf

class Lever(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, 9, (1,), np.float32)
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        return np.zeros(1, np.float32), {{}}

    def step(self, action):
        if os.path.exists({fault!r}):
            raise ZeroDivisionError("the game has a bug")
        return np.zeros(1, np.float32), float(action), True, False, {{}}

elf.register_env("lever", Lever)
"""


def follow(learner, story):
    """Runs the learner, and takes `story` one step further after each of its own."""
    advance = learner.advance

    def both(monitor):
        advance(monitor)
        learner.finished = next(story, "end") == "end"

    learner.advance = both
    result = training.run(learner)
    assert learner.finished, "the time ran out"
    return result


def until(condition):
    while not condition():
        yield


def listening():
    """The servers of this namespace."""
    return [each for each in psutil.net_connections() if each.status == psutil.CONN_LISTEN]


def test_a_local_cluster_is_private_and_ends_with_its_run(program, tmp_path, monkeypatch):
    (tmp_path / "torch.py").write_text("raise SystemExit('the current folder was imported')")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    with tempfile.TemporaryDirectory() as scratch:
        monkeypatch.setenv("TMPDIR", scratch)
        with program.start("train", "cartpole", "--ray", "local", "--json") as process:
            try:
                assert any("1 worker(s)" in line for line in process.stderr)
                children = {
                    each.info["name"] + " ".join(each.info["cmdline"] or ()): each.pid
                    for each in psutil.process_iter(["ppid", "name", "cmdline"])
                    if each.info["ppid"] == process.pid
                }
                assert [command for command in children if "dashboard.py" in command] == []
                assert {each.laddr.ip for each in listening()} <= LOOPBACK
                assert [path.stat().st_mode & 0o77 for path in Path(scratch).glob("elf-*")] == [0]

                (head,) = (pid for command, pid in children.items() if command[:3] == "gcs")
                port = next(each.laddr.port for each in listening() if each.pid == head)
                with connection.private(), pytest.raises(elf.Error, match=r"(?i)token"):
                    connection.connect(f"127.0.0.1:{port}", 1).__enter__()
            finally:
                process.send_signal(signal.SIGTERM)
            result = json.loads(process.communicate(timeout=120)[0])
        assert process.returncode == 128 + signal.SIGTERM
        assert elf.load(result["model"]).game == "cartpole"
        assert not psutil.pid_exists(head)


@pytest.mark.parametrize(
    ("address", "cause"),
    [("127.0.0.1:1", "refused"), ("", "HOST:PORT"), ("ray://a:1", "HOST:PORT")],
)
def test_a_wrong_address_is_named(address, cause):
    with connection.private(), pytest.raises(elf.Error, match=f"cluster '{address}': .*{cause}"):
        connection.connect(address, 1).__enter__()


def test_each_gpu_of_a_node_gets_a_worker_and_they_share_its_cpus():
    def node(name, alive=True, **resources):
        return {"NodeID": name, "NodeManagerHostname": "", "Alive": alive, "Resources": resources}

    nodes = [
        node("own", CPU=8),
        node("head"),
        node("dead", False, CPU=4),
        node("big", CPU=7, GPU=2),
    ]
    found = [(place.node, place.cpus, place.gpus) for place in places(nodes, "own", 5)]
    assert found == [("own", 5, 0), ("big", 3, 1), ("big", 4, 1)]


@pytest.fixture(scope="module")
def cluster():
    """A head without CPUs, and two worker nodes."""
    with connection.private():
        quick = {"health_check_period_ms": 200}
        head = {"num_cpus": 0, "_system_config": quick}
        nodes = ray.cluster_utils.Cluster(initialize_head=True, head_node_args=head)
        try:
            nodes.add_node()
            nodes.add_node()
            yield nodes
        finally:
            nodes.shutdown()


def test_a_node_dies_and_another_joins_and_no_game_is_counted_twice(cluster, tmp_path):
    settings = {"blocks": 1, "channels": 16, "out": tmp_path, "threads": 1, "minutes": 5}
    learner = alphazero.Learner(alphazero.Config("connect4", ray=cluster.address, **settings), None)
    seeds, absorb = [], learner.absorb
    learner.absorb = lambda games, monitor: (seeds.extend(games.seeds), absorb(games, monitor))

    def working():
        members = learner._supply._calls.values()
        return {member.place.node for member in members if member.started}

    def plays_on(*nodes):
        yield from until(lambda: working() == {node.node_id for node in nodes})
        games, steps = len(seeds), learner.steps
        yield from until(lambda: len(seeds) > games + 200 and learner.steps > steps + 20)

    def story():
        first, second = cluster.worker_nodes
        yield from plays_on(first, second)
        cluster.remove_node(first, allow_graceful=False)
        yield from plays_on(second)
        third = cluster.add_node()
        yield from plays_on(second, third)
        cluster.remove_node(second, allow_graceful=False)
        yield from plays_on(third)

        # A worker that dies on a healthy node comes back.
        (member,) = (each for each in learner._supply._calls.values() if each.started)
        os.kill(ray.get(member.actor.__ray_call__.remote(lambda _: os.getpid())), signal.SIGKILL)
        yield from until(lambda: not working())
        yield from plays_on(third)

    result = follow(learner, story())
    assert result.games == len(seeds) == len(set(seeds))


class Stamped(nn.Module):
    """Its value is a number that the test sets, so each frame shows the weights that played it."""

    def __init__(self):
        super().__init__()
        self.policy, self.value = nn.Linear(1, 2), nn.Linear(1, 1).requires_grad_(False)

    def forward(self, x):
        return self.policy(x), self.value(x)


def test_impala_learns_a_plug_in_from_fresh_rollouts_and_its_error_ends_the_run(cluster, tmp_path):
    (plugin := tmp_path / "lever.py").write_text(PLUGIN.format(fault=str(tmp_path / "fault")))
    elf.load_plugin(plugin)
    sizes = {"num_games": 8, "batch_size": 8, "horizon": 4, "learning_rate": 0.05, "threads": 1}
    config = impala.Config(
        "lever", 5, tmp_path / "run", ray=cluster.address, max_staleness=12, **sizes
    )
    learner = impala.Learner(config, network := Stamped())
    stamp = network.value.bias.zero_()
    ages, update = [], learner.update

    def stamped_update(frames):
        ages.append(learner.batches - round(1e4 * frames["value"].max()))
        yield from update(frames)
        stamp.fill_((learner.batches + 1) / 1e4)

    learner.update = stamped_update

    def story():
        yield from until(lambda: learner.batches >= 200)
        assert np.mean(learner.returns) > 0.9
        assert 0 <= min(ages) <= max(ages) <= 12

        # What is on its way when the learner leaps ahead is too old to learn from.
        learner.batches += 100
        stamp.fill_(learner.batches / 1e4)
        for _ in range(100):
            learner._supply.publish()
        yield from until(lambda: learner.batches >= 320)
        assert max(ages) <= 12
        (tmp_path / "fault").touch()
        yield from until(lambda: False)

    with pytest.raises(ZeroDivisionError, match="the game has a bug"):
        follow(learner, story())
