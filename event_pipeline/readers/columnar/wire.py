"""Thrift's compact protocol and Protocol Buffers, by field number, for the sizes that Arrow does not show."""

from collections.abc import Iterator
from typing import Any

_TRUE, _FALSE, _BYTE, _DOUBLE, _BINARY, _LIST, _SET, _MAP, _STRUCT, _UUID = 1, 2, 3, 7, 8, 9, 10, 11, 12, 13
_INTEGERS = (4, 5, 6)
_FIXED_BYTES = {_TRUE: 1, _FALSE: 1, _BYTE: 1, _DOUBLE: 8, _UUID: 16}
_MAX_DEPTH = 64


class Malformed(ValueError):
    """The bytes do not follow their format."""


class CutOff(Malformed):
    def __init__(self) -> None:
        super().__init__("it ends too soon")


class Cursor:
    def __init__(self, data: bytes | memoryview, at: int = 0) -> None:
        self.data, self.at = data, at

    @property
    def has_more(self) -> bool:
        return self.at < len(self.data)

    def byte(self) -> int:
        self.at += 1
        try:
            return self.data[self.at - 1]
        except IndexError:
            raise CutOff from None

    def take(self, count: int) -> bytes | memoryview:
        if not 0 <= count <= len(self.data) - self.at:
            raise CutOff
        self.at += count
        return self.data[self.at - count : self.at]

    def varint(self) -> int:
        if (number := self.byte()) < 0x80:
            return number
        number -= 0x80
        for shift in range(7, 70, 7):
            number |= ((byte := self.byte()) & 0x7F) << shift
            if byte < 0x80:
                return number
        raise Malformed("a number has no end")

    def zigzag(self) -> int:
        number = self.varint()
        return (number >> 1) ^ -(number & 1)


class Fields(dict[int, Any]):
    def count(self, number: int, default: int | None = None) -> int:
        if not isinstance(value := self.get(number, default), int) or value < 0:
            raise Malformed("a size is missing or negative")
        return value

    def part(self, number: int) -> "Fields":
        return _as_fields(self.get(number))

    def parts(self, number: int) -> list["Fields"]:
        values = self.get(number, [])
        return list(map(_as_fields, values if isinstance(values, list) else [None]))


def _as_fields(value: object) -> Fields:
    if isinstance(value, bytes | memoryview):
        return protobuf_message(value)
    if not isinstance(value, Fields):
        raise Malformed("a part of its metadata is missing")
    return value


def protobuf_message(data: bytes | memoryview) -> Fields:
    """A field that is no number is a list of byte strings."""
    cursor, fields = Cursor(data), Fields()
    while cursor.has_more:
        number, kind = divmod(cursor.varint(), 8)
        if kind == 0:
            fields[number] = cursor.varint()
        elif kind in (1, 2, 5) and isinstance(values := fields.setdefault(number, []), list):
            values.append(cursor.take(cursor.varint() if kind == 2 else 8 if kind == 1 else 4))
        else:
            raise Malformed("a field is of no known kind")
    return fields


def thrift_struct(cursor: Cursor, depth: int = 0) -> Fields:
    fields = Fields()
    for number, kind in _thrift_fields(cursor):
        fields[number] = kind == _TRUE if kind <= _FALSE else _thrift_value(cursor, kind, depth + 1)
    return fields


def thrift_structs_in(cursor: Cursor, wanted: int) -> Iterator[Fields]:
    """The items of one list in a struct, each parsed only when it is asked for."""
    for number, kind in _thrift_fields(cursor):
        if (number, kind) == (wanted, _LIST):
            yield from (thrift_struct(cursor) for _ in range(_thrift_list(cursor)[0]))
            return
        if kind > _FALSE:
            _thrift_value(cursor, kind, 0)


def _thrift_fields(cursor: Cursor) -> Iterator[tuple[int, int]]:
    number = 0
    while (head := cursor.byte()) & 15:
        number = number + (head >> 4) if head >> 4 else cursor.zigzag()
        yield number, head & 15


def _thrift_list(cursor: Cursor) -> tuple[int, int]:
    length, kind = divmod(cursor.byte(), 16)
    return cursor.varint() if length == 15 else length, kind


def _thrift_value(cursor: Cursor, kind: int, depth: int) -> object:
    """None for the kinds that hold no size."""
    if kind in _INTEGERS:
        return cursor.zigzag()
    if depth > _MAX_DEPTH:
        raise Malformed("its metadata is nested too deeply")
    if kind == _STRUCT:
        return thrift_struct(cursor, depth)
    if kind in (_LIST, _SET):
        length, kind = _thrift_list(cursor)
        return [_thrift_value(cursor, kind, depth + 1) for _ in range(length)]
    if kind == _MAP:
        kinds = divmod(cursor.byte(), 16) if (length := cursor.varint()) else ()
        return [_thrift_value(cursor, each, depth + 1) for _ in range(length) for each in kinds]
    if kind != _BINARY and kind not in _FIXED_BYTES:
        raise Malformed("a field is of no known kind")
    cursor.take(_FIXED_BYTES.get(kind) or cursor.varint())
    return None
