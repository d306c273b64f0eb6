"""The network of the `gru` imputer. This is the one module that imports PyTorch."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import nn

from dqlab.imputation.pool.base import one_thread

_BATCH, _RATE = 128, 0.01


class DecayingGru(nn.Module):
    """Between two rows the state fades by exp(-rate × wait), with a learned rate for each unit."""

    def __init__(self, inputs: int, here: int, hidden: int, random: torch.Generator) -> None:
        super().__init__()
        # Built empty and filled from `random`, which leaves the user's global generator alone.
        self.cell = nn.GRUCell(inputs, hidden, device="meta")
        self.rates = nn.Parameter(torch.empty(hidden, device="meta"))
        self.mix = nn.Linear(2 * hidden + here + 2, 2 * hidden, device="meta")
        self.answer = nn.Linear(2 * hidden + here, 1, device="meta")
        self.to_empty(device="cpu")
        for weights in self.parameters():
            nn.init.uniform_(weights, -0.15, 0.15, generator=random)

    def forward(self, sequences: torch.Tensor, waits: torch.Tensor, here: torch.Tensor) -> torch.Tensor:
        both = sequences.flatten(0, 1)
        kept = torch.exp(-nn.functional.softplus(self.rates - 2) * waits.flatten(0, 1)[..., None])
        state = None
        for step, fading in zip(both.unbind(1), kept.unbind(1), strict=True):
            state = self.cell(step, state) * fading
        assert state is not None
        mixed = nn.functional.gelu(
            self.mix(torch.cat([state.reshape(len(here), -1), waits[..., -1], here], 1))
        )
        return self.answer(torch.cat([mixed, here], 1))[:, 0]


def trained(
    inputs: Sequence[np.ndarray],
    targets: np.ndarray,
    hidden: int,
    steps: int,
    seed: int,
    check: Callable[[], None],
) -> Callable[[Sequence[np.ndarray]], np.ndarray]:
    random, truth = torch.Generator().manual_seed(seed), torch.from_numpy(targets.astype(np.float32))
    tensors = [torch.from_numpy(part) for part in inputs]
    network = DecayingGru(inputs[0].shape[-1], inputs[-1].shape[-1], hidden, random)
    optimiser = torch.optim.AdamW(network.parameters(), _RATE, weight_decay=0.1)
    with one_thread():
        for step in range(steps):
            check()
            optimiser.param_groups[0]["lr"] = _RATE * (1 - step / steps)
            batch = torch.randint(len(truth), (_BATCH,), generator=random)
            optimiser.zero_grad()
            nn.functional.huber_loss(
                network(*(part[batch] for part in tensors)), truth[batch], delta=3
            ).backward()
            optimiser.step()

    def predict(new: Sequence[np.ndarray]) -> np.ndarray:
        with torch.no_grad():
            return network(*map(torch.from_numpy, new)).numpy().astype(float)

    return predict
