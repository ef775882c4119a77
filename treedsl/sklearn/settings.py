"""A name for each setting in a learner, and the learner with some of them changed."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

import attrs

import treedsl
from treedsl.errors import TreeDSLError, suggestion
from treedsl.expressions import Expression
from treedsl.strategies.costs import ClassWeights
from treedsl.strategies.learner import Learner, Wrapper
from treedsl.strategies.strategy import Combination

PREFIX = "learner__"
Path: TypeAlias = tuple[str | int, ...]  # Fields, and places in tuples, from the learner down.


class Setting(NamedTuple):
    short: str
    full: str
    path: Path | None  # None for a limit that the learner lacks.
    value: Any
    is_part: bool = False  # Whether it holds strategies, which have settings of their own.


def _is_positional(field: Any) -> bool:
    return field.default is attrs.NOTHING and not field.kw_only


# Stops, constraints and pruners that one value sets, each with the learner's field for it.
_LIMITS = {
    name: (field.name, strategy)
    for field in attrs.fields(Learner)
    if field.metadata["stage"] in ("require", "stop", "prune")
    for name, strategy in vars(treedsl).items()
    if isinstance(strategy, type)
    and issubclass(strategy, field.metadata["role"])
    and sum(map(_is_positional, attrs.fields(strategy))) == 1
}


def _is_part(value: Any) -> bool:
    first = value[0] if isinstance(value, tuple) and value else value
    return isinstance(first, Learner | Expression)


def _walk(part: Any, path: Path) -> Iterator[Setting]:
    if isinstance(part, tuple):
        for place, member in enumerate(part):
            yield from _walk(member, (*path, place))
        return
    for field in attrs.fields(type(part)):
        value, here = getattr(part, field.name), (*path, field.name)
        if isinstance(part, Learner):
            stage, keyword = field.metadata["stage"], field.metadata["keyword"]
            if stage != "sample":  # Its arguments are all fields of the value.
                shown = value.weights if isinstance(value, ClassWeights) else value
                full = f"{stage}__{keyword}" if keyword else stage
                yield Setting(keyword or stage, full, here, shown, True)
        elif not isinstance(part, Combination):
            owner, is_part = part.public_name(), _is_part(value)
            short = owner if _is_positional(field) and not is_part else field.alias
            yield Setting(short, f"{owner}__{field.alias}", here, value, is_part)
        if _is_part(value):
            yield from _walk(value, here)


def settings_of(learner: Learner | Wrapper) -> dict[str, Setting]:
    """Each goes by its short name; by its full one if that is shared; or else by number."""
    found = list(_walk(learner, ()))
    owners = Counter(short for short, _ in {(each.short, each.full) for each in found})
    names = [each.short if owners[each.short] == 1 else each.full for each in found]
    repeats, seen = Counter(names), Counter[str]()
    named = {}
    for name, setting in zip(names, found, strict=True):
        seen[name] += 1
        named[name if repeats[name] == 1 else f"{name}_{seen[name]}"] = setting
    lacking = (name for name in _LIMITS if name not in owners)
    return named | {name: Setting(name, name, None, None) for name in lacking}


def with_settings(learner: Learner | Wrapper, changes: Mapping[str, Any]) -> Learner | Wrapper:
    """Whole parts are replaced first, outermost first, so that other names can refer into them."""
    pending = dict(changes)
    while True:
        named = settings_of(learner)
        found = {name: _find(name, named) for name in pending}
        parts = {name: s.path for name, s in found.items() if s and s.is_part and s.path}
        if not parts:
            break
        name = min(parts, key=lambda name: len(parts[name]))
        learner = _rebuilt(learner, {parts[name]: pending.pop(name)})
    values, stages = {}, []
    for name, value in pending.items():
        if (setting := found[name]) is None:
            raise _unknown(name, named, learner)
        if setting.path is None:
            field, strategy = _LIMITS[name]
            stages += [] if value is None else [Learner(**{field: strategy(value)})]
        else:
            drops = value is None and setting.short in _LIMITS
            values[setting.path[:-1] if drops else setting.path] = value
    changed: Learner | Wrapper = _rebuilt(learner, values)  # Some are only valid together.
    for stage in stages:
        changed >>= stage
    return changed


def _find(name: str, named: Mapping[str, Setting]) -> Setting | None:
    in_full = [setting for setting in named.values() if setting.full == name]
    return named.get(name) or (in_full[0] if len(in_full) == 1 else None)


def _unknown(name: str, named: Mapping[str, Setting], learner: Any) -> TreeDSLError:
    meant = [PREFIX + key for key, setting in named.items() if name in setting[:2]]
    if meant:
        return TreeDSLError(
            f"{PREFIX}{name} could mean several settings of {learner!r}. "
            f"Choose among {', '.join(meant)}."
        )
    return TreeDSLError(
        f"Invalid parameter {PREFIX + name!r} for the learner {learner!r}.{suggestion(name, named)}"
        f" The names that can follow {PREFIX} are: {', '.join(sorted(named))}."
    )


def _rebuilt(part: Any, values: Mapping[Path, Any]) -> Any:
    """`part` with a value at each path. None takes a strategy out of a combination."""
    if () in values:
        return values[()]
    changed: dict[Any, Any] = {}
    for step in dict.fromkeys(path[0] for path in values):
        below = {path[1:]: value for path, value in values.items() if path[0] == step}
        changed[step] = _rebuilt(part[step] if type(step) is int else getattr(part, step), below)  # type: ignore[arg-type]
    if isinstance(part, tuple):
        return tuple(changed.get(place, member) for place, member in enumerate(part))
    if isinstance(part, Combination):
        changed["parts"] = kept = tuple(each for each in changed["parts"] if each is not None)
        if len(kept) < 2:
            return kept[0] if kept else None
    if isinstance(part, Learner) and changed.get("costs") is not None:
        changed["costs"] = ClassWeights(changed["costs"])
    aliases = {field.name: field.alias for field in attrs.fields(type(part))}
    return attrs.evolve(part, **{aliases[name]: value for name, value in changed.items()})
