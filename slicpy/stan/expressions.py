"""Turns the model's expressions into values: by a rule, by the general route, or as data."""

from __future__ import annotations

import functools
import inspect
from collections import ChainMap
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import numpy as np

from slicpy.arrays import Array, as_array, topological
from slicpy.arrays.array import SIZE
from slicpy.arrays.axes import levels_of
from slicpy.errors import ModelError
from slicpy.model.distribution import Distribution
from slicpy.model.expr import (
    ARGUMENT,
    CONSTANT,
    LAW_METHODS,
    OPAQUE,
    REFERENCE,
    SCAN,
    STEP,
    Expr,
    sketch,
)
from slicpy.passes.labels import MOVE_LABELS, Coded, Contrasts, as_column
from slicpy.passes.resolve import Resolved
from slicpy.stan import movement
from slicpy.stan.code import LARGEST_INT
from slicpy.stan.elementwise import cast
from slicpy.stan.inputs import Inputs
from slicpy.stan.laws import Laws
from slicpy.stan.primitives import StandIns, readers_of, translate
from slicpy.stan.rules import RULES, NoRule
from slicpy.stan.scans import scan
from slicpy.stan.sizes import Shape, Whole
from slicpy.stan.survey import Recording
from slicpy.stan.values import OPERATOR, Value, as_integer, as_real, of_size
from slicpy.stan.writer import Writer

signature = functools.cache(inspect.signature)


def is_known(result: Any) -> bool:
    if isinstance(result, tuple):
        return all(map(is_known, result))
    return result.known if isinstance(result, Value) else not isinstance(result, Expr)


class Memo(ChainMap[Expr, Any]):
    """What is known lives in transformed data, and so outlasts the scope that asked for it."""

    def __setitem__(self, node: Expr, result: Any) -> None:
        self.maps[-1 if is_known(result) else 0][node] = result


class Expressions:
    """The translator, which rules also ask about the call at hand.

    Attributes:
        named: The value of each statement so far.
        assumed: The names and expressions that depend on inputs which have no values.
        node: The call that a rule is being asked about.
    """

    def __init__(self, resolved: Resolved, lowering: Recording, unbound: list[str]) -> None:
        self.resolved, self.lowering, self.typed = resolved, lowering, lowering.typed
        self.w = Writer()
        self.inputs = Inputs(self.w)
        self.laws = Laws(self)
        self.named: dict[str, Any] = {}
        self.memo = Memo({}, {})
        self.label_positions: dict[Any, Value] = {}
        self.elements: dict[Array | Coded, tuple[Value, Whole]] = {}
        self.assumed: set[Any] = set(unbound)
        statements = resolved.program.statements.values()
        self.readers = readers_of(e for statement in statements for e in statement.expressions)
        for statement in statements if unbound else ():
            for node in topological(statement.expressions):
                sources = node.attrs[:1] if node.op is REFERENCE else node.inputs
                if self.assumed.intersection(sources):
                    self.assumed.update([node, statement.name])
        self.node: Expr
        self._sizes: dict[Value, Whole] = {}

    def __call__(self, expression: Expr) -> Any:
        """A value, a tuple of them, or for a distribution the expression itself."""
        (result,) = translate(self.w, [expression], self.memo, self._node, self.readers, _is_whole)
        return result

    @contextmanager
    def remembering(self, memo: Memo) -> Iterator[None]:
        before, self.memo = self.memo, memo
        try:
            yield
        finally:
            self.memo = before

    def fresh_memo(self) -> Memo:
        return Memo({}, self.memo.maps[-1])

    @property
    def result(self) -> Any:
        return self.typed[self.node]

    @property
    def is_assumed(self) -> bool:
        return self.node in self.assumed

    def typed_arguments(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return self.node.arguments([self.typed[child] for child in self.node.inputs])

    def sketch(self) -> str:
        return sketch(self.node, 3)

    def array(self, written: Any) -> Value:
        """A value for an argument as it was written."""
        if isinstance(written, Value):
            return written
        if isinstance(written, list | tuple) and _holds_value(written):
            return movement.stack(self.w, [self.array(item) for item in written], 0)
        return self._constant(as_column(written))

    def _constant(self, typed: Array | Coded) -> Value:
        return self.inputs.constant(typed.codes if isinstance(typed, Coded) else typed)

    def size(self, written: Any) -> Whole:
        """A size that is not arithmetic on others is computed here, and passed as data."""
        value = as_integer(self.array(written))
        if value.size is not None:
            return value.size
        if written not in self._sizes:
            length = int(self._source(written).value)
            self._sizes[written] = self.w.sizes.new(length, "n", assumed=self.is_assumed)
        return self._sizes[written]

    def _source(self, value: Value) -> Array:
        """The array of a value that is an argument of the current call, or an item of one."""
        for child in self.node.inputs:
            held, typed = self.memo[child], self.typed[child]
            for one, array in zip(held, typed) if isinstance(held, tuple) else [(held, typed)]:
                if one is value:
                    return array
        raise ModelError("a size must be a whole number that comes from data.")

    def shape(self, written: Any) -> Shape:
        if isinstance(written, Value) and written.shape:
            written = self._source(written).value.tolist()
        return tuple(map(self.size, written if isinstance(written, list | tuple) else [written]))

    def fixed(self, written: Any) -> Any:
        """An axis, a step or the like, which the program cannot take from its data."""
        if not isinstance(written, Value):
            return written
        return self.w.sizes.fix(self.size(written)).constant

    def declare(self, shape: Shape, declared: Any) -> None:
        lengths = declared if isinstance(declared, list | tuple) else [declared]
        for length, written in zip(shape, lengths):
            if written is not None and written is not ...:
                self.w.sizes.unify(self.size(written), length)

    def length(self, length: int, hint: str) -> Whole:
        return self.inputs.length(length, hint, assumed=self.is_assumed)

    def _node(self, node: Expr, operands: list[Any]) -> Any:
        if node.op is REFERENCE:
            return self.named[node.attrs[0]]
        if node.op is CONSTANT:
            return self._constant(self.typed[node])
        if isinstance(node, Distribution) or node.op is STEP:
            return node
        self.node = node
        typed = self.typed[node]
        args, kwargs = node.arguments(operands)
        if node.op is SCAN:
            return self._scan(*args)
        if node.op in LAW_METHODS.values():
            return self.laws.method(node.op.name, args[0], self.array(args[1]))
        if node.op.name in ("levels", "contrasts", "labels"):
            return of_size(self._levels(typed))
        if isinstance(typed, Coded) and node.op.name in MOVE_LABELS:
            return self._as_data(typed)
        result = self._by_rule(args, kwargs)
        if result is None and all(map(is_known, operands)):
            result = self._on_data(operands)
        elif result is None:
            result = self._on_draws(operands)
        return self._as_typed(result, typed)

    def _levels(self, size: Array) -> Whole:
        assert size.op is SIZE
        (length,) = size.attrs
        if isinstance(levels := levels_of(length), Contrasts):
            return self.inputs.levels.setdefault(levels, self.length(levels.whole, "") - 1)
        if levels is not None and self.node.op.name == "labels":
            return self.inputs.levels.setdefault(levels, Whole.of(length))
        return self.length(length, "")

    def _by_rule(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        name = self.node.op.name
        if name not in RULES or (self.node.op.broadcasts and self._has_labels()):
            return None
        try:
            signature(RULES[name]).bind(self, *args, **kwargs)
        except TypeError:
            return None
        with suppress(NoRule):
            return RULES[name](self, *args, **kwargs)
        return None

    def _has_labels(self) -> bool:
        return any(isinstance(arg, Coded | str) for arg in self.typed_arguments()[0])

    def _as_typed(self, result: Any, typed: Any) -> Any:
        """With the dtype that NumPy gives, but in reals if it is too large for Stan's ints."""
        if not (isinstance(result, Value) and isinstance(typed, Array)):
            return result
        lengths = tuple(map(self.w.sizes.value, result.shape))
        assert lengths == typed.shape, f"{self.sketch()} has shape {typed.shape}, not {lengths}"
        if typed.dtype is int and typed.known and (np.abs(typed.value) > LARGEST_INT).any():
            return replace(as_real(result), integers=None)
        if typed.dtype is not float and result.dtype is float:
            result = as_integer(result)
        return cast(self.w, result, typed.dtype)

    def _on_data(self, operands: list[Any]) -> Any:
        """Stan computes what it can for any sizes. The rest is computed here."""
        if self.node.op is not OPAQUE and not self._has_labels():
            with suppress(ModelError), self.w.sizes.tentatively():
                return self._general(operands, may_fix=False)
        return self._as_data(self.result)

    def _as_data(self, typed: Any) -> Any:
        if isinstance(typed, tuple):
            return tuple(map(self._as_data, typed))
        array = typed.codes if isinstance(typed, Coded) else as_array(typed)
        hint, note = _described(self.node)
        return self.inputs.column(array, hint, note=note, assumed=self.is_assumed)

    def _on_draws(self, operands: list[Any]) -> Any:
        if self.node.op is OPAQUE:
            raise ModelError(
                "an opaque function depends on random variables here, and Stan cannot call Python. "
                "Write it with functions that can be traced."
            )
        if not self._has_labels():
            with suppress(ModelError), self.w.sizes.tentatively():
                return self._general(operands)
        return self._general(operands, keeps_data=True)

    def _general(self, operands: list[Any], may_fix: bool = True, keeps_data: bool = False) -> Any:
        """If it `keeps_data`, the function sees the data themselves, as counts and masks need."""
        node, sizes, stand_ins = self.node, self.w.sizes, StandIns(self.inputs)

        def stand_in(value: Any, typed: Any) -> Any:
            if isinstance(value, tuple):
                return tuple(map(stand_in, value, typed))
            if isinstance(typed, Coded):
                return replace(typed, codes=stand_in(value, typed.codes))
            if keeps_data and value.known and typed.known and typed.dtype is not float:
                for length in value.shape or (self.size(value),):
                    sizes.fix(length)
                return typed.reshape(tuple(map(int, typed.shape)))
            for length in () if node.op.broadcasts else value.shape:
                if sizes.value(length) < 2:  # The function may have a special case for these.
                    sizes.fix(length)
            return stand_ins.leaf(value)

        if keeps_data:
            stand_ins.constant = self._part_as_data
        scope = {c: stand_in(value, self.typed[c]) for c, value in zip(node.inputs, operands)}
        arrays = self.lowering.apply(node, scope)
        is_tuple = isinstance(arrays, tuple)
        results = tuple(stand_ins(as_array(one)) for one in (arrays if is_tuple else [arrays]))
        if stand_ins.has_fixed and not may_fix:
            raise ModelError("this works only for the sizes at hand.")
        return results if is_tuple else results[0]

    def _part_as_data(self, array: Array) -> Value:
        shape, note = tuple(map(Whole.of, array.shape)), f"a part of {self.sketch()}"
        hint = f"{self.node.op.name}_part"
        return self.inputs.column(array, hint, shape, note=note, assumed=self.is_assumed)

    def _scan(self, step: Expr, starts: list[Any], sequences: list[Any]) -> tuple[Value, ...]:
        carries, elements, updates, outputs = step.arguments()[0]
        finals, (counter,) = self.result, self.w.counters(1)
        starts, sequences = [list(map(self.array, part)) for part in (starts, sequences)]
        outside = self._invariants([*updates, *outputs])

        def run(state: list[Value], current: list[Value]) -> tuple[list[Value], list[Value]]:
            for element, sequence in zip(elements, sequences):
                if element in self.typed:
                    self.elements[self.typed[element]] = sequence, counter
            arguments = dict(zip([*carries, *elements], [*state, *current]))
            with self.remembering(self.memo.new_child(arguments)):
                return [self(update) for update in updates], [self(one) for one in outputs]

        known = all(map(is_known, [*starts, *sequences, *outside]))
        last, records = scan(self.w, run, starts, sequences, finals, known)
        return (*last, *records)

    def _invariants(self, roots: list[Expr]) -> list[Any]:
        """Compute, before a loop, the largest parts of its step that are the same every time."""
        inside, used = set(), list(roots)
        for node in topological(roots, self.memo.__contains__):
            is_argument = node.op is ARGUMENT and node not in self.memo
            is_law = isinstance(node, Distribution) or node.op is STEP
            if is_argument or is_law or any(child in inside for child in node.inputs):
                inside.add(node)
                used += node.inputs
        results = []
        for node in dict.fromkeys(one for one in used if one not in inside):
            result = self(node)
            if isinstance(result, Value) and result.cost > (0 if result.shape else OPERATOR):
                result = self.memo[node] = self.w.store(result)
            results.append(result)
        return results


def _described(node: Expr) -> tuple[str, str]:
    """A name and a comment for the value of a call that is passed as data."""
    name, args = node.op.name, node.arguments()[0]
    if node.op is OPAQUE:
        name = getattr(args[0].function, "__name__", name).strip("<>")
        return f"{name}_value", f"the value of {name}(...)"
    if name in ("equal", "not_equal") and isinstance(args[1], str):
        column, verb = sketch(args[0], 2), "is" if name == "equal" else "is not"
        return f"{column} {verb} {args[1]}", f"1 where {column} {verb} {args[1]!r}, else 0"
    return f"{name}_value", f"the value of {sketch(node, 3)}"


def _is_whole(node: Expr) -> bool:
    """Steps and distributions look at their own arguments."""
    return node.op is STEP or isinstance(node, Distribution)


def _holds_value(items: Any) -> bool:
    if isinstance(items, list | tuple):
        return any(map(_holds_value, items))
    return isinstance(items, Value)
