"""The collectors by hand: a torch network answers one channel and learns from another."""

import torch
from torch import nn

import elf

HISTORY, UPDATES = 32, 100

torch.manual_seed(0)
torch.set_num_threads(1)
network = nn.Sequential(nn.Linear(4, 32), nn.Tanh(), nn.Linear(32, 2))
optimiser = torch.optim.Adam(network.parameters(), 0.01)
keys = ["pole", "action", "terminated", "truncated", "episode_return"]
context = elf.Context(
    "cartpole",
    num_games=64,
    channels={
        "actor": elf.Channel(64, replies=["action"]),
        "train": elf.Channel(64, keys, history=HISTORY, lockstep=True),
    },
    tensors="torch",
)
returns: list[float] = []


def act(batch: elf.Batch) -> None:
    with torch.no_grad():
        batch.reply(action=network(batch["pole"][0]).softmax(1).multinomial(1))


def learn(batch: elf.Batch) -> None:
    """REINFORCE, where an action is good if the pole then stays up."""
    ended = batch["terminated"] | batch["truncated"]
    falls = batch["terminated"].float()
    for time in reversed(range(HISTORY - 1)):
        falls[time] += 0.95 * falls[time + 1] * ~ended[time]
    taken = torch.distributions.Categorical(logits=network(batch["pole"])).log_prob(batch["action"])
    optimiser.zero_grad()
    (taken * (falls - falls.mean()))[~ended].mean().backward()
    optimiser.step()
    returns.extend(batch["episode_return"][ended].tolist())
    if context.counters().channels["train"].batches == UPDATES:
        context.close()


context.run(actor=act, train=learn)
print(context.counters())
print(f"Mean return: {sum(returns[:100]) / 100:.0f} at first, then {sum(returns[-100:]) / 100:.0f}")
