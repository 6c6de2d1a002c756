"""Train a Connect Four model by expert iteration: python tools/train_connect_four.py SETTINGS OUT

It is `mrl train SETTINGS --out OUT` with two savings. Half of each minibatch is seen in a mirror,
since the rules know no left and right. And the convolutions run in bfloat16, which is twice as
fast on a processor that has it.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor

import mrl
from mrl.algorithms import variants
from mrl.algorithms.minibatches import Batch
from mrl.config import read_yaml
from mrl.nets.tower import Tower

_source_for, _forward = variants.source_for, Tower.forward


def mirrored(batch: Batch) -> Batch:
    """The same rows, which were drawn at random, with left and right swapped in the first half."""
    half = len(batch.mask) // 2

    def swap(rows: Tensor, axis: int) -> Tensor:
        return torch.cat([rows[:half].flip(axis), rows[half:]])

    obs = {"observation": swap(batch.obs["observation"], 2), "pi": swap(batch.obs["pi"], 1)}
    action = torch.cat([batch.mask.shape[1] - 1 - batch.action[:half], batch.action[half:]])
    return batch._replace(obs=obs, mask=swap(batch.mask, 1), action=action)


def mirroring_source(*arguments: Any, **options: Any) -> Any:
    source, buffer = _source_for(*arguments, **options)

    def minibatches(*given: Any) -> Iterator[Batch]:
        return map(mirrored, source(*given))

    return minibatches, buffer


def in_bfloat16(tower: Tower, *arguments: Any, **options: Any) -> Any:
    with torch.autocast("cpu", torch.bfloat16):
        features, memory = _forward(tower, *arguments, **options)
    return features.float(), memory


def train(settings: Path, out: Path, bfloat16: bool) -> mrl.Run:
    with (
        patch.object(variants, "source_for", mirroring_source),
        patch.object(Tower, "forward", in_bfloat16 if bfloat16 else _forward),
    ):
        return mrl.train(**read_yaml(settings.read_text(encoding="utf-8")), out=out)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("settings", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--float32", action="store_true", help="for a processor without bfloat16")
    arguments = parser.parse_args()
    train(arguments.settings, arguments.out, not arguments.float32)


if __name__ == "__main__":
    main()
