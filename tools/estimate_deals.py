"""Write fresh deals with estimated trick tables: python tools/estimate_deals.py COUNT FILE.npz

A long run partly overfits the 17,000 solved training deals, and the solver makes only three tables
a second. Two in three of these entries are exact, so train on them, but never score a match.
"""

import sys
from pathlib import Path

import torch

from mrl import bridge
from mrl.bridge.deals import fresh_deals
from mrl.bridge.solving import write_archive

AT_ONCE = 10_000


def write(count: int, out: Path) -> None:
    if out.exists():
        raise FileExistsError(f"{out} exists. Choose another name.")
    generator = torch.Generator().manual_seed(0)
    owner, tricks = [], []
    for done in range(0, count, AT_ONCE):
        deals = fresh_deals(min(AT_ONCE, count - done), generator)
        owner.append(deals.owner)
        tricks.append(bridge.estimate_tricks(deals).argmax(-1).to(torch.int8))
    out.parent.mkdir(parents=True, exist_ok=True)
    write_archive(out, torch.cat(owner).numpy(), torch.cat(tricks).numpy())


if __name__ == "__main__":
    if len(sys.argv) != 3 or not sys.argv[1].isdigit() or not int(sys.argv[1]):
        sys.exit(__doc__)
    write(int(sys.argv[1]), Path(sys.argv[2]))
