"""The tree of auctions that a bidder might have on one deal, and what each other call would gain.

The likeliest call is always followed. Any other is followed if its line is likely enough, and
else by lot, with a weight that makes up for the times when it is not. So the gradient is unbiased.

Axes: D deals, N lines of auction, E branches, K trick tables for each deal.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from mrl.bridge.scoring import imps
from mrl.bridge.tables import Auctions

_RAREST = 1e-6  # A draw of exactly 0 would pick any call at all, and give it an infinite weight.

Chances = Callable[[Tensor, Tensor, Tensor, Tensor], tuple[Tensor, Tensor]]
"""(obs, mask, deal, seat) -> the chance of each call [N, 38], and who is learning [N]."""


class Branches(NamedTuple):
    """Calls that were tried beside the likeliest, one to a row [E, ...]."""

    obs: Tensor
    mask: Tensor
    call: Tensor
    likeliest: Tensor
    weight: Tensor
    """The chance of reaching the position, over the chance that the call was then tried."""
    gain: Tensor
    """The IMPs that the caller's side expects from it on this deal, beyond the likeliest."""


class _Turn(NamedTuple):
    """One more call in every line. The N likeliest calls come first, and then the E others."""

    branches: Branches
    parent: Tensor
    share: Tensor
    """[E]: the call's chance, over the chance that it was tried."""
    side: Tensor
    over: Tensor
    deal: Tensor
    scores: Tensor
    """These two are for the lines that are over."""


@torch.no_grad()
def branch_out(
    auctions: Auctions, tricks: Tensor, chances: Chances, floor: float, generator: torch.Generator
) -> Branches:
    """Bid D auctions to their ends, trying other calls wherever a learner is in doubt.

    A line is scored in IMPs against the one in which everybody makes the likeliest call, averaged
    over `tricks` [K, D, declarer, strain]. One whose chance reaches `floor` is sure to be tried.
    """
    deal = torch.arange(tricks.shape[1])
    reach, main = torch.ones(len(deal)), torch.ones(len(deal), dtype=torch.bool)
    other_room, turns = torch.zeros(tricks.shape[:2], dtype=torch.long), []
    while len(deal):
        lines, seat = torch.arange(len(deal)), auctions.turn
        obs, mask = auctions.bits[lines, seat], auctions.legal()[lines, seat]
        chance, learning = chances(obs, mask, deal, seat)
        best, likeliest = chance.max(1)
        tried = (chance * (reach * learning)[:, None] / floor).clamp(max=1)
        tried[lines, likeliest] = 0
        lot = torch.rand((len(deal), 1), generator=generator).clamp(min=_RAREST)
        parent, call = (lot < tried).nonzero().unbind(1)
        weight, share = (x / tried[parent, call] for x in (reach[parent], chance[parent, call]))
        branches = Branches(obs[parent], mask[parent], call, likeliest[parent], weight, weight)

        rows = torch.cat([lines, parent])
        auctions, deal = auctions[rows], deal[rows]
        auctions.make(torch.cat([likeliest, call]))
        reach = torch.cat([reach * best.where(learning, 1), reach[parent] * share])
        main, over = torch.cat([main, torch.zeros_like(parent, dtype=torch.bool)]), auctions.over
        ended, at = auctions[over.nonzero()[:, 0]], deal[over]
        scores = torch.stack([ended.score(table) for table in tricks[:, at]])
        other_room[:, at[main[over]]] = scores[:, main[over]]
        turns.append(_Turn(branches, parent, share, seat[parent] % 2, over, at, scores))
        going_on = (~over).nonzero()[:, 0]
        auctions = auctions[going_on]
        deal, reach, main = (x[going_on] for x in (deal, reach, main))
    return _backed_up(turns, other_room)


def _backed_up(turns: list[_Turn], other_room: Tensor) -> Branches:
    """Work out North-South's expected IMPs, from the last calls back to the first."""
    later, found = torch.zeros(0), []
    for turn in reversed(turns):
        value = torch.zeros(len(turn.over))
        value[turn.over] = imps(turn.scores - other_room[:, turn.deal]).float().mean(0)
        value[~turn.over] = later
        likeliest, others = value.split([len(value) - len(turn.parent), len(turn.parent)])
        gain = others - likeliest[turn.parent]
        later = likeliest.index_add(0, turn.parent, turn.share * gain)
        found.append(turn.branches._replace(gain=gain * (1 - 2 * turn.side)))
    return Branches(*map(torch.cat, zip(*found, strict=True)))
