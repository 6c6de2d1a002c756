"""Every player against every other, and ratings fitted to the results.

Axes: P players, R resamples.
"""

import html
import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from mrl.adapters.building import in_whole_rounds, inherited_options
from mrl.errors import MrlError, whole_number
from mrl.states import seed_for
from mrl.training.evaluation import MOST_EPISODES, evaluate, saved_games, tables_for
from mrl.training.loading import as_side
from mrl.training.settings import as_options

__all__ = ["round_robin"]

_ELO = 400 / math.log(10)  # Rating points for one unit of log-odds.
_RESAMPLES = 2000
_Z = 1.95996


class Match(NamedTuple):
    """One player's games against another: its share of the points, with a 95% interval."""

    score: float
    """A win is worth 1 and a draw 1/2."""
    low: float
    high: float
    wins: int
    draws: int
    losses: int


class Rating(NamedTuple):
    """A rating with its 95% interval. A lead of 400 predicts ten points won for each one lost."""

    elo: float
    low: float
    high: float


@dataclass(frozen=True, repr=False)
class Tournament:
    """What `round_robin` returns. It prints as a table, and draws as one in a notebook."""

    matches: dict[tuple[str, str], Match]
    """By (player, opponent), both ways round."""
    ratings: dict[str, Rating]
    """Best first. Their mean is 0."""

    def __repr__(self) -> str:
        rows = [[" ".join(cell).strip() for cell in row] for row in self._cells()]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return "\n".join([*lines, self._caption()])

    def _repr_html_(self) -> str:
        def draw(cell: tuple[str, str], heading: bool) -> str:
            text, interval = map(html.escape, cell)
            tag = "th" if heading else "td"
            small = f"<br><small>{interval}</small>" if interval else ""
            return f'<{tag} style="text-align:center">{text}{small}</{tag}>'

        rows = "".join(
            f"<tr>{''.join(draw(cell, not (i and j)) for j, cell in enumerate(row))}</tr>"
            for i, row in enumerate(self._cells())
        )
        # The classes keep a notebook from reading a name with dollar signs as mathematics.
        table = f'<table class="tex2jax_ignore mathjax_ignore">{rows}</table>'
        return f"{table}<small>{html.escape(self._caption())}</small>"

    def _cells(self) -> list[list[tuple[str, str]]]:
        """Rows of (text, interval)."""
        rows = [[(heading, "") for heading in ("", "Elo", *self.ratings)]]
        for name, rating in self.ratings.items():
            row = [(name, ""), (f"{rating.elo:z.0f}", f"({rating.low:z.0f} to {rating.high:z.0f})")]
            for other in self.ratings:
                if match := self.matches.get((name, other)):
                    row.append((f"{match.score:.2f}", f"({match.low:.2f} to {match.high:.2f})"))
                else:
                    row.append(("-", ""))
            rows.append(row)
        return rows

    def _caption(self) -> str:
        match = next(iter(self.matches.values()))
        games = match.wins + match.draws + match.losses
        return f"Each row's score against each column over {games:,} games, with 95% intervals."


def round_robin(
    players: Mapping[str, Any],
    env: Any,
    games: int = 200,
    seed: int = 0,
    greedy: bool = False,
    *,
    env_options: Mapping[str, Any] | None = None,
    teams: Any = None,
    progress: bool = False,
) -> Tournament:
    """Play a match between each pair of players, swapping seats from game to game, and rate them.

    Args:
        players: by name, anything that `mrl.evaluate` takes as a policy.
        env: a game for two teams: an mrl environment, or anything that `mrl.make` takes.
        games: how many each pair plays.
        greedy: whether learned policies take their likeliest action. Where the game has no chance
            in it, two of them then repeat the same two games, and the intervals count only those.
        env_options: these and `teams` are as in `mrl.train`. Saved runs bring their own.
        progress: whether a terminal shows a progress bar.
    """
    games, seed = whole_number("games", games, 1, MOST_EPISODES), whole_number("seed", seed, 0)
    named = isinstance(players, Mapping) and all(isinstance(name, str) for name in players)
    if not named or len(players) < 2:
        raise MrlError(
            'a round robin needs two or more players by name: {"mine": policy, "chance": "random"}.'
        )
    games, matches, distinct = in_whole_rounds(games, env), {}, {}
    given = as_options(env_options, teams=teams)
    options = inherited_options(env, saved_games(players.values()), given)
    with tables_for(env, games, players.values(), options) as built:
        if len(set(built.teams)) != 2:
            raise MrlError(
                f"a round robin needs a game for two teams, but this has {len(set(built.teams))}. "
                "Compare the players with mrl.evaluate."
            )
        sides = {
            name: as_side(player, built, f"player {name!r}") for name, player in players.items()
        }
        pairs = list(itertools.combinations(sorted(players), 2))
        for name, other in tqdm(pairs, unit="match", disable=None if progress else True):
            own_seed = seed_for(seed, repr((name, other)))
            score = evaluate(sides[name], built, games, own_seed, greedy, opponent=sides[other])
            shares = (score.wins, score.draws, score.losses)
            wins, draws, losses = (round((share or 0) * games) for share in shares)
            matches[name, other] = match_of(wins, draws, losses, score.distinct)
            matches[other, name] = match_of(losses, draws, wins, score.distinct)
            distinct[name, other] = score.distinct
    return Tournament(matches, ratings_of(matches, seed, distinct))


def match_of(wins: int, draws: int, losses: int, distinct: int | None = None) -> Match:
    """The score with Wilson's interval, which keeps some width when every game is won."""
    games = wins + draws + losses
    score, pull = (wins + draws / 2) / games, _Z**2 / (distinct or games)
    centre = (score + pull / 2) / (1 + pull)
    half = math.sqrt(pull * score * (1 - score) + pull**2 / 4) / (1 + pull)
    low, high = min(max(centre - half, 0.0), score), max(min(centre + half, 1.0), score)
    return Match(score, low, high, wins, draws, losses)


def ratings_of(
    matches: Mapping[tuple[str, str], Match],
    seed: int,
    distinct: Mapping[tuple[str, str], int | None] | None = None,
) -> dict[str, Rating]:
    """Bradley-Terry ratings, with intervals from the Bayesian bootstrap.

    Each pair is given half a win and half a loss beyond its games, so that a perfect record has a
    finite rating. A resample gives every game a random weight, and fits again. Where a pair only
    repeated a few `distinct` games, those count once.
    """
    names = sorted({name for name, _ in matches})
    generator = np.random.default_rng(seed_for(seed, "ratings"))
    points = np.zeros((1 + _RESAMPLES, len(names), len(names)))
    for (i, name), (j, other) in itertools.combinations(enumerate(names), 2):
        match = matches[name, other]
        played = np.array([match.wins, match.draws, match.losses])
        games = (distinct or {}).get((name, other)) or played.sum()
        counts = played * games / played.sum() + [0.5, 0, 0.5]
        weights = np.vstack([counts, generator.gamma(counts, size=(_RESAMPLES, 3))])
        wins, draws, losses = (weights * counts.sum() / weights.sum(-1, keepdims=True)).T
        points[:, i, j], points[:, j, i] = wins + draws / 2, losses + draws / 2
    elo = _ELO * _strengths(points)
    ratings = np.vstack([elo[0], np.quantile(elo[1:], [0.025, 0.975], axis=0)]).T
    return {names[i]: Rating(*ratings[i].tolist()) for i in np.argsort(-elo[0], kind="stable")}


def _strengths(points: np.ndarray) -> np.ndarray:
    """The likeliest strengths [R, P], given what each player took from each other [R, P, P].

    The model is that i takes the share sigmoid(strength[i] - strength[j]) of its games with j.
    Newton's method finds where each player's predicted points equal those that it took.
    """
    games, strength = points + points.swapaxes(1, 2), np.zeros(points.shape[:2])
    for _ in range(200):
        share = 1 / (1 + np.exp(strength[:, None, :] - strength[:, :, None]))
        surplus = (points - games * share).sum(-1)
        spread = games * share * share.swapaxes(1, 2)
        curvature = spread.sum(-1, keepdims=True) * np.eye(points.shape[1]) - spread
        # Only differences count. Adding 1 everywhere picks the step that keeps the mean at 0.
        step = np.linalg.solve(curvature + 1, surplus[..., None])[..., 0]
        length = np.abs(step).max(-1, keepdims=True)
        strength += step / length.clip(min=1)
        if length.max() < 1e-6:
            break
    return strength
