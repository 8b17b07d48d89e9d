"""Kills a run again and again, and then fills its disk. Run it under scripts/offline."""

import dataclasses
import errno
import hashlib
import json
import multiprocessing
import os
import random
import signal
import subprocess
import tempfile
import time
from multiprocessing.connection import Connection
from pathlib import Path

import torch
import tyro

import elf
from elf import alphazero, training
from elf.monitor import Monitor
from elf.run_folder import Checkpoint, RunFolder

DISK_BYTES = 64 << 20


@dataclasses.dataclass(frozen=True)
class Options:
    """Each life of the run is forked from this process, and saves after every step."""

    kills: int = 50
    longest_life: float = 1.0
    """In seconds."""
    seed: int = 0


def digest(checkpoint: Checkpoint) -> str:
    total = hashlib.sha256(json.dumps([checkpoint.counters, checkpoint.settings]).encode())
    for group, tensors in sorted(checkpoint.tensors.items()):
        for name, tensor in sorted(tensors.items()):
            total.update(f"{group}/{name}".encode() + tensor.numpy(force=True).tobytes())
    return total.hexdigest()


class Witness(alphazero.Learner):
    """Tells its parent what it has in memory, which is what the files are checked against."""

    parent: Connection
    last_step: int | None = None

    def restore(self, checkpoint: Checkpoint) -> None:
        super().restore(checkpoint)
        self.parent.send(("resumed", digest(self.checkpoint())))

    def advance(self, monitor: Monitor) -> None:
        super().advance(monitor)
        self.finished = self.last_step is not None and self.steps >= self.last_step

    def save(self, folder: RunFolder, *, with_checkpoint: bool = True) -> None:
        if with_checkpoint:
            self.parent.send(("saving", digest(self.checkpoint())))
        super().save(folder, with_checkpoint=with_checkpoint)
        if with_checkpoint:
            self.parent.send(("saved", ""))

    def live(self) -> None:
        try:
            training.run(self)
        except (elf.Error, OSError) as error:
            self.parent.send(("failed", str(error)))


class Run:
    def __init__(self, out: Path) -> None:
        config = alphazero.Config(
            "connect4", out=out, threads=2, quiet=True, save_seconds=0, max_window=20_000
        )
        self.out = out
        self.learner = Witness(config, None)
        self.stored: str | None = None  # The digest of the checkpoint in the folder.
        self.steps = 0

    def start(self, steps: int | None = None) -> None:
        """Without `steps`, it goes on until it is stopped."""
        self.learner.last_step = None if steps is None else self.steps + steps
        self._events, self.learner.parent = multiprocessing.Pipe(duplex=False)
        self.process = multiprocessing.get_context("fork").Process(target=self.learner.live)
        self.process.start()
        self.learner.parent.close()

    def await_end(self) -> dict[str, str]:
        """Checks the folder against what the process has said, and returns its last words."""
        allowed, words = [self.stored], {}
        while True:
            try:
                event, words[event] = self._events.recv()
            except EOFError:
                break
            if event == "saving":
                allowed.append(words[event])
            elif event == "saved":
                allowed = allowed[-1:]
        self.process.join()
        assert self.process.exitcode in (0, -signal.SIGKILL), self.process.exitcode
        assert words.get("resumed", self.stored) == self.stored, "it resumed from something else"

        # A copy, so that the next life meets whatever this one has left behind.
        with tempfile.TemporaryDirectory() as copy:
            for path in self.out.glob("*.safetensors"):
                Path(copy, path.name).symlink_to(path)
            with RunFolder(Path(copy), "alphazero", "connect4") as folder:
                checkpoint = folder.load()
        self.stored = digest(checkpoint) if checkpoint else None
        self.steps = checkpoint.counters["steps"] if checkpoint else 0
        assert self.stored in allowed, "the last finished checkpoint is not whole"
        if (model := self.out / "model.safetensors").exists():
            elf.load(model, threads=1)
        return words

    def go_on(self) -> None:
        before = self.steps
        self.start(steps=3)
        words = self.await_end()
        assert "failed" not in words, words
        assert self.steps == before + 3
        assert not list(self.out.glob("*.partial"))
        assert len(list(self.out.glob("checkpoint*"))) == self.learner.config.keep_checkpoints


def kill_often(run: Run, options: Options) -> None:
    chance, in_a_write = random.Random(options.seed), 0
    for _ in range(options.kills):
        run.start()
        time.sleep(chance.uniform(0, options.longest_life))
        run.process.kill()
        words = run.await_end()
        assert "failed" not in words, words
        in_a_write += any(run.out.glob("*.partial"))
    run.go_on()
    print(
        f"{options.kills} kills, {in_a_write} of them in the middle of a file: each time the last "
        f"finished checkpoint was whole, and the run is at step {run.steps}"
    )


def fill_the_disk(run: Run, disk: Path) -> None:
    """With no room at all, and with room for the model but not for a checkpoint."""
    for room in (0, 2 * (run.out / "model.safetensors").stat().st_size):
        with (filler := disk / "filler").open("wb") as file:
            facts = os.statvfs(disk)
            os.posix_fallocate(file.fileno(), 0, facts.f_bavail * facts.f_frsize - room)
        run.start(steps=3)
        message = run.await_end()["failed"]
        assert os.strerror(errno.ENOSPC) in message, message
        filler.unlink()
        run.go_on()
        print(f"With {room:,} bytes free: {message}. With room again, it resumed")


def main(options: Options) -> None:
    torch.set_num_threads(1)  # A pool of threads would not survive the forks.
    training.SAVING_SHARE = float("inf")
    with tempfile.TemporaryDirectory() as folder:
        kill_often(Run(Path(folder, "run")), options)
        (disk := Path(folder, "disk")).mkdir()
        subprocess.run(["mount", "-t", "tmpfs", f"-osize={DISK_BYTES}", "disk", disk], check=True)
        try:
            (run := Run(disk / "run")).go_on()
            fill_the_disk(run, disk)
        finally:
            subprocess.run(["umount", disk], check=True)


if __name__ == "__main__":
    main(tyro.cli(Options))
