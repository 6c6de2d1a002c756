"""Lesson 15's comparison of bidders at equal compute: `python -m mrl.teach.experiments.bidding`."""

import math
import statistics
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import torch
import typer

import mrl
from mrl import bridge
from mrl.errors import ConfigError, MrlError, unknown, whole_number
from mrl.play import NetworkPolicy
from mrl.schedules import Linear
from mrl.shipped import data_folder
from mrl.storage import writing
from mrl.teach.experiments.stored import Result, add_result, read_results

TEACHER = "bridge-imitator"  # It is the opponent in the matches too, but never in PPO.
SECONDS, WIDTH = 8.0, 64
_TABLES = 512
_CRITIC_SHARE = 0.25  # Of `seconds`, for the imitation that the critic joins.
_KEY = ("variant", "seed", "seconds", "width")
_MEASURES = ("before", "after", "gain", "from_par")
_FIELDS = {*_KEY, *_MEASURES, "steps", "explained_variance"}
_COMMON: dict[str, Any] = {"rollout_steps": 32, "minibatch_size": 512, "discount": 1.0}


class Variant(NamedTuple):
    """The arguments of `bridge.agent`, the environment's no-op, and PPO's own settings."""

    kind: str
    critic: str = "usual"
    no_op: bool = False
    replay: mrl.Replay | None = None
    keep_certain: float = 1.0

    @property
    def options(self) -> dict[str, Any]:
        view = "split" if self.kind == "public-lstm" else "private"
        privileged = self.critic in ("perfect", "solved")
        return {"reward": "par", "view": view, "no_op": self.no_op, "privileged": privileged}

    @property
    def settings(self) -> dict[str, Any]:
        """With the no-op a seat steps four times a round, so the trace fades as fast by round."""
        if self.no_op:
            return _COMMON | {"gae_lambda": 0.8**0.25, "forced_value_weight": 1 / 3}
        return _COMMON | {"gae_lambda": 0.8}


VARIANTS = {
    "shared trunk": Variant("shared"),
    "private critic": Variant("separate", "private"),
    "perfect critic": Variant("separate", "perfect"),
    "solved critic": Variant("separate", "solved"),
    "solved critic, keep_certain": Variant("separate", "solved", keep_certain=0.15),
    "solved critic, uniform replay": Variant(
        "separate", "solved", replay=mrl.Replay(capacity=50_000)
    ),
    "solved critic, prioritised replay": Variant(
        "separate", "solved", replay=mrl.Replay(capacity=50_000, prioritised=True)
    ),
    "LSTM": Variant("lstm"),
    "public LSTM": Variant("public-lstm"),
    "public LSTM, no-op": Variant("public-lstm", no_op=True),
}


def train_for(seconds: float, algorithm: Any, **arguments: Any) -> mrl.Run:
    """`mrl.train` on bridge, with its end and its schedules set by the CPU clock."""
    began = time.process_time()

    def pace(run: mrl.Run) -> None:
        run.total_steps = max(int(run.steps * seconds / (time.process_time() - began)), 1)

    run = mrl.train(
        "bridge", algorithm, num_envs=_TABLES, callbacks=pace, progress=False, **arguments
    )
    if run.interrupted:
        raise KeyboardInterrupt  # Half a run is no result.
    return run


class Comparison:
    """Trains and scores variants. Those that have a network in common share its imitation."""

    def __init__(self, seed: int, seconds: float, width: int, deals: Any = "test") -> None:
        self.seed, self.seconds, self.width, self.deals = seed, seconds, width, deals
        self._imitators: dict[tuple[str, str | None, bool], NetworkPolicy] = {}

    def result(self, name: str) -> Result:
        """One row of the table. Each measure is a mean and its standard error over the boards."""
        variant = VARIANTS[name]
        start = self._imitator(variant, variant.critic)
        ppo = mrl.PPO(
            **variant.settings,
            epochs=1,
            learning_rate=Linear(start=6e-4, end=5e-5),
            entropy_weight=0.02,
            max_gradient_norm=2.0,
            replay=variant.replay,
            keep_certain=variant.keep_certain,
        )
        run = train_for(self.seconds, ppo, start=start, env_options=variant.options, seed=self.seed)
        before, after = (
            torch.tensor(bridge.match(bidder, TEACHER, self.deals).boards).double()
            for bidder in (start, run.policy)
        )
        from_par = torch.tensor(bridge.distance_from_par(run.policy, self.deals).boards).double()
        result: Result = dict(zip(_KEY, (name, self.seed, self.seconds, self.width), strict=True))
        for key, boards in zip(_MEASURES, (before, after, after - before, from_par), strict=True):
            error = boards.std().item() / math.sqrt(len(boards))
            result[key] = [round(boards.mean().item(), 3), round(error, 3)]
        explained = round(run.history[-1]["explained_variance"], 3)
        return result | {"steps": run.steps, "explained_variance": explained}

    def _imitator(self, variant: Variant, critic: str | None) -> NetworkPolicy:
        """The actor imitates alone, and then briefly with its critic, which PPO needs warm."""
        kind = "shared" if (variant.kind, critic) == ("separate", None) else variant.kind
        if (key := (kind, critic, variant.no_op)) not in self._imitators:
            alone = critic is None
            unsolved = {"deals": "fresh", "reward": "none", "privileged": False}
            rate = Linear(start=4e-3, end=1e-3) if alone else Linear(start=2e-3, end=0.0)
            self._imitators[key] = train_for(
                self.seconds * (1 if alone else _CRITIC_SHARE),
                mrl.Imitation(**variant.settings, learning_rate=rate),
                teacher=TEACHER,
                network=bridge.agent(kind, self.width, critic),
                start=None if alone else self._imitator(variant, None),
                env_options=variant.options | (unsolved if alone else {}),
                seed=self.seed,
            ).policy
        return self._imitators[key]


def load(path: Path | None = None) -> list[Result]:
    """The results in a file that `sweep` wrote; by default the shipped ones."""
    path = path or data_folder() / "bridge-comparison" / "results.json"
    return read_results(path, _FIELDS)


def pooled(results: Sequence[Result]) -> list[Result]:
    """Each variant's means over its seeds. An error joins that of the deals with the seeds'."""
    rows = []
    for name in dict.fromkeys(result["variant"] for result in results):
        runs = [result for result in results if result["variant"] == name]
        row = runs[0] | {"seeds": len(runs)}
        for key in ("steps", "explained_variance"):
            row[key] = statistics.fmean(run[key] for run in runs)
        for key in _MEASURES:
            means, errors = zip(*(run[key] for run in runs), strict=True)
            spread = statistics.stdev(means) / math.sqrt(len(runs)) if len(runs) > 1 else 0
            row[key] = statistics.fmean(means), math.hypot(statistics.fmean(errors), spread)
        rows.append(row)
    return rows


def table(results: Sequence[Result]) -> str:
    """Markdown, one row a variant."""
    lines = [
        "| Variant | Seeds | After imitation | After PPO | Gain | From par | PPO steps | Critic |",
        "|---|---|---|---|---|---|---|---|",
    ]
    for row in pooled(results):
        cells = [f"{row[key][0]:+z.2f} ± {row[key][1]:.2f}" for key in _MEASURES]
        lines.append(
            f"| {row['variant']} | {row['seeds']} | {' | '.join(cells[:3])} | {cells[3][1:]} "
            f"| {round(row['steps'], -3):,.0f} | {row['explained_variance']:.2f} |"
        )
    return "\n".join(lines)


def sweep(
    out: Path, variants: Sequence[str], seeds: int, seconds: float, width: int, deals: Any = "test"
) -> None:
    """Make every run that `out` lacks, saving after each, so that an interrupted sweep goes on."""
    for name in set(variants) - set(VARIANTS):
        raise unknown("variant", name, VARIANTS)
    if not 0 < seconds < math.inf:
        raise ConfigError(f"must be a positive number, not {seconds}.", ["seconds"])
    seeds, width = whole_number("seeds", seeds), whole_number("width", width, minimum=4)
    results = load(out) if out.exists() else []
    with writing(out):
        out.parent.mkdir(parents=True, exist_ok=True)
    for seed in range(seeds):
        comparison = Comparison(seed, seconds, width, deals)
        for name in variants:
            if any([row[key] for key in _KEY] == [name, seed, seconds, width] for row in results):
                continue
            results = add_result(out, _FIELDS, comparison.result(name))
            print(f"{name}, seed {seed}: gain {results[-1]['gain'][0]:+.2f}", flush=True)
    print(table([row for row in results if (row["seconds"], row["width"]) == (seconds, width)]))


def main(
    out: Annotated[Path, typer.Argument(help="The JSON file to write, or to add to.")],
    variant: Annotated[list[str] | None, typer.Option(help="Repeat it for several.")] = None,
    seeds: int = 1,
    seconds: Annotated[float, typer.Option(help="CPU time of imitation, and of PPO.")] = SECONDS,
    width: int = WIDTH,
) -> None:
    """Compare bidders at equal compute. Runs that the file already holds are skipped."""
    try:
        sweep(out, variant or [*VARIANTS], seeds, seconds, width)
    except MrlError as error:
        print(f"bidding: {error}", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    typer.run(main)
