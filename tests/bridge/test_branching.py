"""Branching, against a plain recursion over every auction, and as a run."""

import itertools

import pytest
import torch

import mrl
from mrl import bridge
from mrl.bridge.auction import contract, is_over, legal_calls
from mrl.bridge.branches import branch_out
from mrl.bridge.encoding import calls_of
from mrl.bridge.tables import Auctions
from mrl.bridge.tricks import likely_tables
from mrl.errors import ConfigError
from mrl.optimisers import Adam, descend

FRESH = {"deals": "fresh", "reward": "none"}
# A bidder that knows four calls, and has one logit for each at each seat.
KNOWN = [bridge.call_named(name) for name in ("Pass", "X", "3NT", "4S")]
LOGITS = torch.tensor([[1, 0, -1, 0.5], [2, -1, 0, -2], [0, 0.3, 1, -1], [1.5, 0.5, -1, 0]])


def chances_of(logits, seat, mask):
    every = torch.full((len(seat), 38), -torch.inf).index_copy(1, torch.tensor(KNOWN), logits[seat])
    return every.masked_fill(~mask, -torch.inf).softmax(1)


def score(board, calls):
    if (final := contract(board.dealer, calls)) is None:
        return 0
    side, taken = final.declarer % 2, board.tricks[final.declarer][final.strain]
    facts = final.bid - 3, final.doubled, board.vulnerable[side], taken
    return (1 - 2 * side) * int(bridge.contract_score(*map(torch.tensor, facts)))


def expected_imps(board, logits, learners, other_room, calls=()):
    """North-South's, over every auction. With no `other_room`, the likeliest auction's points."""
    if is_over(calls):
        points = score(board, calls)
        return points if other_room is None else bridge.imps(torch.tensor(points - other_room))
    seat, mask = (board.dealer + len(calls)) % 4, torch.zeros(1, 38, dtype=torch.bool)
    mask[0, legal_calls(calls)] = True
    chance = chances_of(logits, torch.tensor([seat]), mask)[0]
    after = lambda call: expected_imps(board, logits, learners, other_room, (*calls, call))  # noqa: E731
    if seat not in learners:
        return after(int(chance.argmax()))
    return sum(chance[call] * after(call) for call in KNOWN if mask[0, call])


@pytest.mark.parametrize("learners", [(0, 1, 2, 3), (1, 3)])
@pytest.mark.parametrize(("floor", "copies", "tolerance"), [(1e-12, 1, 1e-4), (0.2, 6000, 0.06)])
def test_the_gradient_is_that_of_the_expected_imps(learners, floor, copies, tolerance):
    board, logits = bridge.load_deals("train")[2], LOGITS.clone().requires_grad_()
    other_room = expected_imps(board, logits, (), None)
    (truth,) = torch.autograd.grad(expected_imps(board, logits, learners, other_room), logits)
    truth[1::2] *= -1  # East and West want North-South to lose.

    def chances(obs, mask, deal, seat):
        return chances_of(LOGITS, seat, mask), torch.isin(seat, torch.tensor(learners))

    deals, generator = bridge.load_deals("train")[torch.full((copies,), 2)], torch.Generator()
    found = branch_out(Auctions.start(deals), deals.tricks[None], chances, floor, generator)
    seat = torch.tensor([board.dealer + len(c) for c in calls_of(found.obs.bool().numpy())]) % 4
    tried = chances_of(logits, seat, found.mask).gather(1, found.call[:, None])[:, 0]
    (estimate,) = torch.autograd.grad((found.weight * tried) @ found.gain / copies, logits)
    assert truth.abs().max() > 0.5
    assert estimate == pytest.approx(truth, abs=tolerance)


def test_a_draw_of_zero_tries_no_call_whose_weight_would_overflow(monkeypatch):
    def chances(obs, mask, deal, seat):
        logits = torch.tensor([0.0, -95, -95, -95]).repeat(4, 1)
        return chances_of(logits, seat, mask), torch.ones_like(seat, dtype=torch.bool)

    monkeypatch.setattr(torch, "rand", lambda shape, generator: torch.zeros(shape))
    deals = bridge.load_deals("train")[:1]
    found = branch_out(Auctions.start(deals), deals.tricks[None], chances, 0.15, torch.Generator())
    assert found.weight.isfinite().all()


def test_likely_tables_have_the_estimated_chances():
    deals = bridge.load_deals("train")[:1]
    tables = likely_tables(deals[torch.zeros(500, dtype=torch.long)], torch.Generator())
    shares = torch.nn.functional.one_hot(tables.long(), 14).float().mean((0, 1))
    assert (shares - bridge.estimate_tricks(deals)[0]).abs().max() < 0.03
    steps = tables.diff(dim=0)
    assert (steps[:, :, 0::2] >= 0).all()
    assert (steps[:, :, 1::2] <= 0).all()


def test_an_estimated_match_is_paired_and_agrees_with_an_exact_one():
    assert set(bridge.estimated_match("bridge", "bridge", 50).boards) == {0}
    won, lost = (
        bridge.estimated_match(*o, 600) for o in itertools.permutations(["bridge", "pass"])
    )
    exact = bridge.match("bridge", "pass", "validation")
    assert won.mean == -lost.mean
    assert abs(won.mean - exact.mean) < 3 * (won.error**2 + exact.error**2) ** 0.5


def test_soap_solves_a_badly_scaled_problem_that_adam_cannot():
    generator = torch.Generator().manual_seed(0)
    turn = torch.linalg.qr(torch.randn(12, 12, generator=generator))[0]
    inputs = torch.randn(200, 12, generator=generator) * torch.logspace(0, -1.5, 12) @ turn
    truth, errors = torch.randn(12, 5, generator=generator), []
    for optimiser in (Adam(eps=1e-8), bridge.Soap(every=10)):
        weight = torch.nn.Parameter(torch.zeros(12, 5))
        built = optimiser.build([weight])
        for step in range(400):
            loss = (inputs @ (weight - truth)).square().mean()
            descend(built, loss, 200, 0.1 * (1 - step / 400), None)
        errors.append((weight - truth).abs().mean().item())
    assert errors[1] < 0.1 * errors[0]


def test_soap_takes_no_leap_when_its_axes_turn():
    for seed in range(5):
        generator = torch.Generator().manual_seed(seed)
        weight = torch.nn.Parameter(torch.zeros(30, 30))
        built = bridge.Soap(every=4).build([weight])
        for step in range(12):  # Gradients of rank one, or none, as from a single deal.
            left, right = torch.randn(2, 30, generator=generator).relu() * (step % 3 == 2)
            descend(built, left @ weight @ right, 1, 1e-3, None)
        assert weight.norm() < 12 * 3 * 1e-3 * 30


def test_a_resumed_run_is_the_same_as_an_unbroken_one(tmp_path):
    soap, network = bridge.Soap(every=2), bridge.agent(width=8, critic=None)
    method = bridge.Branching(optimiser=soap, copies=2, copy_every=2, match_every=3, match_deals=8)
    given = {"network": network, "env_options": FRESH, "num_envs": 8, "steps": 192}
    whole = mrl.train("bridge", method, **given, progress=False)
    stop = lambda run: run.stop() if len(run.history) == 3 else None  # noqa: E731
    mrl.train("bridge", method, **given, progress=False, out=tmp_path, callbacks=stop)
    resumed = mrl.resume(tmp_path, progress=False)
    assert resumed.history[-1]["lead"] == whole.history[-1]["lead"]
    weights = (run.policy.network.parameters() for run in (whole, resumed))
    assert all(torch.equal(*pair) for pair in zip(*weights, strict=True))


def test_it_cures_a_bidder_of_wild_doubles():
    wild, deals = mrl.load("bridge-imitator"), bridge.load_deals("validation")[:200]
    with torch.no_grad():
        wild.network.heads["policy"].stack[-1].bias[bridge.call_named("X")] += 10
    method = bridge.Branching(learning_rate=5e-4, optimiser=Adam())
    given = {"start": wild, "env_options": FRESH, "num_envs": 64, "progress": False}
    cured = mrl.train("bridge", method, steps=4000, **given).policy
    before, after = (bridge.match(each, "bridge-imitator", deals).mean for each in (wild, cured))
    assert after > before + 1


def test_it_trains_on_from_a_bidder_that_has_a_critic():
    given = {"start": "bridge", "env_options": FRESH, "num_envs": 1, "progress": False}
    run = mrl.train("bridge", "branching", steps=24, **given)
    assert (
        min(row["branches"] for row in run.history) == 0 < max(r["branches"] for r in run.history)
    )
    assert list(run.policy.network.heads) == ["policy"]
    boards = bridge.bid_boards("bridge", bridge.load_deals("validation")[:100])
    assert bridge.agreement(run.policy, boards).all_calls > 0.98


def test_half_precision_follows_nearly_the_same_gradient():
    given = {"start": "bridge", "env_options": FRESH, "num_envs": 40, "progress": False}
    # With so low a floor, the two bid out the same lines, but for the very rarest.
    whole, half = (
        mrl.train("bridge", bridge.Branching(bfloat16=on, floor=0.002), steps=1, **given).history[0]
        for on in (False, True)
    )
    assert half != whole
    assert half["other_calls"] == pytest.approx(whole["other_calls"], rel=0.1)
    assert half["gradient_norm"] == pytest.approx(whole["gradient_norm"], rel=0.2)


def test_a_magnet_holds_it_near_its_start():
    network = bridge.agent(width=8, critic=None)
    given = {"network": network, "env_options": FRESH, "num_envs": 8, "progress": False}
    obs, mask, *_ = bridge.positions(bridge.bid_boards("pass", bridge.load_deals("train")[:20]))
    entropies = []
    for weight in (0, 100):
        method = bridge.Branching(learning_rate=0.1, entropy_weight=0, magnet_weight=weight)
        chances = mrl.train("bridge", method, steps=640, **given).policy.step(obs, mask)[1]
        entropies.append(torch.special.entr(chances).sum(1).mean())
    assert entropies[1] > entropies[0] + 0.3  # It starts with every call alike.


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"env": "Taxi"}, 'only "bridge"'),
        ({"env_options": {"no_op": True}}, "no_op"),
        ({"env_options": {"duplicate": True}}, "duplicate"),
        ({"env_options": {"view": "perfect"}}, "private view"),
        ({"opponent": "natural"}, "self_play"),
        ({"teacher": "natural"}, "no use"),
        ({"network": bridge.agent("lstm", 8, None)}, "without memory"),
        ({"network": bridge.agent("shared", 8)}, "critic=None"),
    ],
)
def test_what_it_cannot_train_is_refused(given, message):
    with pytest.raises(ConfigError, match=message):
        mrl.train(**{"env": "bridge", "algorithm": "branching", "steps": 1, **given})
