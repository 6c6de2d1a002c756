"""A bidder whom a person can understand: it uses judgement only where the system leaves room."""

from typing import Any

import torch
from torch import Tensor

from mrl import shipped
from mrl.bridge import imagining
from mrl.bridge.allowed import system_mask
from mrl.bridge.natural import natural_calls
from mrl.bridge.search import Search, private_bidder

HABIT = 0.3
"""What the natural bidder's own call adds to the adviser's probability for it."""
_LEAST = 1e-9


class Partner(Search):
    """Search among the calls whose meaning in the natural system fits the hand.

    Args:
        adviser: the bidder whose judgement ranks those calls, or its name. It need not keep to the
            system, but should mean much the same by its calls. By default "bridge-adviser".
        beliefs: the model that proposes deals, as for `Search`.
        bidder: stands in for all four players in the search, so it should bid the system. By
            default the shipped "bridge-imitator".

    The other arguments are those of `Search`. With `candidates=1` it does not search.
    """

    def __init__(
        self,
        adviser: Any = None,
        beliefs: Any = None,
        *,
        bidder: Any = None,
        candidates: int = 4,
        doubt: float = 0.0005,
        deals: int = 96,
        proposals: int = 256,
        temperature: float = 0.1,
        seed: int = 0,
    ) -> None:
        super().__init__(
            shipped.data_folder() / "bridge-imitator" if bidder is None else bidder,
            beliefs,
            candidates=candidates,
            doubt=doubt,
            deals=deals,
            proposals=proposals,
            temperature=temperature,
            seed=seed,
        )
        adviser = shipped.data_folder() / "bridge-adviser" if adviser is None else adviser
        self.adviser = private_bidder(adviser, self.group, "adviser")

    def prior(self, bits: Tensor, mask: Tensor) -> Tensor:
        """The adviser's probabilities, leaning to the system's own call, under its mask."""
        prior, free = mask.float(), mask.sum(-1) > 1  # A seat may be asked out of turn.
        if free.any():
            bits, mask = bits[free], mask[free]
            odds = imagining.probabilities(self.adviser, bits, mask).clamp(min=_LEAST)
            odds[torch.arange(len(odds)), natural_calls(bits, mask)] += HABIT
            odds *= system_mask(bits, mask)
            prior[free] = odds / odds.sum(-1, keepdim=True)
        return prior
