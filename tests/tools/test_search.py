"""TreeSearch as a player and as a teacher, against minimax and games with known answers."""

import json

import numpy as np
import pytest
import torch

import mrl
from mrl.envs.kuhn_poker import KuhnPoker
from mrl.envs.tic_tac_toe import TicTacToe
from mrl.specs import Bounded, Categorical
from mrl.tools.search import player
from mrl.tools.search.tree import Tree, halving
from tests.minimax import all_positions, mistakes

QUICK = {"num_envs": 8, "progress": False}


class Nim(mrl.Env):
    """Take 1 to 3. Who takes the last one wins, and with `again` whoever takes 2 moves again."""

    turn_based = True

    def __init__(self, num_envs=1, again=False):
        group = mrl.Group(Bounded(0, 7, 1), Categorical(3, start=1), seats=2)
        super().__init__(num_envs, group, teams=(0, 1))
        self.again, self.tables = again, torch.arange(num_envs)
        self.pile, self.seat = 0 * self.tables, 0 * self.tables

    def begin(self, tables):
        self.pile, self.seat = self.pile.where(~tables, 7), self.seat * ~tables

    def arrange(self, obs):
        self.pile, self.seat = obs["observation"][:, 0].long(), 0 * self.tables

    def acting(self):
        return self.seat[:, None] == torch.arange(2)

    def move(self, action):
        taken = action[self.tables, self.seat]
        self.pile = self.pile - taken
        reward = (2.0 * self.acting() - 1) * (self.pile == 0)[:, None]
        self.seat = torch.where((taken == 2) & self.again, self.seat, 1 - self.seat)
        return reward, self.pile == 0, self.pile < 0

    def observe(self):
        pile = self.pile[:, None, None].expand(-1, 2, 1)
        return mrl.View({"observation": pile}, torch.arange(1, 4) <= pile)


class Solitaire(Nim):
    """Both seats pay 1 for each move."""

    def __init__(self, num_envs=1):
        super().__init__(num_envs)
        self.teams = (0, 0)

    def move(self, action):
        return -torch.ones(self.num_envs), *super().move(action)[1:]


def piles(*sizes):
    pile = torch.tensor(sizes)[:, None]
    return pile.float(), torch.arange(1, 4) <= pile


def untrained(game="tic-tac-toe", **options):
    return mrl.train(game, mrl.PPO(rollout_steps=2), steps=1, **QUICK, **options).policy


@pytest.fixture(scope="module")
def network():
    return untrained()


def test_with_room_for_the_whole_tree_it_is_minimax(network):
    obs, mask, values = (part[-2400::7] for part in all_positions())  # Four free squares or fewer.
    action, chances, value, _ = mrl.TreeSearch(network, "tic-tac-toe", 200).step(obs, mask)
    best = values == values.amax(1, keepdim=True)
    assert value.tolist() == values.amax(1).tolist()
    assert best.gather(1, action[:, None]).all()
    assert torch.allclose(chances.sum(1), torch.ones(len(obs)))
    assert not chances[~best].any()


def test_more_simulations_make_fewer_mistakes(network):
    rows = slice(0, 1500, 10)
    few, many = (mistakes(mrl.TreeSearch(network, "tic-tac-toe", n), rows) for n in (16, 128))
    assert 3 * many < few < mistakes(network, rows)


def test_a_prior_that_is_sure_of_a_bad_move_is_overruled():
    def leftmost(obs, mask):
        return mask.int().argmax(-1)

    board = torch.zeros(1, 6, 7, 2)
    board[0, 3:, 6, 0], board[0, 5, 2:5, 1] = 1, 1
    assert mrl.TreeSearch(leftmost, "connect-four", 7).act(board, [1] * 7).tolist() == [6]


@pytest.mark.parametrize("source", [Nim, Nim(1), Nim(4)], ids=["class", "one table", "four"])
def test_it_solves_a_game_of_ones_own(source):
    action, _, value, _ = mrl.TreeSearch("random", source, 60).step(*piles(1, 2, 3, 4, 5, 6))
    assert value.tolist() == [1, 1, 1, -1, 1, 1]
    assert action[[0, 1, 2, 4, 5]].tolist() == [1, 2, 3, 1, 2]


def test_a_seat_may_move_twice_and_a_team_may_play_alone():
    action, _, value, _ = mrl.TreeSearch("random", Nim(1, again=True), 30).step(*piles(4))
    assert (action.item(), value.item()) == (2, 1)
    action, _, value, _ = mrl.TreeSearch("random", Solitaire, 100).step(*piles(6))
    assert (action.item(), value.item()) == (3, -2)


def test_a_proved_move_takes_no_more_simulations_and_is_a_floor_for_the_value():
    tree = Tree(
        *(np.ones((1, 2), kind) for kind in (float, bool)), np.zeros(1), np.zeros((1, 2)), 3, 1
    )
    assert tree.descend(1)[2].tolist() == [0]
    tree.back_up()  # With no position added, the game has ended there, in a draw.
    for node in (2, 3):
        rows, *_ = tree.descend(node)
        tree.carry[rows, node] = -1
        tree.add(rows, node, np.ones((1, 2)), np.ones((1, 2), bool), np.full(1, 0.9 * (-1) ** node))
        tree.back_up()
    assert tree.visits[0, 0].tolist() == [1, 2]
    assert tree.value(rows, np.zeros(1, int))[0].tolist() == [0]


def test_a_narrower_mask_holds_and_no_other_position_is_accepted(network):
    search, board = mrl.TreeSearch(network, "tic-tac-toe", 8), torch.zeros(50, 3, 3, 2)
    assert {*search.act(board, [1, 0, 0, 0, 0, 0, 0, 0, 1], greedy=False).tolist()} == {0, 8}
    with pytest.raises(mrl.MaskError):
        search.act(board, None)
    board[:, 0, 0, 1] = 1
    with pytest.raises(mrl.MrlError, match="no position of TicTacToe"):
        search.act(board, [1] + [0] * 8)


def test_a_row_is_searched_alike_in_any_batch(network, monkeypatch):
    search, (obs, mask, _) = mrl.TreeSearch(network, "tic-tac-toe", 12), all_positions()
    together = search.step(obs[::700], mask[::700]).probabilities
    monkeypatch.setattr(player, "_MOST_EDGES", 1)
    assert torch.allclose(search.step(obs[::700], mask[::700]).probabilities, together, atol=1e-3)


@pytest.mark.parametrize("moves", [1, 2, 5, 16])
@pytest.mark.parametrize("simulations", [1, 7, 200])
def test_sequential_halving_always_has_a_move_to_visit(moves, simulations):
    visits = [0] * moves
    for due in halving(moves, simulations):
        visits[visits.index(due)] += 1
    assert sum(visits) == simulations
    assert min(visits[:simulations]) >= 1
    assert max(visits) - visits[:2][-1] <= 1


def test_one_simulation_samples_the_prior():
    """The Gumbel-max trick: with no comparison to make, the search is its policy."""
    policy, board = untrained(), torch.zeros(4000, 3, 3, 2)
    policy.network.heads["policy"][-1].bias.data[:3] = torch.tensor([2.0, 1, 0])
    torch.manual_seed(0)
    mask = [1] * 3 + [0] * 6
    drawn = mrl.TreeSearch(policy, "tic-tac-toe", 1).act(board, mask, greedy=False)
    prior = policy.step(board[:1], mask).probabilities[0]
    assert torch.allclose(drawn.bincount(minlength=9) / 4000, prior, atol=0.03)


def test_it_plays_matches_and_leaves_the_given_environment_alone(network):
    env = TicTacToe(16)
    before = env.reset(seed=0)
    search = mrl.TreeSearch(network, env, 32)
    assert env.current is before
    assert mrl.evaluate(search, env, 256).mean > 0.7
    assert mrl.evaluate("random", "tic-tac-toe", 16, opponent="search:12").mean < -0.3


class Peeking(KuhnPoker):
    def arrange(self, obs):
        seen = obs["observation"].long()
        seat, spoken = seen[:, :2].argmax(1), seen[:, 5:].view(-1, 3, 2)
        self.cards = self.cards.scatter(1, seat[:, None], seen[:, 2:5].argmax(1, keepdim=True))
        self.history, self.turn = spoken.argmax(2).where(spoken.any(2), -1), spoken.sum((1, 2))


class Dicey(Nim):
    def move(self, action):
        torch.rand(1, generator=self.generator)
        return super().move(action)


class Forgetful(Nim):
    def arrange(self, obs):
        pass


class Generous(Nim):
    def move(self, action):
        reward, *ends = super().move(action)
        return reward.abs(), *ends


class Modest(Nim):
    most_to_win = 0.5


class Together(Nim):
    def acting(self):
        return torch.ones(self.num_envs, 2, dtype=torch.bool)


@pytest.mark.parametrize(
    ("game", "words"),
    [
        ("kuhn-poker", "perfect information"),
        ("leduc-poker", "hidden information"),
        ("CartPole", "defines `arrange`"),
        ("Pendulum", "one discrete choice"),
        (Peeking, "hidden information"),
        (Dicey, "without chance"),
        (Forgetful, "part of the position"),
        (Generous, "opposite for opponents"),
        (Modest, "most_to_win"),
        (Together, "take turns"),
    ],
)
def test_a_game_that_no_tree_can_hold_is_refused(game, words):
    with pytest.raises(mrl.MrlError, match=words):
        mrl.TreeSearch("random", game)


def test_bad_arguments_are_refused():
    for simulations in (0, 1.5, "many"):
        with pytest.raises(mrl.ConfigError, match="simulations"):
            mrl.TreeSearch("random", "tic-tac-toe", simulations)
    with pytest.raises(mrl.MrlError, match="was made for"):
        mrl.TreeSearch("connect-four", "tic-tac-toe")
    with pytest.raises(mrl.ConfigError, match="memory"):
        mrl.TreeSearch(untrained(network="lstm"), "tic-tac-toe")
    with pytest.raises(mrl.ConfigError, match=r"network: .*memory"):
        mrl.train("tic-tac-toe", "imitation", teacher="search:2", network="lstm", **QUICK)


@pytest.mark.parametrize("game", ["tic-tac-toe", "connect-four"])
def test_an_opening_is_a_game_under_way_and_disturbs_no_other_table(game):
    opened, plain = mrl.make(game, 64, opening=6), mrl.make(game, 64)
    step, choose = opened.reset(seed=0), mrl.RandomPolicy(opened)
    assert {*step.obs["observation"][:, 0].sum((1, 2, 3)).tolist()} == {*range(7)}
    for _ in range(20):
        obs, mask = step.obs["observation"][step.acting], step.mask[step.acting]
        plain.reset()
        plain.arrange({"observation": obs})
        action = choose.act(obs, mask)
        reward, *_ = plain.move(action[:, None].expand(-1, 2))
        step, seen = opened.step(action), plain.observe().obs["observation"]
        assert torch.equal(step.reward, reward)
        assert torch.equal(step.obs["observation"][~step.done].bool(), seen[~step.done].bool())
        marks = step.obs["observation"][:, 0].sum((1, 2))
        assert torch.equal(marks[:, 0] - marks[:, 1], step.acting[:, 1].long())


@pytest.mark.parametrize("options", [{}, {"replay": {"capacity": 500}}], ids=["plain", "replay"])
def test_the_student_learns_the_probabilities_and_the_values(options):
    """From 2, taking both wins at once. From 4 all moves lose, so none is preferred to the rest."""
    imitation = mrl.Imitation(rollout_steps=4, search_value=1, learning_rate=0.01, **options)
    imitation = imitation.clone(minibatch_size=32)
    teacher = mrl.TreeSearch("random", Nim, 12)
    run = mrl.train(Nim, imitation, teacher=teacher, steps=1500, num_envs=64, progress=False)
    action, chances, value, _ = run.policy.step(*piles(1, 2, 3, 4))
    assert action[:3].tolist() == [1, 2, 3]
    assert chances[1, 1] > 0.6
    assert value[3] < 0 < value[:3].min()


@pytest.mark.parametrize("opponent", [None, "random"])
def test_each_row_is_taught_its_own_search(opponent, monkeypatch):
    batches, estimate = [], mrl.algorithms.imitation.Imitator._estimate

    def spy(self, decisions):
        batch, value = estimate(self, decisions)
        batches.append((batch, batch.target * self.network.value_scale))
        return batch, value

    monkeypatch.setattr(mrl.algorithms.imitation.Imitator, "_estimate", spy)
    imitation = mrl.Imitation(rollout_steps=8, search_value=1, student_share=0.5)
    mrl.train(Nim, imitation, teacher="search:40", opponent=opponent, steps=1, **QUICK)
    ((batch, target),) = batches
    pile = batch.obs["observation"][:, 0].long()
    assert len(small := (pile <= 3).nonzero()[:, 0]) > 3
    assert target[small].allclose(torch.ones(()))
    assert batch.obs["pi"][small].argmax(1).tolist() == (pile[small] - 1).tolist()
    assert ((batch.obs["pi"] > 0).sum(1) > 1).any()


def test_the_search_follows_the_student_which_starts_from_its_network(network):
    teacher, weights = mrl.TreeSearch(network, "tic-tac-toe", 2), network.network.state_dict()
    still = mrl.Imitation(rollout_steps=2, learning_rate=0, normalise_rewards=False)
    run = mrl.train("tic-tac-toe", still, teacher=teacher, steps=1, seed=5, **QUICK)
    assert run._trainer.algorithms["agents"].behaviour.teacher.policy is run.policy
    assert teacher.policy is network
    for name, value in run.policy.network.named_parameters():
        assert torch.equal(value, weights[name])


def test_a_resumed_run_equals_an_unbroken_one_and_needs_no_teacher(tmp_path):
    def train(**more):
        teacher = mrl.TreeSearch("random", "tic-tac-toe", 4)
        imitation = mrl.Imitation(rollout_steps=3, epochs=2, replay={"capacity": 100})
        given = {"teacher": teacher, "steps": 120, "env_options": {"opening": 3}}
        return mrl.train("tic-tac-toe", imitation, **given, **QUICK, **more)

    whole, half = train(), train(out=tmp_path, callbacks=mrl.Run.stop)
    assert json.loads((tmp_path / "run.json").read_bytes())["settings"]["teacher"] == "search:4"
    with pytest.raises(mrl.ConfigError, match="cannot change"):
        mrl.resume(tmp_path, teacher=mrl.TreeSearch("random", "tic-tac-toe", 5))
    resumed = mrl.resume(tmp_path, progress=False)
    assert half.steps < resumed.steps
    for ours, theirs in zip(
        *(r.policy.network.parameters() for r in (whole, resumed)), strict=True
    ):
        assert torch.equal(ours, theirs)


def test_a_search_of_another_game_than_the_runs_must_be_passed_again(tmp_path):
    teacher, imitation = mrl.TreeSearch("random", Nim(8, True), 2), mrl.Imitation(rollout_steps=2)
    mrl.train(Nim, imitation, teacher=teacher, steps=1, out=tmp_path, **QUICK)
    with pytest.raises(mrl.MrlError, match="teacher was given in code"):
        mrl.resume(tmp_path, 50, env=Nim)
    assert mrl.resume(tmp_path, 50, env=Nim, teacher=teacher, progress=False).steps >= 50
