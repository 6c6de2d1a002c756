"""Keeps the best policy that a run passes through."""

import copy
import inspect
import math
import weakref
from contextlib import nullcontext
from typing import Any

from mrl import distributed
from mrl.adapters.building import in_whole_rounds, is_batch, spare, tables_to_evaluate
from mrl.adapters.from_vector import VectorTables
from mrl.envs import BUILT_IN
from mrl.errors import ConfigError, MrlError, unknown, whole_number
from mrl.play import Env, NetworkPolicy, saving
from mrl.play.opponents import Pool
from mrl.specs import only
from mrl.states import seed_for
from mrl.training import checkpoint
from mrl.training.evaluation import Score, evaluate
from mrl.training.making import make
from mrl.training.run import Run
from mrl.training.settings import as_options

__all__ = ["KeepBest"]


class KeepBest:
    """A callback that evaluates the policy, and keeps the best one in `out/best`.

    Every evaluation plays the same episodes, so that luck does not decide between two policies.
    Their mean return is the metric "evaluation", and each info key's is "evaluation/KEY".

    Args:
        every: steps between evaluations. The last update is evaluated too.
        episodes: how many each evaluation plays. A list of environments rounds it up, so that
            each entry is played equally often.
        patience: end the run after so many evaluations in a row that were no better.
        env: where to play. By default, a fresh copy of the run's environment.
        options: those of `mrl.evaluate`, such as `greedy`, `opponent` or `max_steps`.
    """

    def __init__(
        self,
        every: int = 10_000,
        episodes: int = 20,
        patience: int | None = None,
        env: Any = None,
        **options: Any,
    ) -> None:
        self.every, self.episodes = whole_number("every", every), whole_number("episodes", episodes)
        self.patience = None if patience is None else whole_number("patience", patience)
        known = list(inspect.signature(evaluate).parameters)[3:]
        for name in options.keys() - set(known):
            raise unknown("option", name, ["every", "episodes", "patience", "env", *known])
        self._given, self._options = env, options
        self.policies: dict[str, NetworkPolicy] = {}
        """A copy of the best so far, by group."""
        self.score, self.steps = -math.inf, 0
        """Its mean return, and after how many steps it was met."""

    @property
    def policy(self) -> NetworkPolicy:
        """The best so far, where there is one group."""
        if not self.policies:
            raise MrlError("KeepBest has evaluated nothing yet. Give it to train as a callback.")
        return only(self.policies)

    def begin(self, run: Run) -> None:
        """Before the first update: build where to play, and take over from before a resume."""
        self.policies, self.score, self.steps = {}, -math.inf, 0
        if distributed.rank():
            return
        settings, options = run.settings, dict(self._options)
        hints = {name: options.pop(name, None) for name in ("mask", "teams")}
        games = run.source if self._given is None else self._given
        self._count = in_whole_rounds(self.episodes, games)
        self._env = self._open(run, as_options(options.pop("env_options", None), **hints))
        self._normalisers = _paired_normalisers(run.env, self._env)
        keys = () if options.get("max_steps") else settings.info_keys  # A cut leaves no last info.
        usual = {"seed": seed_for(settings.seed, "best"), "info_keys": keys}
        fixed = settings.opponent is not None and not isinstance(settings.opponent, Pool)
        self._asked: dict[str, Any] = (
            usual | ({"opponent": settings.opponent} if fixed else {}) | options
        )
        if run.out and ((folder := run.out / "best") / saving.RECORD).exists():
            # It plays again: its old score may have come from other episodes.
            record = checkpoint.read_record(folder)
            networks = {name: policy.network.config for name, policy in run.policies.items()}
            self.policies = checkpoint.read_policies(folder, record, run.env.device, networks)
            self.score, self.steps = self._play(self.policies).mean, record["steps"]

    def __call__(self, run: Run) -> dict[str, float]:
        before = run.history[-2]["steps"] if len(run.history) > 1 else 0
        due = run.steps // self.every > before // self.every or run.steps >= run.total_steps
        if distributed.rank() or not due:
            return {}
        if not hasattr(self, "_env"):  # It is called by a callback of the user's.
            self.begin(run)
        score = self._play(run.policies)
        if score.mean > self.score:
            self.policies = copy.deepcopy(run.policies)
            self.score, self.steps = score.mean, run.steps
            if run.out:
                origin = next(iter(self.policies.values())).origin
                saving.save(run.out / "best", self.policies, origin | {"evaluation": score.mean})
        since = (row for row in run.history if row["steps"] > self.steps)
        waited = sum("evaluation" in row for row in since) + (run.steps > self.steps)
        if self.patience and waited >= self.patience:
            run.stop()
        infos = {f"evaluation/{key}": one.mean for key, one in score.info.items()}
        return {"evaluation": score.mean, **infos}

    def _play(self, policies: dict[str, NetworkPolicy]) -> Score:
        played = policies if len(policies) > 1 else only(policies)
        for trained, own in self._normalisers:
            own.obs_rms = copy.deepcopy(trained.obs_rms)
        env = self._env
        with env.vector.frozen() if isinstance(env, VectorTables) else nullcontext():
            return evaluate(played, env, self._count, **self._asked)

    def _open(self, run: Run, options: dict[str, Any]) -> Env:
        """An environment of its own, which is built once."""
        source = self._given
        if source is None:
            source, options = spare(run.source), run.settings.env_options | options
            if isinstance(source, Env) and source.made_from:
                source = source.made_from[0]
        if isinstance(source, Env) and source is not run.env and not options:
            return source
        if isinstance(source, Env) or (source is run.source and hasattr(source, "num_envs")):
            raise ConfigError(
                "KeepBest cannot copy or change an environment that is already built. Give it a "
                "second one to play in, or a function that makes one: KeepBest(env=...)."
            )
        tables = 1 if is_batch(source) else tables_to_evaluate(source, self._count, BUILT_IN) or 1
        if source is run.source and hasattr(source, "reset") and not callable(source):
            tables = 2  # At one table a built game is played itself, and at more it is copied.
        env = make(source, tables, device=run.env.device, **options)
        weakref.finalize(self, env.close)
        return env


def _paired_normalisers(*envs: Env) -> list[tuple[Any, Any]]:
    """Each wrapper that scales what training sees, with its twin where the policy is evaluated."""
    trained, own = (e.vector.normalisers() if isinstance(e, VectorTables) else [] for e in envs)
    if list(map(type, trained)) != list(map(type, own)):
        name = type([*trained, *own][0]).__name__
        raise ConfigError(
            f"KeepBest's environment and the run's are not both wrapped in {name}, so the policy "
            "would be judged on other observations than it learns from. Wrap both alike, or "
            "neither: mrl scales observations itself, and saves that with the policy."
        )
    return list(zip(trained, own, strict=True))
