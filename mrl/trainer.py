"""Collect, update, repeat. The trainer touches no files and draws nothing."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from mrl import distributed
from mrl.algorithms import AlgorithmConfig
from mrl.collector import Collector
from mrl.config import at
from mrl.env import Env
from mrl.errors import MrlError
from mrl.learned import NetworkPolicy
from mrl.lineup import as_side
from mrl.rollout import Rollout
from mrl.states import nest, part, seed_for, seeded

Metrics = dict[str, float]
_ROUNDING = 1e-3  # Ample for unlike processors, which round the same step differently.


class Trainer:
    """One algorithm for each group of an environment. Among workers, each has a trainer."""

    def __init__(
        self,
        env: Env,
        algorithms: Mapping[str, AlgorithmConfig],
        networks: Mapping[str, Any],
        seed: int,
        opponent: Any = None,
        teacher: Any = None,
        start: Mapping[str, NetworkPolicy] | None = None,
    ) -> None:
        if distributed.rank():
            seed = seed_for(seed, f"worker {distributed.rank()}")
        self.env, self.seed, self._shared = env, seed, distributed.size() > 1
        self.keeps_episodes = env.restorable and not self._shared
        """Whether `state` holds the episodes under way."""
        self.rollout_steps = max(config.rollout_steps for config in algorithms.values())
        self.algorithms = {}
        for name, group in env.groups.items():
            with at(*[name] * (len(env.groups) > 1)):
                self.algorithms[name] = algorithms[name].build(
                    group,
                    networks[name],
                    seed_for(seed, name),
                    env.dependent,
                    (start or {}).get(name),
                )
        self.policies = {name: algorithm.policy for name, algorithm in self.algorithms.items()}
        teachers = {} if teacher is None else as_side(teacher, env, "teacher")
        for name, algorithm in self.algorithms.items():
            algorithm._take_teacher(teachers.get(name))
        behaviour = {name: algorithm.behaviour for name, algorithm in self.algorithms.items()}
        self.collector = Collector(env, self.policies, seed, opponent, behaviour)
        self._position = env.current
        for name, group in env.groups.items():
            self._note_masks(name, env.current.views[name].mask[group.columns(env.current.acting)])
        self.steps = self.updates = 0
        self.updating = False
        """Whether the networks are half way through an update."""

    def iterate(self, total_steps: int) -> dict[str, float]:
        """One rollout and one update. Returns their metrics."""
        if self.env.current is not self._position:
            raise MrlError(
                "something else has played in the environment that is being trained on. "
                "In a callback, evaluate on its name or on a second environment."
            )
        # A scripted opponent may draw from torch's global generator.
        with seeded(seed_for(self.seed, f"update {self.updates}")), torch.enable_grad():
            rollouts, metrics = self.collector.collect(self.rollout_steps)
            # A worker that is lost during play is missed here, while the networks are still whole.
            moves = max(len(rollout.reward) for rollout in rollouts.values())
            (steps,) = distributed.counts(moves * self.env.num_envs)
            self.updating, learned = True, {}
            for name, rollout in rollouts.items():
                self._note_masks(name, rollout.mask[rollout.acting])
                try:
                    learned[name] = self.algorithms[name].update(rollout, self.steps / total_steps)
                except distributed.LostWorkerError:
                    raise
                except MrlError as error:
                    raise type(error)(f"after {self.steps:,} steps, {error}") from None
        if self._shared:
            metrics, learned = self._merge(metrics, learned, rollouts)
        for name, own in learned.items():
            metrics |= own if len(learned) == 1 else {f"{name}/{k}": v for k, v in own.items()}
        self.steps += sum(steps)
        self.updates += 1
        self.collector.opponents.refresh(self.updates)
        self.updating, self._position = False, self.env.current
        return {"steps": self.steps, **metrics}

    def copy_writer(self) -> None:
        """Begin as worker 0 does. A seed would not do: a user's own module comes with weights."""
        if self._shared:
            for policy in self.policies.values():
                network = policy.network
                network.load_state_dict(distributed.tensors_from_writer(network.state_dict))
            self.restore(distributed.tensors_from_writer(self.state))

    def state(self) -> dict[str, Tensor]:
        """All that a run needs in order to go on, apart from the policies' networks."""
        state = {"counters": torch.tensor([self.steps, self.updates])}
        for name, algorithm in self.algorithms.items():
            state |= nest(f"algorithms/{name}", algorithm._state())
        if self.keeps_episodes:
            # Random generators of different devices cannot read each other's state.
            state |= nest(f"play/{self.env.device.type}", self.collector.state())
        state |= nest("opponents", self.collector.opponents.state())
        return _without_episodes(state) if self._shared else state

    def restore(self, state: Mapping[str, Tensor]) -> None:
        """The inverse of `state`. Episodes that cannot be continued are begun again."""
        state = _without_episodes(state) if self._shared else state
        self.steps, self.updates = state["counters"].tolist()
        for name, algorithm in self.algorithms.items():
            algorithm._restore(part(state, f"algorithms/{name}"))
            if distributed.rank():  # The saved generator is the writer's.
                algorithm.generator.manual_seed(seed_for(self.seed, f"{name} {self.steps}"))
        self.collector.opponents.restore(part(state, "opponents"))
        if self.keeps_episodes and (play := part(state, f"play/{self.env.device.type}")):
            self.collector.restore(play)
        elif self.steps:
            self.collector.lineup.generator.manual_seed(
                seed_for(self.seed, f"actions {self.steps}")
            )
            self.env.reset(seed_for(self.seed, f"environment {self.steps}"))
        self._position = self.env.current

    def _merge(
        self, played: Metrics, learned: dict[str, Metrics], rollouts: Mapping[str, Rollout]
    ) -> tuple[Metrics, dict[str, Metrics]]:
        """The metrics of all workers' play, and of their updates by group."""
        own = {
            name: {
                "metrics": {key: float(value) for key, value in learned[name].items()},
                "decisions": int(rollouts[name].learning.sum()),
                "masked": policy._masked,
                "sample": [
                    x for p in policy.network.parameters() for x in p.flatten()[:2].tolist()
                ],
            }
            for name, policy in self.policies.items()
        }
        plays, groups = zip(*distributed.reports([played, own]), strict=True)
        merged = {}
        for name, policy in self.policies.items():
            by_worker = {key: [group[name][key] for group in groups] for key in own[name]}
            samples = torch.tensor(by_worker["sample"])
            if not torch.allclose(samples[:1], samples, rtol=_ROUNDING, atol=_ROUNDING):
                raise MrlError(
                    "the workers' weights have come apart: a learner or a callback of your own "
                    "changes them in a way that is not shared. Train it in one process."
                )
            policy._masked = any(by_worker["masked"])
            merged[name] = distributed.merge_metrics(by_worker["metrics"], by_worker["decisions"])
        return distributed.merge_metrics(plays, [play["episodes"] for play in plays]), merged

    def _note_masks(self, group: str, masks: Tensor) -> None:
        """A policy that has met one illegal action will never play without a mask."""
        self.policies[group]._masked |= not masks.all()


def _without_episodes(state: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """A state that suits any share of the tables, since nothing in it belongs to one of them."""
    return {
        key: value.new_zeros(()) if key.endswith("/return_scale/sums") else value
        for key, value in state.items()
        if not key.startswith("play/")
    }
