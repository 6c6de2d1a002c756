"""Measures a policy over whole episodes, with an interval."""

import math
import statistics
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from mrl.adapters.building import in_whole_rounds, inherited_options, tables_to_evaluate
from mrl.envs import BUILT_IN
from mrl.errors import MrlError, whole_number
from mrl.play import Env, Policy, Step
from mrl.play.collector import LONGEST_EPISODE, Tally
from mrl.play.players import Lineup
from mrl.states import seed_for, seeded, threads
from mrl.storage import as_path
from mrl.training.loading import as_side, trained_on
from mrl.training.making import opened
from mrl.training.settings import as_keys, as_options

MOST_EPISODES = 10_000_000
# Student's t at 97.5%, for 1 to 4 degrees of freedom. From 5 on, a series is within 0.003.
_T_VALUES = (12.706, 4.303, 3.182, 2.776)


@dataclass(frozen=True)
class Score:
    """The mean return of an evaluation, and a 95% interval for it (Student's t)."""

    mean: float
    low: float
    high: float
    returns: tuple[float, ...] = field(repr=False)
    """Each episode's return, averaged over the seats that the policy played."""
    wins: float | None = None
    """The share of games in which those seats earned more than the others, if there were any."""
    draws: float | None = None
    losses: float | None = None
    distinct: int | None = None
    """How many games there really were, if play only repeated itself. The interval counts those."""
    info: Mapping[str, "Score"] = field(default_factory=dict, hash=False)
    """For each of `info_keys`, the same of its value at the episodes' ends."""

    def __str__(self) -> str:
        text = f"{self.mean:.3f} (95% interval {self.low:.3f} to {self.high:.3f})"
        text += f" over {len(self.returns)} episodes"
        if self.distinct:
            text += f" that repeat {self.distinct} distinct game{'s' * (self.distinct > 1)}"
        if self.wins is not None:
            text += f"; won {self.wins:.1%}, drew {self.draws:.1%}, lost {self.losses:.1%}"
        return text + "".join(f"; {key} {score.mean:.6g}" for key, score in self.info.items())


def interval(samples: Sequence[float]) -> tuple[float, float, float]:
    """The mean of independent samples, and the ends of its 95% interval."""
    mean, freedom = statistics.fmean(samples), len(samples) - 1
    if not freedom:
        return mean, -math.inf, math.inf
    series = 1.95996 + 2.37227 / freedom + 2.8225 / freedom**2 + 2.55585 / freedom**3
    t = _T_VALUES[freedom - 1] if freedom <= len(_T_VALUES) else series
    half = t * statistics.stdev(samples) / math.sqrt(len(samples))
    return mean, mean - half, mean + half


def evaluate(
    policy: Any,
    env: Any,
    episodes: int = 100,
    seed: int = 0,
    greedy: bool = True,
    *,
    opponent: Any = None,
    seats: int | Sequence[int] | None = None,
    max_steps: int | None = None,
    env_options: Mapping[str, Any] | None = None,
    mask: Any = None,
    teams: Any = None,
    info_keys: Sequence[str] = (),
) -> Score:
    """Play whole episodes, and return the mean return with its 95% interval.

    Args:
        policy: any player (see `train`), or a dict of them by group.
        env: an mrl environment, which is reset, or anything that `mrl.make` takes.
        greedy: whether learned policies take their likeliest action, or sample.
        opponent: who plays the other seats; random by default.
        seats: the policy's seats. By default it takes each team in turn, or all seats of a game
            that has one team.
        max_steps: cut episodes off after so many steps, and count what they have earned.
        env_options: these, `mask` and `teams` are as in `train`. A saved run brings its own.
        info_keys: keys of `info`, whose values at the ends of episodes go into `Score.info`.
    """
    episodes = in_whole_rounds(whole_number("episodes", episodes, maximum=MOST_EPISODES), env)
    seed = whole_number("seed", seed, minimum=0)
    cut = None if max_steps is None else whole_number("max_steps", max_steps)
    players = [*(policy.values() if isinstance(policy, Mapping) else [policy]), opponent]
    runs = saved_games(players[:-1], shipped=True) or saved_games([opponent])
    options = inherited_options(env, runs, as_options(env_options, mask=mask, teams=teams))
    with tables_for(env, episodes, players, options) as built:
        rota = rota_of(built, seats, opponent is not None)
        sides = [as_side(policy, built, "policy", rota)]
        if not rota.all():
            sides += [as_side("random" if opponent is None else opponent, built, "opponent", ~rota)]
        own = built.info_keys
        built.info_keys = keys = as_keys([*own, *as_keys(info_keys)])
        try:
            with threads(1), seeded(seed_for(seed, "evaluation")), torch.no_grad():
                results, distinct = _play(built, sides, rota, episodes, seed, greedy, cut)
        finally:
            built.info_keys = own

    def score(values: Tensor, **more: Any) -> Score:
        each = tuple(values.tolist())
        _, low, high = interval(each[:distinct])
        return Score(statistics.fmean(each), low, high, each, distinct=distinct, **more)

    ours, theirs, *infos = results.T
    ends = {"wins": ours > theirs, "draws": ours == theirs, "losses": ours < theirs}
    shares = {} if rota.all() else {k: int(games.sum()) / episodes for k, games in ends.items()}
    return score(ours, info=dict(zip(keys, map(score, infos), strict=True)), **shares)


def saved_games(players: Iterable[Any], shipped: bool = False) -> list[Any]:
    """The game and options of each player that is a saved run or, if asked, a `shipped` model."""
    games = []
    for player in players:
        with suppress(MrlError):  # It is some other kind of player.
            games += [trained_on(player)] if shipped or as_path(player).exists() else []
    return games


@contextmanager
def tables_for(
    env: Any, episodes: int, players: Iterable[Any], options: Mapping[str, Any]
) -> Iterator[Env]:
    """The environment, on the players' device, with as many tables as pay for so many episodes."""
    device = next((player.device for player in players if isinstance(player, Policy)), None)
    tables = tables_to_evaluate(env, episodes, BUILT_IN)
    with opened(env, tables, device, 0, as_options(options)) as built:
        yield built


def _play(
    env: Env, sides: Any, rota: Tensor, episodes: int, seed: int, greedy: bool, cut: int | None
) -> tuple[Tensor, int | None]:
    """Both sides' returns, then the info, by episode; and how many games the rest repeat, if so.

    Each table has a fixed share of episodes: taking the first to finish would favour short ones.
    """
    generator = torch.Generator(env.device).manual_seed(seed_for(seed, "evaluation actions"))
    number = torch.arange(env.num_envs)  # The episode at each table.
    results = torch.zeros(episodes, 2 + len(env.info_keys), dtype=torch.float64)
    limit = cut or max(LONGEST_EPISODE, getattr(env, "time_limit", None) or 0)
    # A table with a game of its own must not keep to one place in the rota.
    cycle = math.lcm(env.num_envs, len(rota)) if env.games_differ else episodes
    games: set[tuple[int, int]] = set()  # Each is a place in the rota and a hash of the play.
    while (live := number < episodes).any():  # A table that is cut off waits for the next reset.
        env.reset(None if games else seed_for(seed, "evaluation environment"))
        lineup, tally, trails = Lineup(env, sides, generator, greedy), Tally(env), [0] * len(live)
        while live.any():
            place = (number + number // cycle) % len(rota)
            own, before = rota[place], env.current
            lineup.seating = (~own).long().to(env.device)
            step, _ = lineup.play()
            moved = live & before.acting.any(-1).cpu()
            stuck = moved & ~step.done.cpu() & (tally.lengths * ~tally.finished + 1 >= limit)
            if cut is None and stuck.any():
                raise MrlError(
                    f"an episode passed {limit:,} steps. The game may have no time limit, and a "
                    "greedy policy can circle for ever. Cut episodes off with max_steps=."
                )
            done = live & step.done.cpu() | stuck
            *both, _ = tally.add(step.reward[None], done[None], own[done], moved[None])
            results[number[done], :2] = torch.stack(both, dim=1)
            if env.info_keys and stuck.any():
                raise MrlError("an episode that max_steps cuts off has no last info. Raise it.")
            if step.info is not None:
                results[number[done], 2:] = step.info[done[step.done.cpu()]]
            if len(games) <= len(rota):  # With more, chance has shown itself.
                trails = [hash(pair) for pair in zip(trails, _moves(env, before), strict=True)]
                for table in done.nonzero()[:, 0].tolist():
                    games.add((int(place[table]), trails[table]))
                    trails[table] = 0
            number += done * env.num_envs
            live &= ~stuck & (number < episodes)
    return results, len(games) if len(games) == len(rota) < episodes else None


def _moves(env: Env, before: Step) -> list[bytes]:
    """For each table, what the acting seats saw `before` the latest move, and what it paid."""
    parts = [env.current.reward]
    for name, group in env.groups.items():
        acting = group.columns(before.acting)[..., None]
        for seen in before.views[name].obs.values():
            parts.append(seen.reshape(*acting.shape[:2], -1).float().where(acting, 0).flatten(1))
    return [row.tobytes() for row in torch.cat(parts, 1).cpu().numpy()]


def rota_of(env: Env, seats: Any, opposed: bool) -> Tensor:
    """[K, S]: the seats that the policy takes, in each of K episodes in turn."""
    if seats is None:
        teams = torch.tensor(env.teams)
        rota: Tensor = teams == teams.unique()[:, None]
    else:
        listed = seats if isinstance(seats, Sequence | set) else [seats]
        chosen = [whole_number("seats", seat, minimum=0) for seat in listed]
        if not chosen or max(chosen) >= env.num_seats:
            raise MrlError(f"seats must be among {list(range(env.num_seats))}, not {seats!r}.")
        rota = torch.tensor([[seat in chosen for seat in range(env.num_seats)]])
    if opposed and rota.all():
        raise MrlError(
            "the policy plays every seat, which leaves none for the opponent. "
            "Leave `opponent` out, or give the policy only some `seats`."
        )
    return rota
