"""The `mrl` command, with quicker branching: python tools/quick_branching.py train ...

It swaps in a C port of the walk through each deal's auctions. The loss, the optimiser and the run's
files stay the library's, so plain `mrl resume` carries the run on. It needs the shipped bidders'
shape of network, Linux, a C compiler, and a processor with AVX-512 VNNI.
"""

import ctypes
import functools
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor, nn

from mrl import bridge, cli
from mrl.bridge.branches import Branches
from mrl.bridge.branching import Brancher
from mrl.bridge.deals import Deals
from mrl.bridge.scoring import _tables
from mrl.errors import MrlError
from mrl.nets import Network

WIDTH = 384
FLAGS = "-O3 -ffast-math -march=native -mavx512bw -mavx512vl -mavx512vnni -fPIC"


def supported() -> bool:
    return sys.platform == "linux" and bool(torch.cpu.get_capabilities().get("avx512_vnni"))


@functools.cache
def compiled() -> ctypes.CDLL:
    source = Path(__file__).with_suffix(".c")
    with tempfile.TemporaryDirectory() as folder:
        # Linked apart, or -ffast-math would change how the whole process rounds.
        for step in (
            [*FLAGS.split(), "-c", source, "-o", "o"],
            ["-shared", "o", "-o", "so", "-lm"],
        ):
            subprocess.run(["cc", *map(str, step)], cwd=folder, check=True)
        return ctypes.CDLL(str(Path(folder, "so")))


def packed(network: Network) -> Tensor:
    """The bytes of the C file's `Network`."""
    usual = bridge.agent("separate", WIDTH, critic=None)
    if network.config != usual:
        raise MrlError(f"this tool trains only bridge.agent(width={WIDTH}). Use plain `mrl`.")
    rows, derived, first_bias, *middle, last, last_bias = (p.data for p in network.parameters())
    last, last_bias = (nn.functional.pad(x, (0, 7)) for x in (last.T, last_bias))
    parts = [torch.cat([rows, derived.T]).half(), last.half(), first_bias, last_bias]
    for weight, bias in zip(middle[::2], middle[1::2], strict=True):
        scale = weight.abs().amax(1) / 127
        whole = (weight.T / scale).round().to(torch.int8)
        parts += [whole.reshape(-1, 4, 4, 4).transpose(1, 2), bias, scale]
    return torch.cat([part.cpu().flatten().view(torch.int8) for part in parts])


def branch_out(
    self: Brancher, deals: Deals, tricks: Tensor, past: Network, its_side: Tensor
) -> Branches:
    """In place of `Brancher.branch_out`."""
    scores, imps = _tables(torch.device("cpu"))
    small = deals.owner, deals.dealer, deals.vulnerable, its_side, tricks.transpose(0, 1), imps
    given = [packed(self.policy.network), packed(past)]
    given += [*(x.to(torch.int8).contiguous() for x in small), scores.short()]
    floor = ctypes.c_float(self.config.floor)
    seed = ctypes.c_long(int(torch.randint(2**32, (), generator=self.generator)))
    room, count = 0, 8 * len(deals)
    while count > room:
        room = count
        out = [torch.empty(room, *shape, dtype=torch.int8) for shape in ([480], [38], [], [])]
        out += [torch.empty(room), torch.empty(room)]
        arrays: Any = (ctypes.c_void_p * 15)(*(x.data_ptr() for x in given + out))
        count = compiled().branch_out(arrays, len(deals), room, floor, seed)
    obs, mask, call, likeliest, weight, gain = (x[:count] for x in out)
    return Branches(obs, mask.bool(), call.long(), likeliest.long(), weight, gain)


if __name__ == "__main__":
    if not supported():
        sys.exit("This needs Linux and a processor with AVX-512 VNNI. Use plain `mrl`.")
    torch.backends.mkldnn.matmul.fp32_precision = "bf16"  # For the optimiser and the tricks.
    with patch.object(Brancher, "branch_out", branch_out):
        cli.main()
