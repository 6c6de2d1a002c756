"""Network parts that know bridge: they derive what a player counts from the bits."""

from typing import ClassVar

import torch
from torch import Tensor, nn

from mrl.bridge.encoding import FIRST_BID_BIT, PERFECT, PRIVATE, PUBLIC
from mrl.bridge.notation import BIDS, CALLS, FIRST_BID
from mrl.errors import ConfigError
from mrl.nets import Embedder, Head
from mrl.nets.heads import Context
from mrl.nets.layers import Layers, Widths, linear
from mrl.specs import Spec


def suit_lengths(cards: Tensor) -> Tensor:
    """Hands [..., 52] -> the number of cards [..., 4] in each suit."""
    return torch.unflatten(cards, -1, (13, 4)).sum(-2)


def suit_points(cards: Tensor) -> Tensor:
    """Hands [..., 52] -> high-card points [..., 4] in each suit, from 1 for a jack to 4."""
    jack, queen, king, ace = torch.unflatten(cards[..., 36:], -1, (4, 4)).unbind(-2)
    return jack + 2 * queen + 3 * king + 4 * ace


def controls(cards: Tensor) -> Tensor:
    """Hands [..., 52] -> two for each ace and one for each king [...]."""
    return 2 * cards[..., 48:].sum(-1) + cards[..., 44:48].sum(-1)


class BiddingEmbedder(Embedder, Layers, kind="bidding"):
    """Dense layers over the bits of any view, with features such as points and fits beside them."""

    layers: Widths = (256,)

    def build(self, spec: Spec, activation: str) -> nn.Module:
        if tuple(spec.shape) not in ((PUBLIC,), (PRIVATE,), (PERFECT,)) or not self.layers:
            raise ConfigError(f"needs at least one layer, and a view of bridge, not {spec}.")
        width, *rest = self.layers
        stack, _ = self.clone(layers=rest).stack(width, activation)
        return nn.Sequential(
            _FirstLayer(spec.shape[0], width), *self.after(width, activation), *stack
        )


class BiddingHead(Head, Layers, kind="bidding"):
    """A policy head in which a bid's logit is the sum of two: one for the bid itself, and one for
    its strain and the size of its jump. So "raise as cheaply as possible" is learned only once.
    """

    role: ClassVar[str] = "policy"

    def build(self, width: int, context: Context) -> nn.Module:
        if getattr(context.action_spec, "sizes", None) != (len(CALLS),):
            raise ConfigError(f"chooses among bridge's calls, not from {context.action_spec}.")
        stack, width = self.stack(width, context.activation)
        return _Bids(stack.append(linear(width, len(CALLS) + BIDS, gain=0.01)))


class _Bids(nn.Module):
    reads = ("mask",)

    def __init__(self, stack: nn.Module) -> None:
        super().__init__()
        self.stack = stack

    def forward(self, features: Tensor, mask: Tensor) -> Tensor:
        own, by_jump = self.stack(features).split([len(CALLS), BIDS], dim=-1)
        bids = torch.arange(BIDS, device=features.device)
        above_cheapest = (mask[:, FIRST_BID:].long().cumsum(-1) - 1).clamp(min=0)
        jumps = by_jump.gather(1, above_cheapest // 5 * 5 + bids % 5)
        logits: Tensor = own + nn.functional.pad(jumps, (FIRST_BID, 0))
        return logits


class _FirstLayer(nn.Module):
    def __init__(self, bits: int, width: int) -> None:
        super().__init__()
        self.rows = nn.Parameter(0.1 * torch.randn(bits, width))
        self.derived = linear(_derive(torch.zeros(1, bits)).shape[1], width, gain=1)

    def forward(self, bits: Tensor) -> Tensor:
        features: Tensor = self.derived(_derive(bits))
        if torch.compiler.is_compiling() or not bits.is_cpu or torch.is_autocast_enabled("cpu"):
            return features.addmm(bits.to(features.dtype), self.rows)
        # One bit in twenty is set, so adding up their rows takes half the time of a product.
        row, column = bits.nonzero().unbind(1)
        starts = torch.searchsorted(row.contiguous(), torch.arange(len(bits)))
        return features + nn.functional.embedding_bag(column, self.rows, starts, mode="sum")


def _at_least(counts: Tensor, low: int, high: int) -> Tensor:
    """[..., N] -> [K, N]: whether each count reaches `low`, `low + 1`, ... `high`."""
    steps = torch.arange(low - 1, high, device=counts.device)[:, None]
    return (counts[..., None, :] - steps).clamp(0, 1).flatten(0, -2)


def _derive(bits: Tensor) -> Tensor:
    """Bits [N, 428 or more] -> features [N, F] of about unit size.

    Meanwhile N is the last axis: the others are so short that loops along them take thrice as long.
    """
    bits = bits.to(torch.int8).T.contiguous()
    actions = bits[FIRST_BID_BIT:PUBLIC].unflatten(0, (BIDS, 12))
    number = torch.arange(1, BIDS + 1, device=bits.device, dtype=bits.dtype)[:, None, None]
    # Bids count from 1 here, so that 0 is none. [made / doubled / redoubled, seat, N]
    latest = (actions * number).amax(0).float().unflatten(0, (3, 4))
    first = (BIDS + 1 - (actions[:, :4] * number.flip(0)).amax(0).float()) % (BIDS + 1)
    highest = latest[0].amax(0, keepdim=True)
    landmarks = torch.cat([highest, latest[0], first])  # [9, N]
    levels = ((landmarks + 4) / 5).floor()
    strain = (landmarks - 1 - 5 * (levels - 1)).masked_fill(landmarks == 0, -1)
    strains = (strain[:, None] == torch.arange(5, device=bits.device)[:, None]).float()
    by_strain = actions[:, :4].float().unflatten(0, (7, 5)).sum(0)
    auction = [
        strains.flatten(0, 1),
        levels / 3,
        _at_least(levels[0], 1, 7),
        ((latest == highest) & (latest > 0)).flatten(0, 1).float(),
        (latest[1] > 0).float(),
        by_strain.transpose(0, 1).flatten(0, 1),  # How often each seat has bid each strain.
    ]
    if len(bits) == PUBLIC:
        return torch.cat(auction).T

    cards = bits[PUBLIC:PRIVATE].float().T
    lengths, points = suit_lengths(cards).T.contiguous(), suit_points(cards).T.contiguous()
    total = points.sum(0, keepdim=True)
    in_suit = strains[:, :4]  # What the observer holds in the suits that have been bid.
    hand = [
        _at_least(lengths, 2, 7),
        _at_least(total, 5, 22),
        _at_least(lengths.amax(0), 5, 7),
        _at_least(lengths.amin(0), 1, 3),
        (total - 10) / 4,
        (controls(cards)[None] - 3) / 2,
        points / 4,
        _at_least((in_suit * lengths).sum(1), 2, 5),
        (in_suit * points).sum(1) / 4,
    ]
    return torch.cat([*auction, *hand]).T
