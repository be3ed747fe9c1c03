"""A small store of costly intermediate results."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

Value = TypeVar("Value")


class Memo:
    """Keeps the ``size`` values used last."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._values: OrderedDict[Hashable, Any] = OrderedDict()

    def get(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        value = self._values.pop(key, None)
        if value is None:
            value = compute()
        self._values[key] = value
        while len(self._values) > self._size:
            self._values.popitem(last=False)
        return value
