"""Keeps what a brush stroke has not changed."""

from collections.abc import Callable, Hashable
from typing import Any, ParamSpec, TypeVar, cast

Value = TypeVar("Value")
Arguments = ParamSpec("Arguments")


class Cache:
    """Holds what the current round or the one before it has asked for."""

    def __init__(self) -> None:
        self._now: dict[Hashable, Any] = {}
        self._before: dict[Hashable, Any] = {}

    def __contains__(self, key: Hashable) -> bool:
        return key in self._now or key in self._before

    def get(
        self,
        key: Hashable,
        make: Callable[Arguments, Value],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Value:
        if key not in self._now:
            self._now[key] = self._before[key] if key in self._before else make(*args, **kwargs)
        return cast(Value, self._now[key])

    def next_round(self) -> None:
        self._before, self._now = self._now, {}
