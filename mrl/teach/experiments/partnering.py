"""Lesson 16's price of being understandable: `python -m mrl.teach.experiments.partnering`."""

import functools
import hashlib
import math
import statistics
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch
import typer
from torch import Tensor

from mrl import bridge
from mrl.bridge.allowed import is_asked
from mrl.bridge.encoding import calls_of
from mrl.bridge.explanations import misfits, next_turn
from mrl.bridge.matches import as_bidder
from mrl.bridge.natural import choose
from mrl.bridge.notation import PASS
from mrl.errors import MrlError, unknown, whole_number
from mrl.shipped import data_folder
from mrl.teach.experiments.stored import Result, add_result, read_results

Bidder = Callable[[Tensor, Tensor], Tensor]

# Each bidder's matches, as (its partner, its opponents).
_USUAL = [("itself", "natural"), ("natural", "natural")]
MATCHES = {
    "partner": _USUAL,
    "bridge": _USUAL,
    "search": [*_USUAL, ("itself", "bridge")],
}
_KEY = ("bidder", "beside", "against", "weights")
_FIELDS = {*_KEY, "imps", "calls", "other_than_pass", "answers"}


def remembering(bidder: Any) -> Bidder:
    """The greedy bidder, which now thinks about each position only once."""
    policy, known = as_bidder(bidder), dict[bytes, int]()

    def call(obs: Tensor, mask: Tensor) -> Tensor:
        keys = [row.tobytes() for row in np.packbits(obs.bool().numpy(), axis=1)]
        if new := [row for row, key in enumerate(keys) if key not in known]:
            calls = policy.act(obs[new], mask[new]).tolist()
            known.update(zip([keys[row] for row in new], calls, strict=True))
        return torch.tensor([known[key] for key in keys])

    return call


def pair(first: Any, second: Any) -> Bidder:
    """A partnership of two bidders. `first` has the seat that calls first."""
    policies = as_bidder(first), as_bidder(second)

    def call(obs: Tensor, mask: Tensor) -> Tensor:
        whose = torch.tensor([len(made) // 2 % 2 for made in calls_of(obs.bool().numpy())])
        calls = torch.zeros_like(whose)
        for number, policy in enumerate(policies):
            if (rows := whose == number).any():
                calls[rows] = policy.act(obs[rows], mask[rows])
        return calls

    return call


def play(bidder: Bidder, beside: Any, against: Any, deals: Any) -> Result:
    """The IMPs on each board, and counts [kept to the system, all] of the bidder's own calls.

    `beside` is "itself" or another bidder. Then it plays each board from both seats, for the mean.
    """
    sides: list[tuple[Bidder, tuple[int, ...]]] = [(bidder, (0, 1))]
    if beside != "itself":
        sides = [(pair(bidder, beside), (0,)), (pair(beside, bidder), (1,))]
    kept: dict[str, list[bool]] = {"calls": [], "other_than_pass": [], "answers": []}
    swings = []
    for side, places in sides:
        swings.append(bridge.match(side, against, deals).boards)
        for room, (north, east) in enumerate([(side, against), (against, side)]):
            for board in bridge.bid_boards(north, deals, east):
                for turn, held in enumerate(misfits(board)):
                    if (board.dealer + turn) % 2 == room and turn // 2 % 2 in places:
                        _count(kept, board, turn, not held)
    imps = [sum(on_board) / len(swings) for on_board in zip(*swings, strict=True)]
    counts = {name: [sum(flags), len(flags)] for name, flags in kept.items()}
    return counts | {"imps": [int(one) if one.is_integer() else one for one in imps]}


def _count(kept: dict[str, list[bool]], board: bridge.Board, turn: int, fits: bool) -> None:
    kept["calls"].append(fits)
    if board.calls[turn] != PASS:
        kept["other_than_pass"].append(fits)
    if is_asked(next_turn(board, turn)[0]):
        seat = (board.dealer + turn) % 4
        sides = board.vulnerable[seat % 2], board.vulnerable[1 - seat % 2]
        true = choose(board.hand(seat), board.calls[:turn], sides)
        kept["answers"].append(board.calls[turn] == true)


def mean_and_error(imps: Sequence[float]) -> tuple[float, float]:
    """Of results by board."""
    error = statistics.stdev(imps) / math.sqrt(len(imps)) if len(imps) > 1 else math.inf
    return statistics.fmean(imps), error


def shipped_weights() -> str:
    """A fingerprint of the models that these bidders use. Their files are named by content."""
    names = sorted(path.name for path in data_folder().glob("bridge*/policy-*"))
    return hashlib.sha256(" ".join(names).encode()).hexdigest()[:12]


def shipped() -> dict[tuple[str, str, str], Result]:
    """The matches on the test deals, by bidder, its partner and its opponents."""
    results = read_results(data_folder() / "bridge-partner" / "results.json", _FIELDS)
    return {(row["bidder"], row["beside"], row["against"]): row for row in results}


def sweep(out: Path, deals: Any, bidders: Sequence[str]) -> None:
    """Play every match that the file does not hold for these weights and this many boards."""
    if strangers := [name for name in bidders if name not in MATCHES]:
        raise unknown("bidder", strangers[0], MATCHES)
    done = read_results(out, _FIELDS) if out.exists() else []
    held = {(*(row[name] for name in _KEY), len(row["imps"])) for row in done}
    seated = functools.cache(lambda name: name if name == "itself" else remembering(name))
    for name in bidders:
        for beside, against in MATCHES[name]:
            key = name, beside, against, shipped_weights()
            if (*key, len(deals)) not in held:
                result: Result = dict(zip(_KEY, key, strict=True))
                result |= play(seated(name), seated(beside), seated(against), deals)
                add_result(out, _FIELDS, result)
                figure = "{:+.2f} ± {:.2f}".format(*mean_and_error(result["imps"]))
                print(f"{name} beside {beside}, against {against}: {figure}", flush=True)


def main(
    out: Annotated[Path, typer.Argument(help="The JSON file to write, or to add to.")],
    boards: Annotated[int, typer.Option(help="How many of the test deals.")] = 3000,
    bidder: Annotated[list[str] | None, typer.Option(help="Repeat it for several.")] = None,
) -> None:
    """Match bidders with and without the system's mask. Matches that the file holds are skipped."""
    try:
        deals = bridge.load_deals("test")[: whole_number("--boards", boards)]
        sweep(out, deals, bidder or [*MATCHES])
    except MrlError as error:
        print(f"partnering: {error}", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    typer.run(main)
