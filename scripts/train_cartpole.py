"""PPO with a network of your own, and then its model in a vector environment."""

from pathlib import Path

from torch import Tensor, nn

import elf


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.policy = nn.Sequential(nn.Linear(4, 32), nn.Tanh(), nn.Linear(32, 2))
        self.value = nn.Sequential(nn.Linear(4, 64), nn.ReLU(), nn.Linear(64, 1))

    def forward(self, pole: Tensor) -> tuple[Tensor, Tensor]:
        return self.policy(pole), self.value(pole)


config = elf.ppo.Config("cartpole", out=Path("runs/own-network"), until_return=475)
result = elf.ppo.train(config, Network())
print(f"Mean return: {result.mean_return:.0f} after {result.seconds:.1f} s")

model, envs = elf.load(result.model), elf.make_vec("cartpole", num_envs=100)
poles = envs.reset(seed=0)[0]
falls = 0
for _step in range(500):
    poles, _, terminated, _, _ = envs.step(model(poles)[0].argmax(1))
    falls += terminated.sum()
print(f"{falls} of 100 poles fell")
