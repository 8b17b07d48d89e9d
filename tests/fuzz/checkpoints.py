"""Fuzzes the reading of a checkpoint, through to a run's first step, with libFuzzer by atheris.

The last argument is the folder of inputs, to which it adds a checkpoint of each algorithm.
"""

import inspect
import json
import random
import sys
import tempfile
from pathlib import Path

import atheris
import torch

import elf
from elf import actor_critic, alphazero, opponents, positions, ppo, run_folder, training

ODD_VALUES = [None, -1, 0, 2**70, 0.5, float("nan"), "", [], {}, [None], True, "F64", "I64", "U8"]
CONFIGS = {
    alphazero: alphazero.Config(
        "connect4:rows=4,columns=4", blocks=1, channels=8, batch_size=4, window=8, window_growth=0
    ),
    ppo: ppo.Config("roshambo", hidden=8, layers=1, opponent="pool", pool_interval=1, pool_size=1),
}


def split(file):
    size = int.from_bytes(file[:8], "little")
    return json.loads(file[8 : 8 + size]), file[8 + size :]


def change(tree, chance):
    """Replaces, renames or removes one value, also inside the metadata's JSON."""
    key = chance.choice(list(tree) if isinstance(tree, dict) else range(len(tree)))
    if isinstance(tree, dict) and "__metadata__" in tree and chance.random() < 0.5:
        key = "__metadata__"
    if key in ("counters", "settings") and chance.random() < 0.9:
        change(inner := json.loads(tree[key]), chance)
        tree[key] = json.dumps(inner)
    elif isinstance(tree[key], dict | list) and tree[key] and chance.random() < 0.8:
        change(tree[key], chance)
    elif key == "shape":
        tree[key] = chance.choice(
            [tree[key][::-1], [*tree[key], 1], [torch.Size(tree[key]).numel()]]
        )
    elif isinstance(tree, dict) and chance.random() < 0.5:
        cut = chance.randrange(len(key) + 1)
        tree[key[:cut] + chance.choice("x9/.") + key[cut + 1 :]] = tree.pop(key)
    else:
        tree[key] = chance.choice(ODD_VALUES)


def mutate(file, most, seed):
    try:
        header, data = split(file)
        if seed % 4 == 0:
            data = atheris.Mutate(data, len(data)).ljust(len(data))
        elif seed % 16 == 1:
            return atheris.Mutate(file, most)
        else:
            change(header, random.Random(seed))
    except (ValueError, TypeError, IndexError, RuntimeError):
        return atheris.Mutate(file, most)
    text = json.dumps(header).encode()
    return (len(text).to_bytes(8, "little") + text + data)[:most]


def instrument(owner, file):
    """atheris's import hook does not see the modules of an editable install."""
    for member in vars(owner).values():
        if inspect.isfunction(member) and member.__code__.co_filename == file:
            atheris.instrument_func(member)
        elif inspect.isclass(member) and inspect.ismodule(owner):
            instrument(member, file)


def main():
    torch.set_num_threads(1)
    learners = []
    for trainer, config in CONFIGS.items():
        with tempfile.TemporaryDirectory() as out:
            vars(config).update(out=Path(out), minutes=0.02, quiet=True, threads=1)
            training.run(learner := trainer.Learner(config, None))
            newest = max(Path(out).glob("checkpoint-*"))
            Path(sys.argv[-1], f"seed-{learner.algorithm}").write_bytes(newest.read_bytes())
        learners.append(learner)

    def read(file):
        learner = learners[b'"ppo"' in file]
        with tempfile.TemporaryDirectory() as out:
            Path(out, "checkpoint-1.safetensors").write_bytes(file)
            try:
                with run_folder.RunFolder(
                    Path(out), learner.algorithm, learner.game.name
                ) as folder:
                    training.resume(learner, folder)
                    learner.draw_seed("games")
                    learner.starter()
                    for weights in learner.playing_weights().values():
                        learner.current_model().with_weights(weights)
                    if learner.algorithm == "alphazero":
                        learner.step(learner.replay, learner.window())
                    else:
                        learner.optimisers["adam"].step()
                    learner.result(1, Path())
            except elf.Error:
                pass

    for module in (actor_critic, alphazero, opponents, positions, run_folder, training):
        instrument(module, module.__file__)
    atheris.Setup(sys.argv, read, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
