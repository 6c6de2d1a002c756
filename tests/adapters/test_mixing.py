"""A list of functions, one a table, whose games may differ in size."""

from functools import partial

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces

import mrl
from mrl import ConfigError, MrlError

QUICK = {"algorithm": mrl.PPO(rollout_steps=8), "steps": 32, "progress": False}


class Items(gymnasium.Env):
    """Take two of `count` items, each worth the first number of its row."""

    def __init__(self, count, masked=True, width=2, start=0, bonus=0):
        self.count, self.masked, self.start, self.bonus = count, masked, start, bonus
        rows = spaces.Box(1, count + 1, (count, width))
        self.observation_space = spaces.Dict(items=rows, taken=spaces.Box(0, 2, (1,)))
        self.action_space = spaces.Discrete(count, start=start)

    def show(self):
        obs = {"items": self.rows, "taken": np.float32([(~self.free).sum()])}
        return obs, {"action_mask": self.free} if self.masked else {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        shape = self.observation_space["items"].shape
        self.rows, self.free = (
            np.float32(self.np_random.uniform(1, 2, shape)),
            np.ones(shape[0], bool),
        )
        return self.show()

    def step(self, action):
        assert action in self.action_space
        self.free[action - self.start] = False
        obs, info = self.show()
        over = obs["taken"][0] == 2 or not self.masked
        return obs, self.rows[action - self.start, 0] + self.bonus, over, False, info


SIZES = [partial(Items, 3), partial(Items, 6), partial(Items, 4, masked=False)]


@pytest.mark.parametrize("workers", [0, 2])
def test_each_table_is_its_own_game_followed_by_masked_zeros(workers):
    alone = [mrl.make(function) for function in SIZES]
    with mrl.make(SIZES, workers=workers) as env:
        step, steps = env.reset(7), [one.reset(7 + table) for table, one in enumerate(alone)]
        for _ in range(5):
            for table, own in enumerate(steps):
                pad, spare = torch.nn.functional.pad, 6 - own.mask.shape[-1]
                assert torch.equal(
                    step.obs["items"][table], pad(own.obs["items"][0], (0, 0, 0, spare))
                )
                assert torch.equal(step.mask[table], pad(own.mask[0], (0, spare)))
                assert step.reward[table] == own.reward[0]
            action = step.mask.int().argmax(-1)
            step, steps = (
                env.step(action),
                [one.step(a[None]) for one, a in zip(alone, action, strict=True)],
            )


def test_a_pointer_trains_resumes_and_is_evaluated_on_mixed_sizes(tmp_path):
    mrl.check_env(SIZES)
    run = mrl.train(SIZES, network="pointer", env_options={"bonus": 100}, out=tmp_path, **QUICK)
    assert run.settings.num_envs == 3
    assert mrl.resume(tmp_path, 96, env=SIZES, progress=False).history[-1]["return"] > 100
    assert mrl.evaluate(tmp_path, SIZES[:2], 4).mean > 200


def test_ids_and_mrl_games_may_be_listed():
    assert mrl.make(["Taxi", lambda: gymnasium.make("Taxi-v4")]).reset(0).mask.shape == (2, 1, 6)
    games = [lambda n=n: mrl.make(Items(n)) for n in (3, 5)]
    assert mrl.make(games).reset(0).mask.sum(-1).tolist() == [[3], [5]]


def fixed_rows(count):
    game = Items(3)
    game.action_space = spaces.Discrete(count)
    return game


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize(
    ("other", "message"),
    [
        (partial(Items, 5, width=3), r"the observation 'items': table 0 has .*\(3, 2\).*\(5, 3\)"),
        (partial(Items, 3, start=1), "differ in the action"),
        (partial(fixed_rows, 5), "differ in the action"),
        ("CartPole-v1", "differ in the observation keys"),
        (Items(3), "entry 1 of the list is a Items"),
    ],
)
def test_other_differences_are_refused(other, message, workers):
    with pytest.raises(MrlError, match=message):
        mrl.make([SIZES[0], other], workers=workers)


def test_the_list_says_how_many_tables_there_are():
    with pytest.raises(ConfigError, match="must be 3"):
        mrl.train(SIZES, num_envs=6, **QUICK)
    with pytest.raises(MrlError, match="empty"):
        mrl.make([])


def test_every_game_of_a_list_weighs_the_same_in_an_evaluation():
    games = [partial(Items, 3)] * 2 + [partial(Items, 3, bonus=100)] * 2
    assert len(mrl.evaluate("random", games[:2], episodes=1).returns) == 1
    for episodes in (1, 5):  # Half of the episodes pay the bonus twice.
        assert 100 <= mrl.evaluate("random", games, episodes).mean <= 104
        mrl.train(games, callbacks=(keeper := mrl.KeepBest(episodes=episodes)), **QUICK)
        assert 102 <= keeper.score <= 104


def test_each_game_of_a_list_is_played_from_each_side():
    pettingzoo = pytest.importorskip("pettingzoo")

    class Unfair(pettingzoo.ParallelEnv):
        """Whatever they do, the first player takes the stake from the second."""

        possible_agents, metadata = ("first", "second"), {}

        def __init__(self, stake):
            self.stake = stake

        def observation_space(self, agent):
            return spaces.Discrete(2)

        action_space = observation_space

        def reset(self, seed=None, options=None):
            self.agents = list(self.possible_agents)
            return dict.fromkeys(self.agents, 0), {agent: {} for agent in self.agents}

        def step(self, actions):
            (obs, info), self.agents = self.reset(), []
            paid = {"first": self.stake, "second": -self.stake}
            return obs, paid, dict.fromkeys(obs, True), dict.fromkeys(obs, False), info

    games = [partial(Unfair, 1), partial(Unfair, 10)]
    score = mrl.evaluate("random", games, episodes=4, teams=[0, 1])
    assert sorted(score.returns) == [-10, -1, 1, 10]
    for one_game in games[0], games[0]():  # There the teams simply alternate.
        assert mrl.evaluate("random", one_game, episodes=40, teams=[0, 1]).returns == (1, -1) * 20
