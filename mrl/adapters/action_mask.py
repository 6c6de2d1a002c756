"""The wrapper that keeps an environment's action spec masked."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from torch import Tensor

from mrl.adapters.adapted import Adapted, known_teams, mask_sources
from mrl.adapters.tables import Tables
from mrl.errors import MrlError
from mrl.play import Env, Step, View
from mrl.specs import Bounded, Composite, Spec
from mrl.specs.discrete import Discrete

__all__ = ["ActionMask"]


class ActionMask(Adapted):
    """Keeps the mask of `action_spec` current, so that `env.action_spec.rand()` is legal.

    It wraps an mrl environment, or one game of another library. It may also be applied inside the
    function given to `mrl.make`: the batch is then wrapped too. A seat that is not acting may
    choose anything, since its action is ignored.
    """

    def __init__(self, env: Any = None) -> None:
        if not isinstance(env, Env):
            if not any(hasattr(env, name) for name in ("reset", "new_initial_state")):
                raise MrlError(
                    f"ActionMask works only around an environment, not {env!r}. Write "
                    "ActionMask(mrl.make(name)), or mask a lone spec with its update_mask."
                )
            game = env
            env = Tables(lambda: game, 1)
        for group in env.groups.values():
            if not isinstance(spec := group.action_spec, Discrete):
                kind = "continuous" if isinstance(spec, Bounded) else "nested"
                raise MrlError(
                    f"ActionMask cannot mask the {kind} spec {spec}. It takes "
                    "Categorical, OneHot, MultiCategorical and MultiOneHot; leave it out here."
                )
        super().__init__(env.num_envs, env.groups, known_teams(env), env.device)
        if isinstance(env, Adapted):
            self.time_limit, self.large_state = env.time_limit, env.large_state
            self.unread = env.unread
        self.env: Env = env
        self.generator, self.referee, self.made_from = env.generator, env.referee, env.made_from
        self.turn_based, self.restorable = env.turn_based, env.restorable
        self.dependent, self.games_differ = env.dependent, env.games_differ
        self._spec = super().action_spec
        with suppress(MrlError):  # It may not have been reset yet.
            self._follow(env.current)

    @property
    def action_spec(self) -> Spec:
        """Always the same object. Where heads depend on each other it cannot say so."""
        return self._spec

    @property
    def info_keys(self) -> tuple[str, ...]:
        """Those of the wrapped environment, whose `step` reads them."""
        return self.env.info_keys

    @info_keys.setter
    def info_keys(self, keys: tuple[str, ...]) -> None:
        self.env.info_keys = keys

    def reset(self, seed: int | None = None) -> Step:
        return self._follow(self.env.reset(seed))

    def step(self, action: Any, *, restart: bool = True) -> Step:
        return self._follow(self.env.step(action, restart=restart))

    def begin(self, tables: Tensor) -> None:
        self.env.begin(tables)

    def move(self, action: Any) -> tuple[Tensor, Tensor, Tensor]:
        return self.env.move(action)

    def observe(self) -> View | Mapping[str, View]:
        return self.env.observe()

    def acting(self) -> Tensor:
        return self.env.acting()

    def mask_for(self, head: int, earlier_choices: Tensor) -> Tensor:
        return self.env.mask_for(head, earlier_choices)

    def info(self) -> Mapping[str, Tensor]:
        return self.env.info()

    def call(self, name: str, /, *args: Any, **kwargs: Any) -> list[Any]:
        results = self.env.call(name, *args, **kwargs)
        if self._current is not None:
            self._follow(self.env.current)
        return results

    def mask_sources(self) -> list[str]:
        return mask_sources(self.env)

    def players(self) -> Mapping[str, Any]:
        return self.env.players()

    def draw(self, table: int = 0) -> str:
        return self.env.draw(table)

    def close(self) -> None:
        self.env.close()

    def __repr__(self) -> str:
        return f"ActionMask({self.env!r})"

    def state_dict(self) -> dict[str, Tensor]:
        return self.env.state_dict()

    def load_state_dict(self, state: Mapping[str, Tensor]) -> Step:
        return self._follow(self.env.load_state_dict(state))

    def _follow(self, step: Step) -> Step:
        self._current = step
        for name, group in self.groups.items():
            spec: Any = self._spec[name] if isinstance(self._spec, Composite) else self._spec
            spec.update_mask(step.views[name].mask | ~group.columns(step.acting)[..., None])
        return step
