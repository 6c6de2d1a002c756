"""Builds tables from a class, a function or a game, behind the adapter that suits them."""

import copy
import functools
import inspect
import pickle
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

from mrl.adapters import from_vmas
from mrl.adapters.action_mask import ActionMask
from mrl.adapters.adapted import Hints
from mrl.adapters.copying import copier
from mrl.adapters.finding import importable_name, is_named, look_up, parameters_of
from mrl.adapters.from_vector import VectorTables
from mrl.adapters.from_vmas import VmasTables
from mrl.adapters.tables import Tables
from mrl.adapters.teams import as_teams
from mrl.adapters.vectors import bare_games, is_vector
from mrl.errors import ConfigError, MrlError, unknown, whole_number
from mrl.play import Env
from mrl.specs import Device, as_device

_MOST_BATCHED, _MOST_SINGLE, _MOST_WORKERS = 2**20, 2**14, 512
_NO_WORKERS = "must be 0 for VMAS or a vector environment, which steps all its tables itself."


def build(
    source: Any, num_envs: int, workers: int, device: Device, options: Mapping[str, Any]
) -> Env:
    """See `mrl.make`. Options that are Hints go to the adapter, unless the game takes them."""
    if is_batch(source):
        _check_batch(source, num_envs, workers)
    if isinstance(source, list | tuple):
        tables = _listed(source, workers, device, options)
        tables.games_differ = _is_mixed(source)
        return tables
    builds = callable(source) and not isinstance(source, Env)
    parameters = parameters_of(source) if builds else {}
    hints, options = _hints_in(options, parameters)
    own = _is_own(source)
    count = parameters.get("num_envs")
    simulates = not own and count is not None and count.default is count.empty
    workers = whole_number("workers", workers, 0, _MOST_WORKERS)
    batched = (own and not workers) or simulates
    num_envs = whole_number("num_envs", num_envs, 1, _MOST_BATCHED if batched else _MOST_SINGLE)

    if not builds:
        if options:
            raise ConfigError(
                "cannot change an environment that is already built.", ["env_options"]
            )
        if is_vector(source):
            return VectorTables(source, hints, device, private=False)
        if from_vmas.is_vmas(source) and not workers:
            return VmasTables(source, hints, device)
        return _tables(
            copier(source, num_envs, workers, hints.mask), num_envs, workers, device, hints
        )
    _check_options(parameters, options)
    factory = functools.partial(source, **options)
    if simulates:
        if workers:
            raise ConfigError(_NO_WORKERS, ["workers"])
        kind = VectorTables if is_vector(batch := factory(num_envs=num_envs)) else VmasTables
        return kind(batch, hints, device, private=True)
    if not batched:
        return _tables(functools.partial(factory, *[1] * own), num_envs, workers, device, hints)
    hints.refuse("an mrl", "mask", "state")
    placed = {} if as_device(device).type == "cpu" else {"device": device}
    _check_options(parameters, placed)  # A class that only runs on the CPU need take no device.
    env: Env = factory(num_envs, **placed)
    if hints.teams is not None:
        env.teams = as_teams(hints.teams, range(env.num_seats))
    return env


def is_batch(source: Any) -> bool:
    """Whether it says itself how many tables there are: a list, or a vector environment."""
    return isinstance(source, list | tuple) or is_vector(source)


def spare(source: Any) -> Any:
    """What to play in beside a vector environment, if it can be copied; or else `source` itself.

    A wrapper's copy would not follow its running statistics, so only a bare vector has a spare.
    """
    if not is_vector(source) or source.unwrapped is not source:
        return source
    if games := bare_games(source):
        return [copier(game, 2, 0, None) for game in games]
    if hasattr(source, "env_fns"):
        return list(source.env_fns)
    with suppress(TypeError, pickle.PicklingError):
        return source if hasattr(source, "processes") else copy.deepcopy(source)
    return source


def inherited_options(
    env: Any, runs: Sequence[tuple[str | None, Mapping[str, Any]]], given: Mapping[str, Any]
) -> dict[str, Any]:
    """The options `given`, over those of the `runs` (game's name, options) that played `env`."""
    name = env if isinstance(env, str) else importable_name(env)
    kept = []
    for trained_on, options in () if isinstance(env, Env) else runs:
        if name and is_named(trained_on, name):
            kept.append({key: options[key] for key in options.keys() - given.keys()})
        elif not (name or trained_on):  # Both were given in code, and may be different functions.
            first = env[0] if isinstance(env, list | tuple) and env else env
            taken = {*Hints._fields, *(parameters_of(first) if callable(first) else ())}
            kept.append({key: options[key] for key in options.keys() & taken - given.keys()})
    if any(options != kept[0] for options in kept):
        raise MrlError(
            f"the runs were trained with different options: {kept}. Say which hold here, in "
            "env_options=."
        )
    return {**(kept[0] if kept else {}), **given}


def resumed_options(env: Any, trained_on: str | None, options: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a run's options that hold for `env`, which is handed over again unless it is None.

    A game's own belong to the name or function that they were given with. The Hints always hold.
    """
    if isinstance(env, Env):
        return {}
    by_name = env is None or isinstance(env, str)
    builds = callable(env) or isinstance(env, list | tuple)
    same = by_name or (builds and trained_on in (None, importable_name(env)))
    return {key: value for key, value in options.items() if same or key in Hints._fields}


def in_whole_rounds(episodes: int, env: Any) -> int:
    """So many episodes or a few more, so that every entry of a list of games is played as often."""
    return episodes + -episodes % len(env) if _is_mixed(env) else episodes


def _is_mixed(source: Any) -> bool:
    return isinstance(source, list | tuple) and any(entry != source[0] for entry in source)


def tables_to_evaluate(env: Any, episodes: int, batched: Collection[str]) -> int | None:
    """As many as pay for so many episodes. A game that is already built is played itself."""
    if isinstance(env, str) and (env in batched or env.startswith(from_vmas.PREFIX)):
        return min(episodes, 1024)
    if isinstance(env, Env):
        return None
    return min(episodes, 16) if isinstance(env, str) or callable(env) else 1


def _tables(
    factory: Callable[[], Any], num_envs: int, workers: int, device: Device, hints: Hints
) -> Env:
    built = [] if workers else [factory()]  # Only the game itself can say which library it is from.
    if built and from_vmas.is_vmas(built[0]):
        return VmasTables(built[0], hints, device)
    if built and is_vector(built[0]):
        return VectorTables(built[0], hints, device, private=True)
    tables = Tables(lambda: built.pop() if built else factory(), num_envs, workers, device, hints)
    return ActionMask(tables) if tables.tracks_mask else tables


def _check_batch(source: Any, num_envs: int, workers: int) -> None:
    count = source.num_envs if is_vector(source) else len(source)
    if not count:
        raise MrlError("the list of environments is empty. Give a function for each table.")
    if whole_number("num_envs", num_envs) not in (1, count):
        raise ConfigError(
            f"must be {count}, which is how many this has. Leave it out.", ["num_envs"]
        )
    if workers and is_vector(source):
        raise ConfigError(_NO_WORKERS, ["workers"])


def _listed(
    sources: Sequence[Any], workers: int, device: Device, options: Mapping[str, Any]
) -> Env:
    """A table for each function or Gymnasium id. All of them get the `options`."""
    functions = [look_up(s, device, ())[1] if isinstance(s, str) else s for s in sources]
    for table, function in enumerate(functions):
        if not callable(function) or isinstance(function, Env):
            raise MrlError(
                f"entry {table} of the list is a {type(function).__name__}. Give a function that "
                "builds each table's game, or its Gymnasium id."
            )
    parameters = [parameters_of(function) for function in functions]
    hints, options = _hints_in(options, {k: v for own in parameters for k, v in own.items()})
    for own in parameters:
        _check_options(own, options)
    makers = [functools.partial(f, *[1] * _is_own(f), **options) for f in functions]
    workers = whole_number("workers", workers, 0, _MOST_WORKERS)
    tables = Tables(makers, len(makers), workers, device, hints)
    return ActionMask(tables) if tables.tracks_mask else tables


def _hints_in(
    options: Mapping[str, Any], parameters: Mapping[str, Any]
) -> tuple[Hints, dict[str, Any]]:
    hinted = options.keys() & set(Hints._fields) - parameters.keys()
    hints = Hints(**{name: options[name] for name in hinted})
    return hints, {name: value for name, value in options.items() if name not in hinted}


def _is_own(source: Any) -> bool:
    return inspect.isclass(source) and issubclass(source, Env)


def _check_options(parameters: Mapping[str, inspect.Parameter], options: Mapping[str, Any]) -> None:
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        for option in sorted(options.keys() - parameters.keys()):
            raise unknown(
                "option", option, [p for p in parameters if p not in ("num_envs", "device")]
            )
