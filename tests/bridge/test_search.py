import itertools
import math
from dataclasses import replace

import pytest
import torch

import mrl
from mrl import bridge
from mrl.bridge import imagining, search
from mrl.bridge.auction import legal_calls
from mrl.bridge.encoding import view_spec
from mrl.play import Decision

DEALS = bridge.load_deals("validation")
ACES = range(48, 52)


def chances_with(aces, legal):
    """The toy bidder: it passes, or makes one of the cheapest two bids, more often with aces."""
    bids = [call for call in legal if 3 <= call < 13][:2]
    odds = {0: 1.0} | {call: (0.05, 0.3, 1.5, 4, 9)[aces] / (1 + i) for i, call in enumerate(bids)}
    return {call: value / sum(odds.values()) for call, value in odds.items()}


class CountsAces(mrl.Policy):
    def __init__(self):
        super().__init__(mrl.Group(view_spec("private"), mrl.specs.Categorical(38)))

    def decide(self, situation):
        obs, mask, memory, *_ = situation
        eager = torch.tensor([0.05, 0.3, 1.5, 4, 9])[obs["observation"][:, -4:].sum(-1)]
        place = mask[:, 3:13].cumsum(-1) * mask[:, 3:13]
        odds = torch.zeros(mask.shape)
        odds[:, 0] = 1
        odds[:, 3:13] = eager[:, None] * ((place == 1) + (place == 2) / 2)
        chances = odds / odds.sum(-1, keepdim=True)
        best, call = chances.max(-1)
        return Decision(call, call[:, None], best.log(), mask, memory, chances)


def untrained(network, **options):
    return mrl.train(
        "bridge",
        mrl.Imitation(rollout_steps=4, learning_rate=0),
        teacher="random",
        network=network,
        env_options={"privileged": True, **options},
        num_envs=2,
        steps=1,
        progress=False,
    ).policy


@pytest.fixture(scope="module")
def beliefs():
    """A model that wrongly expects the left opponent to be strong, whatever is called."""
    model = untrained(bridge.belief_network(8).clone(heads={"cards": bridge.CardsHead()}))
    model.network.heads["cards"][-2].bias.data[56] = 0.6
    return model


@pytest.fixture(scope="module")
def toy(beliefs):
    return bridge.Search(CountsAces(), beliefs, deals=8, proposals=16)


def board_after(names, number=0):
    return DEALS[number].rebid([bridge.call_named(name) for name in names.split()])


def exact_aces(board):
    """P(seat holds ace) [4, 4], summed over every way to place the unseen aces."""
    me = (board.dealer + len(board.calls)) % 4
    others = [seat for seat in range(4) if seat != me]
    total = torch.zeros(4, 4, dtype=torch.float64)
    for owners in itertools.product(*([me] if board.owner[a] == me else others for a in ACES)):
        weight = math.prod(math.perm(13, owners.count(seat)) for seat in others)
        for turn, call in enumerate(board.calls):
            if (seat := (board.dealer + turn) % 4) != me:
                legal = legal_calls(board.calls[:turn])
                chance = chances_with(owners.count(seat), legal).get(call, 0)
                weight *= (1 - imagining.STRAY) * chance + imagining.STRAY / len(legal)
        total[owners, range(4)] += weight
    return total / total.sum(0)


@pytest.mark.parametrize(("names", "number"), [("P 1C P", 0), ("1C P P 1H 1S P", 5), ("7NT", 2)])
def test_the_weighted_deals_follow_the_exact_posterior(beliefs, names, number):
    board = board_after(names, number)
    found = bridge.Search(CountsAces(), beliefs, deals=1500, proposals=12_000, candidates=1)
    found = found.explain(board)
    holds = torch.tensor([deal.owner[48:] for deal in found.deals])[:, None]
    estimate = ((holds == torch.arange(4)[:, None]) * found.weights[:, None, None]).sum(0)
    assert (estimate - exact_aces(board)).abs().max() < 0.045

    # The belief alone is far off, so both the likelihood and the division were needed.
    believed = bridge.believe(beliefs, imagining.position(board)[0]).cards[0, :, 48:]
    hidden = (board.dealer + len(board.calls) + torch.arange(1, 4)) % 4
    assert (believed - exact_aces(board)[hidden]).abs().max() > 0.1


def test_outcomes_equal_each_deal_bid_and_scored_on_its_own(beliefs, monkeypatch):
    def rough_tricks(cards, strain):
        return min(sum(card >= 40 or card % 4 == strain for card in cards) + 1, 13)

    def certain(hands):
        held = [[hand.nonzero()[:, 0].tolist() for hand in deal] for deal in hands]
        tricks = [[[rough_tricks(cards, s) for s in range(5)] for cards in deal] for deal in held]
        return torch.nn.functional.one_hot(torch.tensor(tricks), 14).float()

    def score(deal, call, me):
        calls = [*deal.calls, call]
        while not (board := deal.rebid(calls)).is_over:
            aces = sum(card in ACES for card in board.hand((board.dealer + len(calls)) % 4))
            chances = chances_with(aces, legal_calls(calls))
            calls.append(max(chances, key=chances.get))
        if (final := board.contract) is None:
            return torch.tensor(0)
        taken = rough_tricks(board.hand(final.declarer), final.strain)
        case = [final.bid - 3, final.doubled, board.vulnerable[final.declarer % 2], taken]
        return bridge.contract_score(*torch.tensor(case)) * (-1) ** (final.declarer - me & 1)

    monkeypatch.setattr(search, "trick_chances", certain)
    toy = bridge.Search(CountsAces(), beliefs, deals=6, proposals=12)
    for names, number in ("", 1), ("P P P", 2), ("1C X", 4), ("1D P 1S P P", 3):
        board = board_after(names, number)
        found, me = toy.explain(board), (board.dealer + len(board.calls)) % 4
        assert len(found.candidates) == 3
        assert all(deal.hand(me) == board.hand(me) for deal in found.deals)
        scores = torch.tensor([[score(d, c, me) for d in found.deals] for c in found.candidates])
        assert torch.equal(found.outcomes, bridge.imps(scores - scores[0]).float())
        assert found.outcomes.any()
        assert torch.allclose(found.imps, found.outcomes @ found.weights, atol=1e-5)


def test_a_trick_that_luck_gives_one_side_it_takes_from_the_other():
    chances = torch.zeros(1, 4, 5, 14)
    chances[..., 6], chances[..., 7] = 0.25, 0.75
    auctions = bridge.tables.Auctions.start(DEALS[torch.tensor([0, 0])])
    for calls in [7, 0], [0, 7]:  # One no-trump by North, and by a vulnerable East.
        auctions.make(torch.tensor(calls))
    scores = search.lucky_scores(auctions, chances, torch.tensor([0, 0]))
    assert scores.tolist() == [[-50] * 4 + [90] * 12, [-90] * 12 + [100] * 4]


def test_hidden_cards_and_solved_tables_change_nothing(toy):
    board = board_after("1C P")
    me = (board.dealer + 2) % 4
    swapped = {(me + 1) % 4: (me + 2) % 4, (me + 2) % 4: (me + 3) % 4, (me + 3) % 4: (me + 1) % 4}
    other = replace(board, owner=[swapped.get(seat, me) for seat in board.owner], tricks=None)
    first, second = toy.explain(board), toy.explain(other)
    assert first.deals == second.deals
    assert torch.equal(first.outcomes, second.outcomes)
    assert torch.equal(first.probabilities, second.probabilities)

    step = mrl.make("bridge", 3, privileged=True).reset(seed=0)
    obs, mask = {key: value[step.acting] for key, value in step.obs.items()}, step.mask[step.acting]
    blind = toy.step(obs["observation"], mask).probabilities
    assert torch.equal(toy.step(obs, mask).probabilities, blind)


def test_a_decision_depends_on_its_position_and_seed_alone(toy, beliefs):
    boards = [board_after(names, n) for n, names in enumerate(["", "1C", "7NT X XX", "P 1D P"])]
    obs, mask = map(torch.cat, zip(*map(imagining.position, boards), strict=True))
    state = torch.get_rng_state()
    together = toy.step(obs, mask)
    assert torch.equal(state, torch.get_rng_state())
    for row, board in enumerate(boards):
        alone = toy.explain(board)
        assert together.action[row] == alone.call
        shares = together.probabilities[row, list(alone.candidates)]
        assert torch.allclose(shares, alone.probabilities, atol=1e-4)
        assert shares.sum() == pytest.approx(1)
        assert bridge.CALLS[alone.call] in str(alone).partition("<-")[0].splitlines()[-1]
    reseeded = bridge.Search(CountsAces(), beliefs, deals=8, proposals=16, seed=1)
    assert reseeded.explain(boards[1]).deals != toy.explain(boards[1]).deals


def test_standard_errors_match_the_spread_over_seeds(beliefs):
    board = board_after("1C P")
    found = [bridge.Search(CountsAces(), beliefs, seed=seed).explain(board) for seed in range(24)]
    spread = torch.stack([one.imps[1:] for one in found]).std(0)
    claimed = torch.stack([one.errors[1:] for one in found]).square().mean(0).sqrt()
    assert ((claimed / spread).log().abs() < math.log(1.5)).all()


def test_given_calls_are_tried_on_the_deals_of_its_own_decision(toy):
    board = board_after("1C P")
    own = toy.explain(board)
    given = toy.explain(board, [own.candidates[0], 37, own.candidates[2]])
    assert torch.equal(given.outcomes[[0, 2]], own.outcomes[[0, 2]])
    assert given.imps[1] < -3
    for calls, cause in ([0, 3], "insufficient"), ([0, 0], "different"), ([], "at least one"):
        with pytest.raises(mrl.MrlError, match=cause):
            toy.explain(board, calls)


def test_it_searches_only_where_the_bidder_is_in_doubt(beliefs, monkeypatch):
    monkeypatch.setattr(search, "sample_deals", None)
    for sure in bridge.Search("natural", beliefs), bridge.Search(CountsAces(), beliefs, doubt=1):
        assert set(bridge.match(sure, sure.bidder, DEALS[:4]).boards) == {0}


def test_search_improves_a_poor_bidder(beliefs):
    better = bridge.Search(CountsAces(), beliefs, deals=16, proposals=16)
    result = bridge.match(better, CountsAces(), DEALS[:40])
    assert result.mean > 2 * result.error


def test_it_plays_in_the_environment_and_keeps_to_a_narrower_mask(toy):
    for options in {}, {"no_op": True, "privileged": True}:
        score = mrl.evaluate(toy, "bridge", 2, greedy=False, opponent="pass", env_options=options)
        assert math.isfinite(score.mean)
    obs, mask = imagining.position(board_after("1C"))
    mask[:, 4] = False
    assert toy.step(obs, mask).probabilities[~mask].sum() == 0


def test_impossible_positions_are_refused(toy):
    obs, mask = imagining.position(board_after("1H"))
    with pytest.raises(mrl.MaskError, match="auction does not"):
        toy.act(obs, torch.ones_like(mask))
    with pytest.raises(mrl.MaskError, match="has masks"):
        toy.act(obs, None)
    with pytest.raises(mrl.MrlError, match="whose turn"):
        toy.act(obs * 0, mask)
    with pytest.raises(mrl.MrlError, match="is over"):
        toy.explain(board_after("P P P P"))
    with pytest.raises(mrl.MrlError, match="expected a Board"):
        toy.explain(obs)


@pytest.mark.parametrize(
    "setting",
    [
        {"candidates": 0},
        {"deals": 1.5},
        {"proposals": 4},
        {"doubt": 2},
        {"doubt": math.nan},
        {"temperature": -1},
        {"temperature": "hot"},
        {"seed": -1},
    ],
)
def test_bad_settings_are_named(beliefs, setting):
    with pytest.raises(mrl.MrlError, match=next(iter(setting))):
        bridge.Search("pass", beliefs, **setting)


def test_the_default_beliefs_suit_the_bidder():
    deals, free, systematic = bridge.load_deals("validation")[:200], "bridge", "bridge-imitator"
    defaults = {free: bridge.Search().beliefs, systematic: bridge.Search(systematic).beliefs}
    for bidder in defaults:
        boards = bridge.bid_boards(bidder, deals)
        losses = {k: bridge.belief_report(v, boards).overall.log_loss for k, v in defaults.items()}
        assert min(losses, key=losses.get) == bidder


def test_unfit_models_are_refused(beliefs):
    with pytest.raises(mrl.ConfigError, match="memory"):
        bridge.Search(untrained(bridge.agent("lstm", 8, None)), beliefs)
    with pytest.raises(mrl.ConfigError, match="hidden cards"):
        bridge.Search(untrained(bridge.agent("shared", 8, None), view="perfect"), beliefs)
    with pytest.raises(mrl.MrlError, match="CardsHead"):
        bridge.Search("pass", "bridge-tricks")
