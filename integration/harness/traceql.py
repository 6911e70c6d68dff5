"""Random traces and random TraceQL, each query together with a plain evaluator of it. Nothing here parses."""

import operator
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from random import Random
from typing import Any, TypeAlias

from opentelemetry.proto.common.v1.common_pb2 import InstrumentationScope

from harness.clock import HOUR, MILLISECOND
from harness.spans import KINDS, NOON, STATUSES, Attributes, Origin, Span, Value, decode_attributes, span
from harness.spans import encode_attributes as encode

SERVICES = ["web", "cart", "it's", "50%_off"]
NAMES = ["get", "put", "GET /a", "a\\b", "é\n"]
KEYS = ["a", "b", "a b"]
SCALARS: list[Any] = ["x", "xy", "", "7", "x' OR '1'='1", 7, 8, -1, 7.0, 7.5, True, False]
VALUES: list[Value] = [*SCALARS, ["x", "y"], ["xy"], [7, 9], ["x", 7.5], [], {"x": 7}, b"x", float("nan")]
PATTERNS = ["x", "x.*", ".*y", "x|7", "[a-z]+", "(?i)get.*", ".+", "web|cart", ""]
ORDERS: dict[str, Callable[[Any, Any], bool]] = {
    "=": operator.eq,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


@dataclass(frozen=True, eq=False)
class Trace:
    spans: list[Span]
    """By start, which no two share."""

    @cached_property
    def parents(self) -> dict[Span, Span]:
        return {child: parent for child in self.spans for parent in self.spans if parent.span_id == child.parent_id}

    def ancestors(self, of: Span) -> list[Span]:
        return [self.parents[of], *self.ancestors(self.parents[of])] if of in self.parents else []

    @cached_property
    def root(self) -> Span:
        return min((s for s in self.spans if s not in self.parents), key=lambda s: (s.parent_id != "", s.start))

    @cached_property
    def duration(self) -> int:
        return max(s.start + s.duration for s in self.spans) - self.spans[0].start


def random_trace(random: Random) -> Trace:
    """One in five lacks a span, which may be its root."""

    def attributes() -> Attributes:
        return {key: random.choice(VALUES) for key in KEYS if random.random() < 0.5}

    start, spans = NOON + random.randrange(3 * HOUR), list[Span]()
    for _ in range(random.randint(1, 8)):
        start += random.randint(1, random.choice([20 * MILLISECOND] * 30 + [HOUR]))
        made = span(
            random.choice(SERVICES),
            random.choice(NAMES),
            parent=random.choice(spans) if spans else None,
            trace_id=random.randbytes(16).hex(),
            span_id=random.randbytes(8).hex(),
            start=start,
            ms=random.choice([0, 1, 10, 25, 100]),
            kind=random.choice(KINDS),
            status=random.choice(STATUSES),
            message=random.choice(["", "x"]),
            attributes=attributes(),
            resource=attributes(),
            events=[(random.choice(NAMES), attributes()) for _ in range(random.choice([0, 0, 1, 2]))],
        )
        if random.random() < 0.3:
            made.proto.links.add(trace_id=b"t" * 16, span_id=b"s" * 8, attributes=encode(attributes()))
        scope = InstrumentationScope(name=random.choice(NAMES), attributes=encode(attributes()))
        spans.append(Span(made.proto, Origin(made.origin.resource, scope)))
    if len(spans) > 1 and random.random() < 0.2:
        spans.remove(random.choice(spans))
    return Trace(spans)


Values: TypeAlias = Callable[[Trace, Span], list[Any]]
Condition: TypeAlias = tuple[str, Callable[[Trace, Span], bool]]
Query: TypeAlias = tuple[str, Callable[[Trace, list[Span]], list[list[Span]]]]
"""The text, and what it makes of a set of spans: any number of sets, none of them empty."""


def attribute(scope: str, key: str) -> tuple[str, Values]:
    def values(_: Trace, s: Span) -> list[Any]:
        holders = {
            "span": [s.attributes],
            "resource": [s.origin.attributes],
            "": [s.attributes if key in s.attributes else s.origin.attributes],
            "instrumentation": [decode_attributes(s.origin.scope.attributes)] if scope == "instrumentation" else [],
            "event": [decode_attributes(event.attributes) for event in s.proto.events if scope == "event"],
            "link": [decode_attributes(link.attributes) for link in s.proto.links if scope == "link"],
        }
        return [holder[key] for holder in holders[scope] if key in holder]

    return f"{scope}.{literal(key) if ' ' in key else key}", values


DURATIONS = [0, MILLISECOND, 10 * MILLISECOND, 30 * MILLISECOND, 100 * MILLISECOND]
INTRINSICS: list[tuple[str, Values, Sequence[Any]]] = [
    ("name", lambda _, s: [s.name], NAMES),
    ("span:statusMessage", lambda _, s: [s.proto.status.message], ["", "x"]),
    ("resource.service.name", lambda _, s: [s.service], SERVICES),
    (".service.name", lambda _, s: [s.service], SERVICES),
    ("event:name", lambda _, s: [event.name for event in s.proto.events], NAMES),
    ("instrumentation:name", lambda _, s: [s.origin.scope.name], NAMES),
    ("duration", lambda _, s: [s.duration], DURATIONS),
    ("traceDuration", lambda t, _: [t.duration], DURATIONS),
    ("rootName", lambda t, _: [t.root.name], NAMES),
    ("trace:rootService", lambda t, _: [t.root.service], SERVICES),
    ("span:childCount", lambda t, s: [list(t.parents.values()).count(s)], [0, 1, 2]),
]
RELATIONS: dict[str, Callable[[Trace, Span, Span], bool]] = {
    ">": lambda t, left, right: t.parents.get(right) is left,
    "<": lambda t, left, right: t.parents.get(left) is right,
    ">>": lambda t, left, right: left in t.ancestors(right),
    "<<": lambda t, left, right: right in t.ancestors(left),
    "~": lambda t, left, right: left is not right and left in t.parents and t.parents[left] is t.parents.get(right),
}


def literal(value: Any) -> str:
    if isinstance(value, str):
        return '"' + value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
    return f"{value // MILLISECOND}ms" if type(value) is int and value >= MILLISECOND else str(value).lower()


def _comparable(values: list[Any], operand: Any) -> Iterator[Any]:
    types = (int, float) if type(operand) in (int, float) else (type(operand),)
    for value in values:
        yield from (v for v in (value if isinstance(value, list) else [value]) if type(v) in types and v == v)


def _holds(values: list[Any], sign: str, operand: Any) -> bool:
    candidates = list(_comparable(values, operand))
    if sign in ("!=", "!~"):
        return bool(candidates) and not _holds(values, "=" if sign == "!=" else "=~", operand)
    if sign == "=~":
        return any(re.fullmatch(operand, text, re.DOTALL) for text in candidates)
    return any(ORDERS[sign](value, operand) for value in candidates)


def _holds_between(values: list[Any], sign: str, others: list[Any]) -> bool:
    operands = (operand for of_its_type in ("", 0, True) for operand in _comparable(others, of_its_type))
    return any(_holds(values, sign, operand) for operand in operands)


def _any_attribute(random: Random) -> tuple[str, Values]:
    return attribute(random.choice(["span", "", "resource", "event", "link", "instrumentation"]), random.choice(KEYS))


def comparison(random: Random) -> Condition:
    name, values = _any_attribute(random)
    operands: Sequence[Any] = SCALARS
    match random.randrange(12):
        case 0:
            is_there = random.random() < 0.5
            return f"{name} {'!=' if is_there else '='} nil", lambda t, s: bool(values(t, s)) == is_there
        case 1:
            field, words = random.choice([("kind", KINDS), ("status", STATUSES)])
            word, is_equal = random.choice(words), random.random() < 0.7
            return f"{field} {'=' if is_equal else '!='} {word}", lambda _, s: (getattr(s, field) == word) == is_equal
        case 2:
            roots: Condition = ("nestedSetParent<0", lambda _, s: not s.parent_id)
            orphans: Condition = ("nestedSetParent = 0", lambda t, s: bool(s.parent_id) and s not in t.parents)
            return random.choice([roots, roots, orphans])
        case 3 | 4 | 5 | 6:
            name, values, operands = random.choice(INTRINSICS)
        case 7:
            (other, others), between = _any_attribute(random), random.choice(["!=", *ORDERS])
            return f"{name} {between} {other}", lambda t, s: _holds_between(values(t, s), between, others(t, s))
    operand = random.choice(operands)
    sign = random.choice(["=", "!="] + ([] if isinstance(operand, bool) else list(ORDERS)))
    if isinstance(operand, str) and random.random() < 0.3:
        sign, operand = random.choice(["=~", "!~"]), random.choice(PATTERNS)
    return f"{name} {sign} {literal(operand)}", lambda t, s: _holds(values(t, s), sign, operand)


def condition(random: Random, depth: int = 2) -> Condition:
    """`&&` and `||` group from the left, so only the right side gets parentheses."""
    if depth == 0 or random.random() < 0.4:
        return comparison(random)
    (left_text, left), (right_text, right) = condition(random, depth - 1), condition(random, depth - 1)
    choices: list[Condition] = [
        (f"{left_text} && ({right_text})", lambda t, s: left(t, s) and right(t, s)),
        (f"{left_text} || ({right_text})", lambda t, s: left(t, s) or right(t, s)),
        (f"!({left_text})", lambda t, s: not left(t, s)),
    ]
    return random.choice(choices)


def _sets(*sets: list[Span]) -> list[list[Span]]:
    return [sorted(set(spans), key=lambda s: s.start) for spans in sets if spans]


def spanset(random: Random, depth: int = 2) -> Query:
    if depth == 0 or random.random() < 0.45:
        text, holds = condition(random)
        return f"{{ {text} }}", lambda t, spans: _sets([s for s in spans if holds(t, s)])
    (left_text, left), (right_text, right) = pipeline(random, depth - 1), pipeline(random, depth - 1)
    symbol = random.choice(["&&", "||", "&&", "||", *RELATIONS, *(f"&{symbol}" for symbol in RELATIONS)])

    def run(trace: Trace, spans: list[Span]) -> list[list[Span]]:
        lefts, rights = ([s for found in side(trace, spans) for s in found] for side in (left, right))
        if symbol in ("&&", "||"):
            return _sets(lefts + rights) if symbol == "||" or (lefts and rights) else []
        pairs = [(a, b) for a in lefts for b in rights if RELATIONS[symbol.lstrip("&")](trace, a, b)]
        return _sets([b for _, b in pairs] + [a for a, _ in pairs if symbol.startswith("&")])

    return f"({left_text}) {symbol} ({right_text})", run


def stage(random: Random) -> Query:
    sign = random.choice(list(ORDERS))
    match random.randrange(5):
        case 0:
            return "select(span.a, nestedSetLeft)", lambda _, spans: [spans]
        case 1:
            return "by(name)", lambda _, spans: _sets(*([s for s in spans if s.name == name] for name in NAMES))
        case 2:
            count = random.randint(1, 3)
            return f"count() {sign} {count}", lambda _, spans: [spans] if ORDERS[sign](len(spans), count) else []
    name, values, bounds = random.choice([INTRINSICS[6], (*attribute("span", "a"), [7, 7.5, 14])])
    figures: dict[str, Callable[[list[float]], float]] = {"min": min, "max": max, "sum": sum}
    figure, bound = random.choice(["avg", *figures]), random.choice(bounds)

    def run(trace: Trace, spans: list[Span]) -> list[list[Span]]:
        numbers = [v for s in spans for v in values(trace, s) if type(v) in (int, float) and v == v]
        compute = figures.get(figure, lambda numbers: sum(numbers) / len(numbers))
        return [spans] if numbers and ORDERS[sign](compute(numbers), bound) else []

    return f"{figure}({name}) {sign} {literal(bound)}", run


def pipeline(random: Random, depth: int = 2) -> Query:
    stages = [spanset(random, depth), *(stage(random) for _ in range(random.choice([0, 0, 0, 0, 1, 2])))]

    def run(trace: Trace, spans: list[Span]) -> list[list[Span]]:
        sets = _sets(spans)
        for _, apply in stages:
            sets = [result for found in sets for result in apply(trace, found)]
        return sets

    return " | ".join(text for text, _ in stages), run
