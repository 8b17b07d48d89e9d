"""Training with a GPU, and what happens when there is none or it is full."""

import pytest
import torch

import elf


@pytest.mark.cuda
@pytest.mark.parametrize(
    ("trainer", "game"), [("alphazero", "connect4"), ("ppo", "recall"), ("impala", "cartpole")]
)
def test_a_run_on_the_gpu_resumes_on_the_cpu_and_back(trainer, game, tmp_path):
    trainer = getattr(elf, trainer)
    sizes = {"blocks": 1, "channels": 32} if game == "connect4" else {"recurrent": game == "recall"}
    steps = [0]
    for device in ("cuda", "cpu", "cuda"):
        config = trainer.Config(game, 0.1, tmp_path, device=device, density=0.5, **sizes)
        steps.append(trainer.train(config).steps)
    assert steps == sorted(set(steps))


def test_a_learner_on_the_cpu_plays_with_a_model_on_a_gpu_too(simulator, tmp_path):
    settings = {"device": "cpu,cuda:1", "hidden": 8, "num_games": 4, "horizon": 4, "batch_size": 2}
    config = elf.impala.Config("cartpole", out=tmp_path, until_steps=400, **settings)
    learner = elf.impala.Learner(config, None)
    before = simulator.graphs_replayed(1)
    assert elf.training.run(learner).steps >= 400
    assert simulator.graphs_replayed(1) > before


def test_an_absent_gpu_leaves_no_folder(tmp_path):
    with pytest.raises(elf.Error, match="'cuda:99' is not available"):
        elf.ppo.train(elf.ppo.Config("cartpole", out=tmp_path / "run", device="cuda:99"))
    assert not (tmp_path / "run").exists()


def test_running_out_of_memory_while_learning_keeps_the_checkpoint(tmp_path):
    def fail(*_):
        raise torch.OutOfMemoryError

    config = elf.ppo.Config("cartpole", out=tmp_path, until_steps=1)
    learner = elf.ppo.Learner(config, None)
    learner.descend = fail
    with pytest.raises(elf.Error, match="out of memory"):
        elf.training.run(learner)
    assert list(tmp_path.glob("checkpoint-*"))
    assert elf.ppo.train(config).steps > 0
