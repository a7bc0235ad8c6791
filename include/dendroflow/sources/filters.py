"""Parses a source's `filter`: SQL's comparisons of a column with a value.

No engine gets its text. So it can call no function, and means the same for every source.
"""

import re
from collections import deque
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import NamedTuple

from dendroflow.errors import InputError

Value = str | bool | Decimal
_TOKEN = re.compile(
    r"""\s*(?: (?P<text>'(?:[^']|'')*') | (?P<quoted>"(?:[^"]|"")+"|`(?:[^`]|``)+`)
    | (?P<date>\d{4}-\d\d-\d\d\b) | (?P<number>[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d\d?)?\b)
    | (?P<word>[^\W\d][\w.]*) | (?P<sign><=|>=|<>|!=|==|\S) )""",
    re.VERBOSE,
)
_OPPOSITES = {"=": "!=", "<": ">=", ">": "<=", "IS NULL": "IS NOT NULL", "AND": "OR"}
_OPPOSITES |= {second: first for first, second in _OPPOSITES.items()}
_SPELLINGS = {"==": "=", "<>": "!="}
_DEEPEST = 20


class ColumnTest(NamedTuple):
    column: str
    operator: str
    value: Value | None = None


class Junction(NamedTuple):
    operator: str
    """AND or OR."""
    parts: tuple["Condition", ...]


Condition = ColumnTest | Junction
"""It holds no NOT, so that a test that cannot be decided yet may count as true."""


def parse_filter(text: str) -> Condition:
    parser = _Parser(text)
    condition = parser.either(0)
    if parser.tokens:
        raise parser.fault("AND or OR")
    return condition


def tests_of(condition: Condition) -> Iterator[ColumnTest]:
    if isinstance(condition, ColumnTest):
        yield condition
    else:
        for part in condition.parts:
            yield from tests_of(part)


def renamed(condition: Condition, rename: Callable[[str], str]) -> Condition:
    if isinstance(condition, ColumnTest):
        return condition._replace(column=rename(condition.column))
    return condition._replace(parts=tuple(renamed(part, rename) for part in condition.parts))


def _negated(condition: Condition) -> Condition:
    operator = _OPPOSITES[condition.operator]
    if isinstance(condition, ColumnTest):
        return condition._replace(operator=operator)
    return Junction(operator, tuple(map(_negated, condition.parts)))


def _unquoted(token: str) -> str:
    return token[1:-1].replace(token[0] * 2, token[0])


class _Parser:
    def __init__(self, text: str) -> None:
        found = _TOKEN.finditer(text.rstrip())
        self.tokens = deque((each.lastgroup, each[0].lstrip()) for each in found)

    def fault(self, expected: str) -> InputError:
        found = self.tokens[0][1] if self.tokens else "the end"
        return InputError(
            f"filter: expected {expected}, but found {found}. A filter compares columns with "
            "values, as in day = '{date}' AND country IN ('DE', 'FR')"
        )

    def takes(self, *words: str) -> str | None:
        if self.tokens and self.tokens[0][1].upper() in words:
            return self.tokens.popleft()[1].upper()
        return None

    def expect(self, *words: str) -> str:
        if not (word := self.takes(*words)):
            raise self.fault(" or ".join(words))
        return word

    def either(self, depth: int) -> Condition:
        return self.joined("OR", lambda: self.joined("AND", lambda: self.single(depth)))

    def joined(self, operator: str, part: Callable[[], Condition], mark: str = "") -> Condition:
        parts = [part()]
        while self.takes(mark or operator):
            parts.append(part())
        return Junction(operator, tuple(parts)) if parts[1:] else parts[0]

    def single(self, depth: int) -> Condition:
        if depth > _DEEPEST:
            raise InputError(f"filter: it is nested more than {_DEEPEST} deep")
        if self.takes("NOT"):
            return _negated(self.single(depth + 1))
        if self.takes("("):
            condition = self.either(depth + 1)
            self.expect(")")
            return condition
        if not self.tokens or self.tokens[0][0] not in ("word", "quoted"):
            raise self.fault("a column")
        kind, name = self.tokens.popleft()
        return self.test(name if kind == "word" else _unquoted(name))

    def test(self, column: str) -> Condition:
        if sign := self.takes("=", "!=", "<", "<=", ">", ">=", *_SPELLINGS):
            return ColumnTest(column, _SPELLINGS.get(sign, sign), self.value())
        asks_for_null, is_negated = self.takes("IS"), self.takes("NOT")
        condition: Condition
        if asks_for_null:
            condition = ColumnTest(column, f"IS {self.expect('NULL')}")
        elif self.takes("IN"):
            self.expect("(")
            condition = self.joined("OR", lambda: ColumnTest(column, "=", self.value()), ",")
            self.expect(")")
        elif self.takes("BETWEEN"):
            low = ColumnTest(column, ">=", self.value())
            self.expect("AND")
            condition = Junction("AND", (low, ColumnTest(column, "<=", self.value())))
        else:
            raise self.fault("a comparison, IN, BETWEEN or IS NULL")
        return _negated(condition) if is_negated else condition

    def value(self) -> Value:
        if truth := self.takes("TRUE", "FALSE"):
            return truth == "TRUE"
        self.takes("DATE", "TIMESTAMP")
        if not self.tokens or self.tokens[0][0] not in ("text", "date", "number"):
            raise self.fault("a number, or text in single quotes")
        kind, token = self.tokens.popleft()
        if kind == "number":
            return Decimal(token)
        return _unquoted(token) if kind == "text" else token
