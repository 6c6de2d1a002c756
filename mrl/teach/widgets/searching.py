"""The figures of lesson 16, search."""

from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import torch
from matplotlib.ticker import MaxNLocator, PercentFormatter
from torch import Tensor

from mrl.bridge import CALLS, SEATS, Board, Search, contract_score, drawing, explanations, positions
from mrl.bridge.imagining import probabilities
from mrl.bridge.notation import FIRST_BID, call_named
from mrl.lab.style import COLOURS, INK
from mrl.teach.experiments.partnering import mean_and_error
from mrl.teach.experiments.stored import Result
from mrl.teach.plots import new_figure


def close_call(bidder: Any, beliefs: Any, played: Sequence[Board]) -> Board:
    """Of the 12 closest calls after four to six others, the one with the most even weights."""
    turns = [(board, turn) for board in played for turn in range(len(board.calls))]
    search = Search(bidder, beliefs, candidates=1, deals=128, proposals=128)
    seen = positions(played)
    second = probabilities(search.bidder, seen.obs, seen.mask).topk(2).values[:, 1]
    midway = torch.tensor([4 <= turn <= 6 for _, turn in turns])
    closest = [turns[row] for row in (second * midway).topk(12).indices]
    boards: list[Board] = [board.rebid(board.calls[:turn]) for board, turn in closest]
    return min(boards, key=lambda board: float(search.explain(board).weights.square().sum()))


def draw_position(board: Board, mask: Tensor, prior: Tensor) -> drawing.Drawing:
    """What the seat that is to call can see, beside the bidder's probabilities [38]."""
    seen = drawing.board(board, [board.turn])
    captions = ["The position", "The bidder's probabilities"]
    return drawing.side_by_side(seen, drawing.bidding_box(mask, prior), captions=captions)


def draw_double_counting(points: Tensor, exact: Tensor, estimates: Mapping[str, Tensor]) -> None:
    """Estimates of a distribution over `points`, each against the exact one."""
    axes = new_figure(8.4, 2.8).subplots(1, len(estimates), sharey=True)
    for ax, (title, shares), colour in zip(axes, estimates.items(), COLOURS.values(), strict=False):
        ax.bar(points, shares, color=colour)
        ax.plot(points, exact, color=INK, marker="o", markersize=3, linewidth=1, label="posterior")
        ax.set(title=title, xlabel="partner's points")
        ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes[0].set_ylabel("probability")
    axes[0].yaxis.set_major_formatter(PercentFormatter(1, 0))
    axes[0].legend()
    plt.show()


def draw_effective_deals(turns: Sequence[int], counts: Mapping[str, Tensor]) -> None:
    """Medians and quartiles of the effective number of deals [turns, boards]."""
    ax = new_figure(6.4, 3.2).subplots()
    for (label, values), colour in zip(counts.items(), COLOURS.values(), strict=False):
        low, middle, high = np.quantile(values.numpy(), [0.25, 0.5, 0.75], axis=1)
        ax.plot(turns, middle, marker="o", markersize=4, color=colour, label=label)
        ax.fill_between(turns, low, high, color=colour, alpha=0.2, linewidth=0)
    ax.set(xlabel="calls made so far", ylabel="effective deals", yscale="log", xticks=turns)
    ax.yaxis.set_major_formatter("{x:g}")
    ax.legend()
    plt.show()


def draw_trick_errors(chances: Tensor, tricks: Tensor) -> None:
    """The errors of estimates [N, 4, 5, 14], and one estimate against the score of 4♠."""
    left, right = new_figure(8.4, 3.1).subplots(1, 2)
    errors, sizes = (chances.argmax(-1) - tricks).clamp(-3, 3), np.arange(-3, 4)
    for shift, label, some in (-0.2, "suits", errors[..., :4]), (0.2, "no trumps", errors[..., 4]):
        shares = (some.flatten() + 3).bincount(minlength=7) / some.numel()
        left.bar(sizes + shift, shares, width=0.4, label=label)
    left.set(xlabel="likeliest estimate − exact tricks", ylabel="share of entries", xticks=sizes)
    left.yaxis.set_major_formatter(PercentFormatter(1, 0))
    left.legend()

    spades, taken = chances[:, 0, 3], torch.arange(14)
    one = spades[(spades @ taken.float() - 9.6).abs().argmin()]
    case = torch.tensor([call_named("4S") - FIRST_BID, 0, 1])
    scores = contract_score(case[0], case[1], case[2], taken)
    bars = right.bar(taken[7:13], one[7:13], color=COLOURS["green"])
    right.bar_label(bars, [f"{score:+}" for score in scores[7:13].tolist()], padding=2, fontsize=9)
    title = f"4♠, vulnerable: expected score {float(one @ scores.float()):+.0f}"
    right.set(xlabel="tricks taken", ylabel="estimated chance", title=title)
    right.margins(y=0.15)
    right.yaxis.set_major_formatter(PercentFormatter(1, 0))
    plt.show()


def draw_gains(
    calls: Sequence[int], gains: Tensor, weights: Tensor, means: Any, errors: Any
) -> None:
    """Each candidate's gains [K, D] on the deals, and their mean within two standard errors."""
    ax = new_figure(7.4, 1.1 + 0.65 * len(calls)).subplots()
    jitter = np.linspace(-0.3, 0.3, len(weights))
    for row, values in enumerate(gains):
        ax.scatter(values, row + jitter, 900 * weights, COLOURS["sky"], alpha=0.6, linewidths=0)
    ax.errorbar(means, range(len(calls)), xerr=2 * errors, fmt="D", color=INK, capsize=4)
    ax.axvline(0, color=INK, linewidth=0.8)
    ax.set_yticks(range(len(calls)), [CALLS[call] for call in calls])
    ax.set(xlabel=f"IMPs gained on {CALLS[calls[0]]}", ylabel="call", ylim=(len(calls) - 0.4, -0.6))
    plt.show()


def draw_misleading_call(played: Sequence[Board]) -> drawing.Drawing:
    """Of the bids that do not fit the hand, an early one that is wrong in most ways."""
    wrong = [
        (turn, held, board)
        for board in played
        for turn, held in enumerate(explanations.misfits(board))
        if held and board.calls[turn] >= FIRST_BID
    ]
    turn, held, board = min(wrong, key=lambda one: (one[0] // 4, -len(one[1]), one[0]))
    board, seat = board.rebid(board.calls[: turn + 1]), (board.dealer + turn) % 4
    parts = drawing.hand(board.hand(seat)), explanations.draw_meanings(board)
    captions = [f"{SEATS[seat]} has {' and '.join(held)}", "What partner is told"]
    return drawing.side_by_side(*parts, captions=captions)


def figure(imps: Tensor) -> str:
    """The mean and standard error of results by board, as in "+0.25 ± 0.07"."""
    mean, error = mean_and_error(imps.tolist())
    return f"{mean:+z.2f} ± {error:.2f}"


def draw_masks(board: Board, masks: Mapping[str, Tensor]) -> drawing.Drawing:
    """The hand that is to call, and a bidding box for each of the masks [38]."""
    seen = drawing.side_by_side(drawing.hand(board.hand(board.turn)), drawing.auction(board))
    boxes = drawing.side_by_side(*map(drawing.bidding_box, masks.values()), captions=[*masks])
    return drawing.Drawing(seen + boxes)


def draw_price(results: Mapping[tuple[str, str, str], Result]) -> None:
    """Each bidder's strength with either partner, and how often it says what it does not hold."""
    axes = new_figure(9.0, 2.7).subplots(1, 3, sharey=True)
    names = {"bridge": "network", "search": "network, search", "partner": "network, search, mask"}
    colours = [COLOURS[name] for name in ("sky", "blue", "orange")]
    for ax, beside in zip(axes, ("itself", "natural"), strict=False):
        found = np.array([mean_and_error(results[n, beside, "natural"]["imps"]) for n in names])
        ax.barh([*names.values()], found[:, 0], xerr=2 * found[:, 1], color=colours, capsize=3)
        ax.axvline(0, color=INK, linewidth=0.8)
        title = "Two of them" if beside == "itself" else "Beside the natural bidder"
        ax.set(title=title, xlabel="IMPs a board gained")
    axes[1].sharex(axes[0])
    axes[1].autoscale()
    counts = np.array([results[name, "itself", "natural"]["calls"] for name in names])
    bars = axes[2].barh([*names.values()], 1 - counts[:, 0] / counts[:, 1], color=colours)
    axes[2].bar_label(bars, fmt="{:.1%}", padding=2)
    axes[2].set(title="Calls that mislead", xlabel="share of its calls")
    axes[2].xaxis.set_major_formatter(PercentFormatter(1, 0))
    axes[2].xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axes[2].margins(x=0.25)
    axes[0].invert_yaxis()
    plt.show()


def draw_match(swings: Sequence[int]) -> None:
    """The IMPs on each board, and their running mean within two standard errors."""
    left, right = new_figure(8.4, 3.0).subplots(1, 2)
    values, counts = np.array(swings), np.arange(1, len(swings) + 1)
    sizes, often = np.unique(values[values != 0], return_counts=True)
    left.bar(sizes, often, color=[COLOURS["blue" if size > 0 else "orange"] for size in sizes])
    level = f"Left out: {np.mean(values == 0):.0%} of the boards are level"
    left.set(xlabel="IMPs to search on one board", ylabel="boards", title=level)
    left.yaxis.set_major_locator(MaxNLocator(integer=True))
    shown = counts > len(values) // 10
    mean, error = (values.cumsum() / counts)[shown], values.std() / np.sqrt(counts[shown])
    right.plot(counts[shown], mean)
    right.fill_between(counts[shown], mean - 2 * error, mean + 2 * error, alpha=0.2, linewidth=0)
    right.axhline(0, color=INK, linewidth=0.8)
    right.set(xlabel="boards played", ylabel="IMPs a board so far")
    plt.show()
