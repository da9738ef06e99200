"""The types of value that a schema is made of, each with its form in JSON and its checks."""

import base64
import math
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from .._arrays import Flags, Floats, require_finite
from .._settings import whole_number

#: The length of each named axis, as the first value that has the axis showed it.
Sizes: TypeAlias = dict[str, int]
#: An axis's name, perhaps with a number added, as in `"params+1"`; its length; or None for any.
Axis: TypeAlias = str | int | None

#: JSON has no NaN or infinity, so those are written as the text that `float` reads.
_SPELLED = {"nan", "inf", "-inf"}


def _match(axis: Axis, length: int, name: str, sizes: Sizes) -> None:
    if isinstance(axis, str):
        key, _, more = axis.partition("+")
        axis = sizes.setdefault(key, length - int(more or 0)) + int(more or 0)
    if axis not in (None, length):
        raise ValueError(f"{name} has {length} entries along an axis that needs {axis}")


class Field:
    """Plain data that is saved as it is, and that the class which takes it checks."""

    def write(self, value: Any) -> Any:
        return value

    def read(self, saved: Any, name: str, sizes: Sizes) -> Any:
        return saved


@dataclass
class Exactly(Field):
    """A value of one of JSON's types."""

    kind: type

    def read(self, saved: Any, name: str, sizes: Sizes) -> Any:
        if type(saved) is not self.kind:
            raise TypeError(f"{name} must be a {self.kind.__name__}, not a {type(saved).__name__}")
        return saved


@dataclass
class Length(Field):
    """The length of an axis."""

    axis: str

    def read(self, saved: Any, name: str, sizes: Sizes) -> int:
        length = whole_number(saved, name, 1, 2**31)
        _match(self.axis, length, name, sizes)
        return length


class Numbers(Field):
    """An array with these axes, or one float. With `finite=False`, NaN and infinities pass."""

    def __init__(
        self, *axes: Axis, finite: bool = True, low: float = -math.inf, high: float = math.inf
    ) -> None:
        self.axes, self.finite, self.low, self.high = axes, finite, low, high

    def write(self, value: Any) -> Any:
        array = np.asarray(value, dtype=float)
        odd = ~np.isfinite(array)
        items = array.astype(object)
        items[odd] = [str(each) for each in array[odd].tolist()]
        return items.tolist()

    def read(self, saved: Any, name: str, sizes: Sizes) -> Floats | float:
        items = np.array(saved, dtype=object)
        if items.ndim != len(self.axes):
            raise ValueError(f"{name} has shape {items.shape}, but needs {len(self.axes)} axes")
        for axis, length in zip(self.axes, items.shape, strict=True):
            _match(axis, length, name, sizes)
        # NumPy alone would take null, true and "1" for numbers.
        for item in items.flat:
            if type(item) not in (float, int) and not (type(item) is str and item in _SPELLED):
                raise TypeError(f"{name} must hold numbers; got {item!r:.40}")
        array = items.astype(float)
        if self.finite:
            require_finite(np.atleast_1d(array), name)
        if ((array < self.low) | (array > self.high)).any():
            raise ValueError(f"{name} must be from {self.low:g} to {self.high:g}")
        return array if self.axes else float(array)


@dataclass
class Mask(Field):
    """Booleans, eight a byte. All are written, so the size of the file bounds their number."""

    axis: Axis = None

    def write(self, value: Flags) -> dict[str, Any]:
        return {"length": len(value), "bits": base64.b64encode(np.packbits(value).data).decode()}

    def read(self, saved: Any, name: str, sizes: Sizes) -> Flags:
        # A migration hands over the array itself.
        mask = saved if isinstance(saved, np.ndarray) else self._unpacked(saved, name)
        _match(self.axis, len(mask), name, sizes)
        return mask

    @staticmethod
    def _unpacked(saved: Any, name: str) -> Flags:
        packed = np.frombuffer(base64.b64decode(saved["bits"], validate=True), np.uint8)
        room = 8 * len(packed)
        length = whole_number(saved["length"], f"the length of {name}", max(room - 7, 1), room)
        return np.unpackbits(packed, count=length).view(bool)


@dataclass
class OrNull(Field):
    """A value that may be None."""

    field: Field

    def write(self, value: Any) -> Any:
        return None if value is None else self.field.write(value)

    def read(self, saved: Any, name: str, sizes: Sizes) -> Any:
        return None if saved is None else self.field.read(saved, name, sizes)


@dataclass
class ListOf(Field):
    """Values of one type."""

    field: Field
    axis: Axis = None

    def write(self, value: Any) -> list[Any]:
        return [self.field.write(item) for item in value]

    def read(self, saved: Any, name: str, sizes: Sizes) -> list[Any]:
        _match(self.axis, len(Exactly(list).read(saved, name, sizes)), name, sizes)
        return [self.field.read(item, f"{name}[{j}]", sizes) for j, item in enumerate(saved)]


class Record(Field):
    """Named values, all of which must be there."""

    def __init__(self, **fields: Field) -> None:
        self.fields = fields

    def write(self, value: Any) -> dict[str, Any]:
        return {key: field.write(value[key]) for key, field in self.fields.items()}

    def read(self, saved: Any, name: str, sizes: Sizes) -> dict[str, Any]:
        Exactly(dict).read(saved, name, sizes)
        return {key: field.read(saved[key], key, sizes) for key, field in self.fields.items()}
