"""Belief-guided search: try the bidder's likeliest calls on deals that fit the auction.

Axes: N positions, K candidate calls, P deals proposed by the belief, D deals kept of those.
"""

import hashlib
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch import Tensor

from mrl import shipped
from mrl.bridge import imagining
from mrl.bridge.beliefs import believe, heads_of
from mrl.bridge.bidders import SCRIPTS, checked_bidder, finish
from mrl.bridge.boards import Board
from mrl.bridge.encoding import PUBLIC, hands_of, view_spec
from mrl.bridge.notation import CALLS
from mrl.bridge.sampling import sample_deals
from mrl.bridge.scoring import imps
from mrl.bridge.tables import Auctions
from mrl.bridge.tricks import trick_chances
from mrl.distributions import MaskedCategorical
from mrl.errors import ConfigError, MaskError, MrlError, whole_number
from mrl.play import Decision, Policy, Situation
from mrl.play.players import RandomPolicy, ScriptedPolicy
from mrl.specs import Categorical, Group
from mrl.training.loading import load

_DEALS_AT_ONCE = 1024
_LUCKS = 16  # How many quantiles of the estimated tricks each contract is scored at.
_NOISE = 2.0  # The blend's temperature rises by this, over the effective number of deals.


@dataclass(frozen=True, eq=False)
class Explanation:
    """One decision. The K candidates come in the bidder's order, with its favourite first."""

    call: int
    """The one that is made."""
    candidates: tuple[int, ...]
    prior: Tensor
    """[K]: the bidder's own probabilities."""
    imps: Tensor
    """[K]: the mean IMPs that each gains on the favourite."""
    errors: Tensor
    """[K]: the standard errors of those means."""
    probabilities: Tensor
    """[K]: the blend of `prior` and `imps`."""
    deals: tuple[Board, ...] = field(repr=False)
    """The D imagined deals, heaviest first."""
    weights: Tensor = field(repr=False)
    """[D], adding up to 1."""
    outcomes: Tensor = field(repr=False)
    """[K, D]: the IMPs that each candidate gains on each deal."""

    def __str__(self) -> str:
        lines = ["Call   Prior   IMPs gained   Blend"]
        numbers = self.prior, self.imps, self.errors, self.probabilities
        for call, prior, mean, error, blend in zip(self.candidates, *numbers, strict=True):
            made = "  <-" if call == self.call else ""
            lines.append(
                f"{CALLS[call]:<4} {prior:7.1%}  {mean:+5.2f} ± {error:4.2f} {blend:7.1%}{made}"
            )
        worth = _effective(self.weights)
        return "\n".join([*lines, f"{len(self.deals)} deals, worth {worth:.0f} of equal weight."])

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))


class _Trial(NamedTuple):
    owner: Tensor
    """[N, D, 52], with the observer as seat 0."""
    weights: Tensor
    outcomes: Tensor
    """[N, K, D]."""

    @property
    def imps(self) -> Tensor:
        return (self.outcomes * self.weights[:, None]).sum(-1)


class Search(Policy):
    """A bidder that thinks again wherever it is in doubt. It reads only its own 480 bits.

    Args:
        bidder: a feed-forward one, or its name. It proposes the calls, and stands in for all four
            players, both in reading their past calls and in finishing the auction.
        beliefs: a feed-forward belief model, or its name. It proposes the deals. By default one
            that watched the shipped "bridge" or, for any other bidder, the natural system.
        candidates: the most calls to try.
        doubt: a call is tried if it is at least this many times as likely as the favourite.
        deals: on how many deals they are tried.
        proposals: how many deals are drawn and weighed, to find those.
        temperature: the IMPs that a call must gain to make up for being e times less likely.
        seed: with the position, this alone decides which deals are drawn.
    """

    masked = True

    def __init__(
        self,
        bidder: Any = None,
        beliefs: Any = None,
        *,
        candidates: int = 4,
        doubt: float = 0.005,
        deals: int = 64,
        proposals: int = 512,
        temperature: float = 0.1,
        seed: int = 0,
    ) -> None:
        super().__init__(Group(view_spec("private"), Categorical(len(CALLS))))
        self.candidates = min(whole_number("candidates", candidates), len(CALLS))
        self.deals = whole_number("deals", deals)
        self.proposals = whole_number("proposals", proposals, minimum=self.deals)
        self.seed = whole_number("seed", seed, minimum=0)
        self.doubt = _number("doubt", doubt, highest=1)
        self.temperature = _number("temperature", temperature, highest=1000)

        usual = "bridge-search-beliefs" if bidder in (None, "bridge") else "bridge-beliefs"
        bidder = shipped.data_folder() / "bridge" if bidder is None else bidder
        self.bidder = private_bidder(bidder, self.group, "bidder")
        beliefs = shipped.data_folder() / usual if beliefs is None else beliefs
        self.beliefs: Any = beliefs if isinstance(beliefs, Policy) else load(beliefs)
        heads_of(self.beliefs)  # Refuses a model that holds no beliefs.
        imagining.refuse_unless_private(self.beliefs, "beliefs")

    def __repr__(self) -> str:
        settings = ("candidates", "doubt", "deals", "proposals", "temperature", "seed")
        listed = ", ".join(f"{name}={getattr(self, name)}" for name in settings)
        return f"{type(self).__name__}({listed})"

    def prior(self, bits: Tensor, mask: Tensor) -> Tensor:
        """The probabilities [N, 38] before any search."""
        return imagining.probabilities(self.bidder, bits, mask)

    @torch.no_grad()
    def explain(self, board: Board, between: Sequence[int] | None = None) -> Explanation:
        """The decision of the seat that is to call, which is shown only what it may see.

        `between` are calls to try in place of its own candidates, with equal priors.
        """
        bits, mask = imagining.position(board)
        calls, prior = self._shortlist(bits, mask) if between is None else _given(board, between)
        trial, tried = self._try(bits, mask, calls, prior > 0), prior[0] > 0
        blend = self._blend(prior, trial)[0, tried].softmax(-1)
        order = trial.weights[0].argsort(descending=True, stable=True)
        weights, outcomes = trial.weights[0, order], trial.outcomes[0, tried][:, order]
        means, seat = trial.imps[0, tried], board.turn
        # The variance of a weighted mean, corrected for that mean's coming from the same deals.
        variances = (weights * (outcomes - means[:, None])).square().sum(-1)
        variances = variances / (1 - weights.square().sum()).clamp(min=0)
        errors = variances.sqrt().nan_to_num(nan=math.inf, posinf=math.inf)
        errors[0] = 0
        owners = (trial.owner[0, order] + seat) % 4
        deals = tuple(Board(owner, board.dealer, board.vulnerable, board.calls) for owner in owners)
        candidates = tuple(calls[0, tried].tolist())
        made = candidates[int(blend.argmax())]
        parts = prior[0, tried], means, errors, blend
        return Explanation(made, candidates, *parts, deals, weights, outcomes)

    def decide(self, situation: Situation) -> Decision:
        bits, mask = situation.obs["observation"].to(torch.int8), situation.mask
        calls, prior = self._shortlist(bits, mask)
        logits, tried = prior.log(), prior > 0
        in_doubt = (tried.sum(-1) > 1).nonzero()[:, 0]
        for rows in in_doubt.split(max(_DEALS_AT_ONCE // self.deals, 1)) if len(in_doubt) else ():
            trial = self._try(bits[rows], mask[rows], calls[rows], tried[rows])
            logits[rows] = self._blend(prior[rows], trial)
        shortlist = torch.zeros_like(mask).scatter(1, calls, tried)
        blend = MaskedCategorical(torch.zeros(mask.shape).scatter(1, calls, logits), shortlist)
        choice = blend.mode if situation.greedy else blend.sample(generator=situation.generator)
        spec: Any = self.group.action_spec
        choice, log_prob = choice.reshape(-1, 1), blend.log_prob(choice)
        action = spec.from_choice(choice)
        return Decision(action, choice, log_prob, mask, situation.memory, blend.probs)

    def _shortlist(self, bits: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """The likeliest calls [N, K] and their probabilities, with 0 for those not worth trying."""
        prior, calls = self.prior(bits, mask).sort(descending=True, stable=True)
        prior, calls = prior[:, : self.candidates], calls[:, : self.candidates]
        return calls, prior * (prior >= self.doubt * prior[:, :1])

    def _try(self, bits: Tensor, mask: Tensor, calls: Tensor, tried: Tensor) -> _Trial:
        """Imagine deals, and bid each to the end after each of the calls [N, K] that is `tried`."""
        auctions, clues = imagining.replay(bits)
        if (mask & ~auctions.legal()[:, 0]).any():
            raise MaskError(
                "the mask allows a call that its auction does not. Give the seat's own."
            )
        owner, weights = self._imagine(bits, clues)
        hands = hands_of(owner.flatten(0, 1))  # [N * D, 4, 52]
        position, candidate = tried.nonzero().unbind(1)
        deal = (position[:, None] * self.deals + torch.arange(self.deals)).flatten()
        futures = auctions[position.repeat_interleave(self.deals)]
        futures.bits[..., PUBLIC:] = hands[deal]
        futures.make(calls[position, candidate].repeat_interleave(self.deals))
        finish(futures, [self.bidder] * 2)

        scores = torch.zeros(*calls.shape, self.deals, _LUCKS, dtype=torch.long)
        scores[tried] = lucky_scores(futures, trick_chances(hands), deal).unflatten(
            0, (-1, self.deals)
        )
        outcomes = imps(scores - scores[:, :1]).float().mean(-1)
        return _Trial(owner, weights, outcomes * tried[..., None])

    def _imagine(self, bits: Tensor, clues: imagining.Clues) -> tuple[Tensor, Tensor]:
        """Deals [N, D, 52], and weights [N, D] under which they follow the posterior."""
        generators = [self._generator(row) for row in bits]
        belief = believe(self.beliefs, imagining.as_observation(self.beliefs, bits))
        owner, log_prob = sample_deals(belief, self.proposals, generator=generators)
        # The belief has already read the auction, which would count twice without the division.
        weights = (imagining.log_likelihoods(self.bidder, clues, owner) - log_prob).softmax(-1)
        uniform = torch.stack([torch.rand(self.proposals, generator=g) for g in generators])
        kept, weights = imagining.thin(weights, uniform, self.deals)
        return owner[torch.arange(len(bits))[:, None], kept], weights / weights.sum(
            -1, keepdim=True
        )

    def _blend(self, prior: Tensor, trial: _Trial) -> Tensor:
        """Logits [N, K]. The fewer deals carry the weight, the more the prior counts."""
        temperature = self.temperature + _NOISE / _effective(trial.weights)
        return prior.log() + trial.imps / temperature[:, None]

    def _generator(self, bits: Tensor) -> torch.Generator:
        digest = hashlib.sha256(f"{self.seed}:".encode() + bits.numpy().tobytes()).digest()
        return torch.Generator().manual_seed(int.from_bytes(digest[:7], "little"))


def _given(board: Board, between: Sequence[int]) -> tuple[Tensor, Tensor]:
    """Legal calls [1, K], and equal priors."""
    calls = [board.rebid([*board.calls, call]).calls[-1] for call in between]
    if not calls or len(set(calls)) < len(calls):
        raise MrlError(f"`between` must be different calls, and at least one, not {between!r:.60}.")
    return torch.tensor([calls]), torch.full((1, len(calls)), 1 / len(calls))


def private_bidder(bidder: Any, group: Group, role: str) -> Policy:
    """A bidder, its name or its function, as a policy that needs only the 480 bits."""
    policy = _wrapped(bidder, group, role)
    imagining.refuse_unless_private(policy, role)
    return policy


def _wrapped(bidder: Any, group: Group, role: str) -> Policy:
    """The game offers search as a player, so it cannot be asked what a name stands for."""
    if bidder == "random":
        return RandomPolicy(group)
    if isinstance(bidder, str | os.PathLike):
        bidder = SCRIPTS.get(str(bidder)) or load(bidder)
    if isinstance(bidder, Policy):
        return checked_bidder(bidder)
    if not callable(function := getattr(bidder, "act", bidder)):
        raise ConfigError(
            f"must be a policy, its name, or a function of (obs, mask), not {bidder!r:.60}.",
            [role],
        )
    return ScriptedPolicy(function, group)


def lucky_scores(auctions: Auctions, chances: Tensor, deal: Tensor) -> Tensor:
    """North-South's scores [N, 16] at evenly spaced quantiles of their luck in the play.

    `chances[deal]` is [N, declarer, strain, 14]. Two contracts on one deal are compared at equal
    luck: an error of the estimate that gives one side a trick takes it from the other.
    """
    luck = (torch.arange(_LUCKS) + 0.5) / _LUCKS
    below = chances.cumsum(-1)[..., :-1].flatten(0, 2).contiguous()
    tricks = torch.searchsorted(below, luck.repeat(len(below), 1)).to(torch.int8)
    tricks = tricks.view(-1, 4, 5, _LUCKS)
    tricks[:, 1::2] = tricks[:, 1::2].flip(-1)
    return torch.stack([auctions.score(table[deal]) for table in tricks.unbind(-1)], dim=-1)


def _effective(weights: Tensor) -> Tensor:
    """How many deals of equal weight would give as steady a mean."""
    return 1 / weights.square().sum(-1)


def _number(name: str, value: Any, highest: float) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= highest:
        raise ConfigError(f"must be a number from 0 to {highest}, not {value!r}.", [name])
    return float(value)
