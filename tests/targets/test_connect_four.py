"""The shipped Connect Four model against a perfect solver, and against OpenSpiel's MCTS."""

from functools import cache

import pytest

import mrl
from benchmarks.connect_four import player, scores_against_mcts, share_of_mistakes


@cache
def mistakes_with(simulations):
    return share_of_mistakes(player("connect-four", simulations))


def test_the_shipped_model_is_small_and_beats_random_play():
    folder = mrl.shipped.data_folder() / "connect-four"
    assert sum(path.stat().st_size for path in folder.iterdir()) < 3_000_000
    assert mrl.evaluate(mrl.load("connect-four"), "connect-four", 60).wins >= 0.95


def test_the_shipped_model_is_judged_from_the_empty_board():
    assert mrl.training.loading.trained_on("connect-four") == ("connect-four", {})


@pytest.mark.slow
@pytest.mark.parametrize(("simulations", "most"), [(0, 0.13), (200, 0.08)])
def test_the_shipped_model_makes_few_mistakes(simulations, most):
    pytest.importorskip("bitbully")
    assert mistakes_with(simulations) <= most


@pytest.mark.slow
@pytest.mark.parametrize(("simulations", "least"), [(0, 0.85), (200, 0.95)])
def test_the_shipped_model_beats_a_thousand_simulations_of_mcts(simulations, least):
    pytest.importorskip("pyspiel")
    assert scores_against_mcts(player("connect-four", simulations), games=200).mean() >= least
