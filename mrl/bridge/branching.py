"""Improving a bidder by trying its doubtful calls against each other on the same deal.

PPO makes one call, and asks a critic what the others might have brought. Here they are all bid out,
so the luck of the deal cancels, and no critic is needed. The environment only deals.
"""

import copy
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor, nn

from mrl.algorithms.base import Algorithm, AlgorithmConfig, Game, mean_metrics
from mrl.bridge.bidders import SCRIPTS
from mrl.bridge.branches import Branches, branch_out
from mrl.bridge.deals import Deals
from mrl.bridge.encoding import PRIVATE, PUBLIC
from mrl.bridge.features import BiddingHead
from mrl.bridge.matches import estimated_match
from mrl.bridge.notation import CALLS
from mrl.bridge.soap import Soap
from mrl.bridge.tables import Auctions
from mrl.bridge.tricks import likely_tables
from mrl.config import Count, Parsed, Positive, Share
from mrl.errors import ConfigError
from mrl.nets import Head, Network
from mrl.optimisers import Optimiser, descend, trainable
from mrl.play import NetworkPolicy, Rollout
from mrl.play.players import ScriptedPolicy
from mrl.schedules import Linear, Scheduled, value_at
from mrl.specs import Group, only

_ROWS = 1024  # So many positions at a time stay in the processor's cache.


class Brancher(Algorithm):
    """Takes one gradient step on the trees of a rollout's deals."""

    config: "Branching"

    def __init__(self, config: "Branching", policy: NetworkPolicy, seed: int) -> None:
        super().__init__(config, policy, seed)
        self.behaviour = ScriptedPolicy(SCRIPTS["pass"], policy.group)
        self.optimiser = config.optimiser.build(trainable(policy.network))
        self.pool: Any = nn.ModuleList(copy.deepcopy(policy.network) for _ in range(config.copies))
        """Past copies of the network. The first is the start, for good."""
        self.updates = 0

    def update(self, rollout: Rollout, progress: float = 0.0) -> dict[str, float]:
        config, deals, generator = self.config, _dealt(rollout), self.generator
        past = self.pool[int(torch.randint(config.copies, (), generator=generator))]
        its_side = torch.randint(2, (len(deals),), generator=generator)
        its_side[torch.rand(len(deals), generator=generator) < config.self_play] = -1
        found = self.branch_out(deals, likely_tables(deals, generator), past, its_side)
        found = Branches(*(part.to(self.policy.device) for part in found))
        rate = value_at(config.learning_rate, progress)

        tried, usual = self._log_chances(self.policy.network, found)
        # The entropy's gradient is that of a bonus of -log(chance) for each call.
        gain = found.gain - value_at(config.entropy_weight, progress) * (tried - usual).detach()
        if magnet := value_at(config.magnet_weight, progress):
            with torch.no_grad():
                tried_at_first, usual_at_first = self._log_chances(self.pool[0], found)
                gain -= magnet * ((tried - usual) - (tried_at_first - usual_at_first))
        share = found.weight * tried.exp() / len(deals)
        norm = descend(self.optimiser, -share @ gain, len(deals), rate, config.max_gradient_norm)

        report = torch.stack([share.sum(), -share @ found.gain, norm]).detach()
        metrics = mean_metrics(["other_calls", "their_cost", "gradient_norm"], [report])
        metrics |= {"branches": len(gain) / len(deals), "learning_rate": rate}
        self.updates += 1
        if config.copies > 1 and self.updates % config.copy_every == 0:
            slot = 1 + self.updates // config.copy_every % (config.copies - 1)
            self.pool[slot].follow(self.policy.network, rate=1)
        if config.match_every and self.updates % config.match_every == 0:
            start = NetworkPolicy(self.pool[0], self.policy.group)
            result = estimated_match(self.policy, start, config.match_deals)
            metrics |= {"lead": result.mean, "lead_error": result.error}
        return metrics

    def branch_out(self, deals: Deals, tricks: Tensor, past: Network, its_side: Tensor) -> Branches:
        """A `past` copy makes its likeliest calls for `its_side` [D], which is -1 in self-play."""

        def chances(obs: Tensor, mask: Tensor, deal: Tensor, seat: Tensor) -> tuple[Tensor, Tensor]:
            learning, logits = its_side[deal] != seat % 2, torch.empty(mask.shape)
            for network, asked in ((self.policy.network, learning), (past, ~learning)):
                if len(rows := asked.nonzero()[:, 0]):
                    logits[rows] = self._logits(network, obs[rows], mask[rows]).cpu()
            return logits.softmax(1), learning

        return branch_out(Auctions.start(deals), tricks, chances, self.config.floor, self.generator)

    def _log_chances(self, network: Network, found: Branches) -> Tensor:
        """[2, E]: those of the call that was tried, and of the likeliest."""
        log_chances = self._logits(network, found.obs, found.mask).log_softmax(1)
        return log_chances.gather(1, torch.stack([found.call, found.likeliest], 1)).T

    def _logits(self, network: Network, obs: Tensor, mask: Tensor) -> Tensor:
        device, half, count = self.policy.device, self.config.bfloat16, len(obs)
        spare = (0, 0, 0, -count % 32 * half)  # bfloat16 compiles anew for each number of rows.
        obs, mask = (nn.functional.pad(x.to(device), spare) for x in (obs, mask))
        with torch.autocast(device.type, torch.bfloat16, enabled=half):
            parts = [
                only(network({"observation": seen}, mask=legal)[0])
                for seen, legal in zip(obs.split(_ROWS), mask.split(_ROWS), strict=True)
            ]
        return torch.cat(parts).float().masked_fill(~mask, -torch.inf)[:count]


class Branching(AlgorithmConfig, kind="branching"):
    """For "bridge", from a `start` that can bid. Each deal counts as four steps."""

    learner: ClassVar[type[Algorithm]] = Brancher

    rollout_steps: Literal[4] = 4
    """Four passes end each board, and then the next is dealt."""
    learning_rate: Scheduled = Linear(start=3e-4)
    optimiser: Parsed[Optimiser] = Soap()
    max_gradient_norm: Positive | None = None
    entropy_weight: Scheduled = Linear(start=0.2, end=0.05)
    """In IMPs. A call that is worse by this much tends to become e times less likely."""
    magnet_weight: Scheduled = 0.0
    """In IMPs: the weight of KL(policy || start), for a bidder that is to stay like its start."""
    floor: Positive = 0.05
    """An auction this likely is always tried, and one a tenth as likely one time in ten."""
    self_play: Share = 0.5
    """The share of deals on which it holds all four seats. On the others it meets a past copy."""
    copies: Count = 4
    copy_every: Count = 400
    bfloat16: bool = False
    """Run the network in half precision: quicker where the processor has it, else slower."""
    match_every: Count | None = 100
    match_deals: Count = 4000
    """The metric "lead" is an `estimated_match` against the start, every so many updates."""

    def heads(self, group: Group) -> dict[str, Head]:
        return {"policy": BiddingHead()}

    def objection(self, group: Group, game: Game) -> str | None:
        specs, calls = group.observation_spec, getattr(group.action_spec, "sizes", None)
        bits = tuple(specs["observation"].shape) if "observation" in specs else None
        if (bits, calls, len(group.seats)) != ((PRIVATE,), (len(CALLS),), 4) or "turn" in specs:
            return 'learns only "bridge", from the private view, without `no_op` or `duplicate`'
        return None

    def with_defaults(self, group: Group, game: Game) -> "Branching":
        if game.opposed:
            raise ConfigError(
                "brings its own opponents. Set `self_play`, and leave out `opponent`."
            )
        return self

    def check_network(self, policy: NetworkPolicy) -> None:
        network = policy.network
        roles = [head.role for head in network.head_configs.values()]
        if roles != ["policy"] or network.memory_size or policy.needs != ("observation",):
            raise ConfigError(
                'Branching trains one policy head on the key "observation", without memory. '
                "Use bridge.agent(critic=None).",
                ["network"],
            )


def _dealt(rollout: Rollout) -> Deals:
    """The boards of a rollout, from what the four seats saw before the first call."""
    bits, dealer = rollout.obs["observation"][0].cpu(), rollout.acting[0].cpu().long().argmax(1)
    owner = (bits[..., PUBLIC:] * torch.arange(4)[:, None]).sum(1, dtype=torch.int8)
    return Deals(owner, dealer, bits[:, 0, [1, 3]].bool())
