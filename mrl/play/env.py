"""The environment contract: a batch of tables with seats.

Axes: B tables, S seats, G the seats of one group, H heads, A the flat mask.
"""

import html
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Self

import torch
from torch import Tensor

from mrl.errors import MrlError, unknown, whole_number
from mrl.play.guards import Referee
from mrl.play.step import Step, View
from mrl.specs import Composite, Device, Group, Spec, as_device, only
from mrl.states import State, nest, part


class Env(ABC):
    """Many tables of one game, stepped together.

    Players call `reset` and `step`, which check everything that passes through. A game defines
    `begin`, `move` and `observe`, and draws random numbers from `self.generator` only.

    Args:
        num_envs: the number of tables.
        groups: one Group, or several by name.
        teams: each seat's team, if the game is competitive. By default all seats are one team.
    """

    turn_based = False
    """Whether exactly one seat acts at each table."""
    restorable = False
    """Whether the tensor attributes and the generator are the game's whole state."""
    gives_tensors_away = False
    """Whether all that the game returns is new and then forgotten, so that none needs copying."""
    most_to_win = float("inf")
    """For tree search: no seat can gain or lose more than this, from any position on."""
    info_keys: tuple[str, ...] = ()  # What is read from `info` as each episode ends.
    plain_options: Mapping[str, Any] = {}  # Options in a form that a saved run can hold.
    made_from: tuple[str, dict[str, Any]] | None = None  # The name and options that `make` got.
    games_differ = False  # Whether the tables were made from a list of different games.

    def __init__(
        self,
        num_envs: int,
        groups: Group | Mapping[str, Group],
        *,
        teams: Sequence[int] | None = None,
        device: Device = "cpu",
    ) -> None:
        self.num_envs = whole_number("num_envs", num_envs)
        self.device = as_device(device)
        named: Any = groups if isinstance(groups, Mapping) else {"agents": groups}
        if not all(isinstance(group, Group) for group in named.values()):
            raise MrlError(f"groups must be Group(observation_spec, action_spec), not {groups!r}.")
        if not all(isinstance(name, str) and name and "/" not in name for name in named):
            raise MrlError(f"a group's name must be text without a slash, unlike in {list(named)}.")
        self.groups: dict[str, Group] = {name: g.to(self.device) for name, g in named.items()}
        seats = sorted(seat for group in self.groups.values() for seat in group.seats)
        self.num_seats = len(seats)
        self.teams = (0,) * self.num_seats if teams is None else tuple(teams)
        if not seats or seats != list(range(len(self.teams))):
            raise MrlError(
                f"each seat from 0 up needs one group and one team, but the groups hold the seats "
                f"{seats} and the teams are {self.teams}."
            )
        self.dependent = type(self).mask_for is not Env.mask_for
        self.generator = torch.Generator(self.device)
        self.generator.seed()
        self.referee = Referee(self.groups, self.num_envs, copies=not self.gives_tensors_away)
        self._everybody_acts = type(self).acting is Env.acting
        self._current: Step | None = None
        self._halted: str | None = None  # Why play cannot go on without a reset.

    # What a game defines.

    @abstractmethod
    def begin(self, tables: Tensor) -> None:
        """Start a new episode at the tables flagged in `tables` [B]."""

    @abstractmethod
    def move(self, action: Any) -> tuple[Tensor, Tensor, Tensor]:
        """Play legal actions [B, S, ...] (by group, if there are several).

        Returns reward, terminated and truncated, each [B, S], or [B] if all seats share it.
        """

    @abstractmethod
    def observe(self) -> View | Mapping[str, View]:
        """What the seats see and may do now (by group, if there are several)."""

    def acting(self) -> Tensor:
        """Who moves next [B, S]. By default everybody does."""
        return torch.ones(self.num_envs, self.num_seats, dtype=torch.bool, device=self.device)

    def mask_for(self, head: int, earlier_choices: Tensor) -> Tensor:
        """One head's mask [B, S, its size], given the choices [B, S, head] of the heads before.

        Define this where heads depend on each other. It narrows the mask of `observe`.
        """
        return self.current.mask[..., only(self.groups).action_spec.heads.span(head)]

    def info(self) -> Mapping[str, Tensor]:
        """Numbers [B] about the move just made, for `info_keys`. It is asked before `begin`."""
        return {}

    def arrange(self, obs: dict[str, Tensor]) -> None:
        """For tree search: set each table to the position where the mover sees `obs` [B, ...]."""
        raise MrlError(f"{type(self).__name__} defines no `arrange`.")

    def players(self) -> Mapping[str, Any]:
        """Scripted players that can be asked for by name: policies, or functions of (obs, mask)."""
        return {}

    def draw(self, table: int = 0) -> str:
        """One table as HTML or SVG."""
        return html.escape(f"{type(self).__name__}, table {table}")

    def close(self) -> None:  # noqa: B027  # Most games hold nothing to release.
        """Release processes, windows and files."""

    # What players call.

    def reset(self, seed: int | None = None) -> Step:
        """Start a new episode at every table. Without a seed, the random numbers run on."""
        if seed is not None:
            self.generator.manual_seed(whole_number("seed", seed, minimum=0) % 2**64)
        self.referee.moves, self._halted = 0, "the last reset failed part of the way"
        self.begin(torch.ones(self.num_envs, dtype=torch.bool, device=self.device))
        return self._stand()

    def step(self, action: Any, *, restart: bool = True) -> Step:
        """Play an action [B, S, ...] for each acting seat; those of the others are ignored.

        Where one seat acts at a time, [B, ...] will do. An illegal action is refused before
        anything changes. Finished tables begin again, unless `restart` is false: then the step
        shows how they ended, and `reset` must come next.
        """
        if self._halted:
            raise MrlError(f"{self._halted}, so call reset() before step().")
        referee, mask_for = self.referee, self.mask_for if self.dependent else None
        actions = referee.actions(action, self._current or self.current, self.turn_based, mask_for)
        self._halted = "the last step failed part of the way"  # Its mask would be out of date.
        outcome = self.move(actions if len(actions) > 1 else actions.popitem()[1])
        referee.moves += 1
        reward, terminated, truncated = referee.outcome(outcome)
        ended = terminated | truncated
        done = ended.all(-1)
        final = referee.views(self.observe(), truncated, False) if truncated.any() else None
        finished, keys = bool(done.any()), self.info_keys
        info = referee.info(self.info(), keys, done) if finished and keys else None
        if finished and restart:
            self.begin(done)
            ended.masked_fill_(done.unsqueeze(1), False)
        acting = ~ended if self._everybody_acts else referee.acting(self.acting(), ended)
        views = referee.views(self.observe(), acting)
        self._current = Step(views, acting, reward, terminated, truncated, done, final, info)
        self._halted = "an episode has ended" if finished and not restart else None
        return self._current

    def call(self, name: str, /, *args: Any, **kwargs: Any) -> list[Any]:
        """Call a method of the game, as for a curriculum. Returns one result for each game."""
        if not callable(method := getattr(self, name, None)):
            raise unknown("method", name, sorted({*dir(type(self))} - {*dir(Env)}))
        results = [method(*args, **kwargs)]
        self.look_again()
        return results

    def look_again(self) -> None:
        """Bring the current observations and masks up to date, after a change between moves."""
        if self._current is not None:
            self._current.views.update(self.referee.views(self.observe(), self._current.acting))

    @property
    def current(self) -> Step:
        """The latest step."""
        if self._current is None:
            raise MrlError(f"{type(self).__name__} has no episode yet. Call reset() first.")
        return self._current

    @property
    def observation_spec(self) -> Spec:
        """The spec of `step.obs` (by group, if there are several)."""
        return self._batched({name: g.observation_spec for name, g in self.groups.items()})

    @property
    def action_spec(self) -> Spec:
        """The spec of what `step` takes. It has no mask; `ActionMask` adds the current one."""
        return self._batched({name: g.action_spec for name, g in self.groups.items()})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"{type(self).__name__}(num_envs={self.num_envs}, seats={self.num_seats})"

    def _repr_html_(self) -> str:
        if self._current is None:
            return html.escape(f"{self!r}: call reset() to see its tables.")
        tables = "".join(f"<div>{self.draw(table)}</div>" for table in range(min(self.num_envs, 4)))
        return f'<div style="display:flex;flex-wrap:wrap;gap:16px">{tables}</div>'

    # What a saved run keeps.

    def state_dict(self) -> dict[str, Tensor]:
        """The position. It is whole only if the game is `restorable`."""
        tensors = {name: v.clone() for name, v in vars(self).items() if isinstance(v, Tensor)}
        step = self.current
        return nest("game", tensors) | {
            "generator": self.generator.get_state(),
            "moves": torch.tensor(self.referee.moves),
            "left": (step.terminated | step.truncated) & ~step.done[:, None],
        }

    def load_state_dict(self, state: State) -> Step:
        """The inverse of `state_dict`."""
        for name, value in part(state, "game").items():
            setattr(self, name, value.to(self.device, copy=True))
        self.generator.set_state(state["generator"])
        self.referee.moves = int(state["moves"])
        return self._stand(state["left"].to(self.device))

    def _stand(self, left: Tensor | None = None) -> Step:
        """The position as it stands, with no move behind it. `left` [B, S] have finished."""
        if self.dependent and (len(self.groups) > 1 or only(self.groups).action_spec.amounts):
            raise MrlError("mask_for needs one group, with discrete actions. Remove it here.")
        nobody = torch.zeros(self.num_envs, self.num_seats, dtype=torch.bool, device=self.device)
        left = nobody.clone() if left is None else left
        acting = self.referee.acting(self.acting(), left)
        views = self.referee.views(self.observe(), acting)
        self._current = Step(views, acting, nobody.float(), left, nobody, done=nobody[:, 0])
        self._halted = None
        return self._current

    def _batched(self, specs: dict[str, Spec]) -> Spec:
        seats = {name: len(group.seats) for name, group in self.groups.items()}
        batched = {
            k: spec.expand(self.num_envs, seats[k], *spec.shape) for k, spec in specs.items()
        }
        return only(batched) if len(batched) == 1 else Composite(batched)
