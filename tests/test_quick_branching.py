"""The C port that trained the shipped bidder, against the library's own walk."""

import shutil

import pytest
import torch

import mrl
from mrl import bridge
from mrl.bridge.branching import Brancher
from mrl.bridge.tricks import likely_tables
from mrl.errors import MrlError
from tools import quick_branching

pytestmark = pytest.mark.skipif(
    not (quick_branching.supported() and shutil.which("cc")), reason="needs AVX-512 VNNI and cc"
)


def actor(**given):
    options = {"deals": "fresh", "reward": "none"}
    given |= {"env_options": options, "num_envs": 1, "steps": 1, "progress": False}
    return mrl.train("bridge", "branching", **given).policy


def test_it_finds_the_librarys_branches():
    policy, past = actor(start="bridge"), actor(start="bridge-imitator").network
    learner = Brancher(bridge.Branching(floor=0.0003), policy, 0)
    deals, its_side = bridge.load_deals("train")[:100], torch.arange(100) % 3 - 1
    tricks, tables = likely_tables(deals, torch.Generator()), []
    for walk in (Brancher.branch_out, quick_branching.branch_out):
        found = walk(learner, deals, tricks, past, its_side)
        keys = torch.cat([found.obs, found.mask, found.call[:, None], found.likeliest[:, None]], 1)
        chances = policy.step(found.obs, found.mask)[1].gather(1, found.call[:, None])[:, 0]
        values = torch.stack([found.weight * chances, found.gain], 1).tolist()
        tables.append(dict(zip(map(tuple, keys.tolist()), values, strict=True)))
    assert len(found.gain) > 8 * len(deals)  # So it had to make more room.

    # Rarer lines are drawn by lot, and rounding to 8 bits tips a few close calls.
    sure = {key for key, (reach, _) in tables[0].items() if reach > 0.01}
    shared = sure & tables[1].keys()
    (reach, gain), (its_reach, its_gain) = (torch.tensor([t[k] for k in shared]).T for t in tables)
    assert len(shared) > 0.95 * len(sure) > 100
    assert (gain - its_gain).abs().quantile(0.8) < 0.1 * gain.abs().mean()
    assert (reach / its_reach).log().abs().quantile(0.9) < 0.1


def test_another_shape_of_network_is_refused():
    with pytest.raises(MrlError, match="width=384"):
        quick_branching.packed(actor(network=bridge.agent(width=8, critic=None)).network)
