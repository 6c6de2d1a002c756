"""The shipped imitator and bidder, on deals that nothing trained or tuned on."""

import io
import subprocess
import tarfile
from dataclasses import replace
from pathlib import Path

import pytest
import torch

import mrl
from mrl import bridge
from mrl.bridge.imagining import position
from mrl.teach.experiments.partnering import mean_and_error
from mrl.teach.widgets.bridge_bidding import holding

pytestmark = pytest.mark.slow


def shown(words, result):
    print(f"\n{words}: {result}")
    return result


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """The first release's bidder, from which the shipped one was trained on."""
    command = ["git", "archive", "136eb02", "data/bridge"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, check=False)
    if done.returncode:
        pytest.skip("this is no clone with the project's history")
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(fileobj=io.BytesIO(done.stdout)) as archive:
        archive.extractall(folder, filter="data")
    return mrl.load(folder / "data/bridge")


@pytest.mark.parametrize("name", ["bridge-imitator", "bridge"])
@pytest.mark.parametrize("vulnerable", [(False, False), (True, False), (False, True), (True, True)])
def test_it_makes_the_simple_raise_of_hearts(name, vulnerable):
    board = holding("842.K73.A962.J85", "1H Pass", vulnerable)
    assert mrl.load(name).act(*position(board)) == bridge.call_named("2H")


def test_the_imitator_makes_95_percent_of_its_teachers_calls():
    found = bridge.agreement("bridge-imitator", bridge.bid_boards("natural", "test"))
    assert shown("imitator", found).all_calls >= 0.95


@pytest.fixture(scope="module")
def leads():
    return {
        name: shown(f"{name} against natural", bridge.match(name, "natural")).mean
        for name in ("bridge-imitator", "bridge")
    }


def test_the_imitator_is_little_behind_its_teacher(leads):
    assert leads["bridge-imitator"] >= -0.15


def test_the_imitator_is_little_behind_its_teacher_by_estimated_tricks():
    result = bridge.estimated_match("bridge-imitator", "natural", 12_000)
    assert shown("imitator against natural, estimated", result).mean >= -0.15


def test_the_bidder_beats_the_natural_one(leads):
    assert leads["bridge"] >= 1


def test_the_bidder_beats_the_imitator():
    assert shown("bridge against imitator", bridge.match("bridge", "bridge-imitator")).mean >= 0.7


@pytest.fixture(scope="module")
def gains(released):
    return {
        "exact": shown("against the release", bridge.match("bridge", released)),
        "estimated": shown("estimated", bridge.estimated_match("bridge", released, seed=1)),
    }


def test_the_bidder_beats_the_released_one(gains):
    assert gains["estimated"].mean >= 0.3
    assert gains["exact"].mean >= 0.3


@pytest.fixture(scope="module", params=[("natural", 12_000), ("bridge-imitator", 40_000)], ids=str)
def elsewhere(released, request):
    """The gain on the released bidder against an opponent that branching never met."""
    opponent, count = request.param

    def gain(play):
        new, old = (torch.tensor(play(each).boards).double() for each in ("bridge", released))
        return mean_and_error((new - old).tolist())

    exact = gain(lambda each: bridge.match(each, opponent))
    estimated = gain(lambda each: bridge.estimated_match(each, opponent, count))
    shown(opponent, "{:+.2f} ± {:.2f} exact, {:+.2f} ± {:.2f} estimated".format(*exact, *estimated))
    return exact, estimated


def test_against_others_it_is_clearly_better_than_the_released_one(elsewhere):
    (exact, _), (estimated, error) = elsewhere
    assert exact > 0
    assert estimated > 2 * error


def test_the_bidder_does_no_worse_than_the_natural_one_against_passers():
    learned, natural, _ = (
        shown(f"{name} against passers", bridge.match(name, "pass"))
        for name in ("bridge", "natural", "bridge-imitator")
    )
    assert learned.mean >= natural.mean


@pytest.mark.parametrize(("name", "most"), [("bridge-imitator", 4.0), ("bridge", 4.1)])
def test_it_is_near_par_on_wbridge5s_deals(reference, name, most):
    deals = bridge.load_deals(reference / "bridge/reference/wbridge5-tables.npz")
    deals = replace(deals, dealer=deals.dealer * 0, vulnerable=deals.vulnerable & False)
    assert shown(f"{name} from par", bridge.distance_from_par(name, deals)).mean <= most
