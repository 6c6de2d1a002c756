"""An optimiser for training on, once Adam has learned all that is common.

Common auctions fill a few directions of a layer's gradient, and rare ones lie in the rest. Adam
evens out the steps weight by weight, which cannot tell these apart. SOAP runs Adam along the
gradient's principal axes (Vyas et al., arXiv:2409.11321).
"""

from typing import Any

import torch
from torch import Tensor, nn

from mrl.config import Count, Positive
from mrl.optimisers import Decay, Optimiser


class Soap(Optimiser, kind="soap"):
    """Adam in the eigenbases of each weight matrix's averaged G Gᵀ and Gᵀ G."""

    betas: tuple[Decay, Decay] = (0.9, 0.99)
    eps: Positive = 1e-8
    every: Count = 25
    """Steps between two choices of the axes. The rate also rises over twice so many."""

    def build(self, parameters: list[nn.Parameter]) -> torch.optim.Optimizer:
        return _Soap(parameters, {"lr": 1e-3, **dict(self)})


class _Soap(torch.optim.Optimizer):
    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None:
                    _step(weight, weight.grad, self.state[weight], group)


def _step(weight: Tensor, gradient: Tensor, state: dict[str, Tensor], group: Any) -> None:
    (first, second), every, is_matrix = group["betas"], group["every"], weight.ndim == 2
    if not state:
        state.update(mean=torch.zeros_like(weight), square=torch.zeros_like(weight))
        state["step"] = torch.zeros(())
        for side, size in zip(
            ("left", "right"), weight.shape if is_matrix else (0, 0), strict=True
        ):
            state[side] = weight.new_zeros(size, size)
            state[f"{side}_axes"] = torch.eye(size, device=weight.device)
    step = int(state["step"].add_(1))
    if is_matrix:
        state["left"].addmm_(gradient, gradient.T, beta=second)
        state["right"].addmm_(gradient.T, gradient, beta=second)
        if step % every == 0 or (step < every and step.bit_count() == 1):
            _choose_axes(state)
        gradient = state["left_axes"].T @ gradient @ state["right_axes"]
    mean = state["mean"].lerp_(gradient, 1 - first) / (1 - first**step)
    square = state["square"].lerp_(gradient.square(), 1 - second) / (1 - second**step)
    # New axes can bring a large mean to where the squares were 0. Adam's own steps stay below this.
    change = (mean / (square.sqrt() + group["eps"])).clamp_(-3, 3)
    if is_matrix:
        change = state["left_axes"] @ change @ state["right_axes"].T
    weight.sub_(change, alpha=group["lr"] * min(step / (2 * every), 1))


def _choose_axes(state: dict[str, Tensor]) -> None:
    """Turn to the present principal axes. They come sorted, so the mean squares still fit."""
    turns = []
    for side in ("left", "right"):
        spread = state[side] / state[side].trace().clamp(min=1e-30)
        ridge = 1e-7 * torch.eye(len(spread), device=spread.device)  # Dead units give rows of 0.
        axes = torch.linalg.eigh((spread + ridge).cpu().double())[1].to(spread).contiguous()
        turns.append(axes.T @ state[f"{side}_axes"])
        state[f"{side}_axes"] = axes
    left, right = turns
    state["mean"] = left @ state["mean"] @ right.T
