"""Writes the LLVM IR of one kernel, `void kernel(i64* table)`, as text.

An instruction is written once, in the outermost loop where its operands exist. That shares common
subexpressions and hoists invariants, so the text needs none of LLVM's slow optimisation passes.
No instruction assumes finite values; the only liberty taken is contraction into fused multiply-add.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

LANES = 8
FLOAT, INT, BOOL, POINTER = "double", "i64", "i1", "ptr"
BYTE = "i8"  # how memory holds a Boolean
_LONGEST_BLOCK = 250
_SUFFIX = {FLOAT: "f64", INT: "i64", BOOL: "i1"}


class Value:
    """A scalar, or a vector of `code.lanes` scalars if `wide`. Operators write instructions."""

    __slots__ = ("code", "depth", "kind", "text", "wide")

    def __init__(self, code: Builder, text: str, kind: str, wide: bool, depth: int) -> None:
        self.code, self.text, self.kind, self.wide, self.depth = code, text, kind, wide, depth

    @property
    def type(self) -> str:
        return self.code.type_of(self.kind, self.wide)

    def __str__(self) -> str:
        return f"{self.type} {self.text}"

    def _binary(self, on_floats: str, on_ints: str, left: Operand, right: Operand) -> Value:
        a, b = self.code.alike(left, right)
        name = on_floats if a.kind == FLOAT else on_ints
        kind = BOOL if "cmp" in name else a.kind
        return self.code.pure(f"{name} {a}, {b.text}", kind, a.wide, a, b)

    def __add__(self, other: Operand) -> Value:
        return self._binary("fadd contract", "add", self, other)

    def __sub__(self, other: Operand) -> Value:
        return self._binary("fsub contract", "sub", self, other)

    def __rsub__(self, other: Operand) -> Value:
        return self._binary("fsub contract", "sub", other, self)

    def __mul__(self, other: Operand) -> Value:
        return self._binary("fmul contract", "mul", self, other)

    def __truediv__(self, other: Operand) -> Value:
        return self._binary("fdiv", "sdiv", self, other)

    def __rtruediv__(self, other: Operand) -> Value:
        return self._binary("fdiv", "sdiv", other, self)

    def __and__(self, other: Operand) -> Value:
        return self._binary("", "and", self, other)

    def __or__(self, other: Operand) -> Value:
        return self._binary("", "or", self, other)

    def __xor__(self, other: Operand) -> Value:
        return self._binary("", "xor", self, other)

    def __lshift__(self, other: Operand) -> Value:
        return self._binary("", "shl", self, other)

    def __rshift__(self, other: Operand) -> Value:
        """A logical shift: AVX2 has no arithmetic one for 64 bits."""
        return self._binary("", "lshr", self, other)

    def __lt__(self, other: Operand) -> Value:
        return self._binary("fcmp olt", "icmp slt", self, other)

    def __le__(self, other: Operand) -> Value:
        return self._binary("fcmp ole", "icmp sle", self, other)

    def __gt__(self, other: Operand) -> Value:
        return self._binary("fcmp ogt", "icmp sgt", self, other)

    def __ge__(self, other: Operand) -> Value:
        return self._binary("fcmp oge", "icmp sge", self, other)

    def equals(self, other: Operand) -> Value:
        return self._binary("fcmp oeq", "icmp eq", self, other)

    def differs(self, other: Operand) -> Value:
        """True for NaN, as in NumPy."""
        return self._binary("fcmp une", "icmp ne", self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Value:
        if self.kind != FLOAT:
            return 0 - self
        negated = self.code.pure(f"fneg {self}", FLOAT, self.wide, self)
        self.code.negations[negated.text] = self
        return negated

    def __abs__(self) -> Value:
        # Looking through a negation lets f(x) and f(-x) share their exp(-|x|).
        return self.code.intrinsic("fabs", self.code.negations.get(self.text, self))

    def __invert__(self) -> Value:
        return self ^ True

    def select(self, if_true: Operand, if_false: Operand) -> Value:
        """Choose by this condition. Two Python numbers count as floats."""
        a, b = self.code.alike(if_true, if_false, wide=self.wide)
        return self.code.pure(f"select {self}, {a}, {b}", a.kind, a.wide, self, a, b)

    def _cast(self, instruction: str, kind: str) -> Value:
        text = f"{instruction} {self} to {self.code.type_of(kind, self.wide)}"
        return self.code.pure(text, kind, self.wide, self)

    def reinterpret(self) -> Value:
        """The same bits: a float as an integer, or an integer as a float."""
        return self._cast("bitcast", INT if self.kind == FLOAT else FLOAT)

    def convert(self, kind: str) -> Value:
        """The same number as another kind; floats round towards zero."""
        if kind == self.kind:
            return self
        if kind == BOOL:
            return self.differs(0)
        if self.kind == BOOL:
            return self.select(self.code.constant(1, kind), 0)
        return self._cast({FLOAT: "sitofp", INT: "fptosi", POINTER: "inttoptr"}[kind], kind)

    def widen(self) -> Value:
        if self.wide:
            return self
        vector = self.code.type_of(self.kind, True)
        if not self.text.startswith("%"):
            return Value(self.code, f"splat ({self})", self.kind, True, 0)
        one = self.code.pure(f"insertelement {vector} poison, {self}, i32 0", self.kind, True, self)
        text = f"shufflevector {one}, {vector} poison, <{self.code.lanes} x i32> zeroinitializer"
        return self.code.pure(text, self.kind, True, one)

    def lane(self, index: int) -> Value:
        if not self.wide:
            return self
        return self.code.pure(f"extractelement {self}, i32 {index}", self.kind, False, self)

    def shuffle(self, lanes: Sequence[int]) -> Value:
        """These lanes first. Any that are left hold anything."""
        unused = ["poison"] * (self.code.lanes - len(lanes))
        order = ", ".join(f"i32 {lane}" for lane in [*lanes, *unused])
        text = f"shufflevector {self}, {self.type} poison, <{self.code.lanes} x i32> <{order}>"
        return self.code.pure(text, self.kind, True, self)

    def offset(self, elements: Operand, kind: str = INT) -> Value:
        """This pointer, moved by a number of elements. A Boolean takes one byte, all else eight."""
        if isinstance(elements, int) and elements == 0:
            return self
        step = self.code.constant(elements, INT)
        text = f"getelementptr {BYTE if kind == BOOL else INT}, {self}, {step}"
        return self.code.pure(text, POINTER, False, self, step)


Operand = Value | float


def _alignment(kind: str) -> int:
    return 1 if kind == BYTE else 8


@dataclass
class _Block:
    lines: list[str] = field(default_factory=list)
    known: dict[str, Value] = field(default_factory=dict)


class Loop:
    """A counted loop that runs at least once, so its values stay usable after it."""

    def __init__(self, code: Builder, depth: int, start: Operand) -> None:
        self._code, self._depth = code, depth
        self.carried: dict[Value, list[Value]] = {}
        self.index = self.carry(code.constant(start, INT))
        self.only_while: Value | None = None  # Set in the body, it ends the loop early.

    def carry(self, first: Value) -> Value:
        """A variable that starts at `first`, and keeps what `update` last gave it."""
        variable = Value(self._code, self._code.fresh(), first.kind, first.wide, self._depth)
        self.carried[variable] = [first, variable]
        return variable

    def update(self, variable: Value, value: Value) -> None:
        self.carried[variable][1] = value


class Builder:
    """The instructions of one kernel, and the table of its run-time integers."""

    def __init__(self, features: frozenset[str] = frozenset(), lanes: int = LANES) -> None:
        self.features, self.lanes = features, lanes
        self.negations: dict[str, Value] = {}
        self.table = Value(self, "%table", POINTER, False, 0)
        self._blocks = [_Block()]
        self._declarations: dict[str, None] = {}
        self._count = 0

    @property
    def depth(self) -> int:
        return len(self._blocks) - 1

    def type_of(self, kind: str, wide: bool) -> str:
        return f"<{self.lanes} x {kind}>" if wide else kind

    def fresh(self) -> str:
        self._count += 1
        return f"%v{self._count}"

    def constant(self, number: Operand, kind: str = FLOAT) -> Value:
        if isinstance(number, Value):
            return number
        if kind == FLOAT:
            text = "0x" + struct.pack(">d", number).hex()
        else:
            text = str(bool(number)).lower() if kind == BOOL else str(int(number))
        return Value(self, text, kind, False, 0)

    def alike(self, *operands: Operand, wide: bool = False) -> list[Value]:
        """The operands with Python numbers made constants, all wide if any is."""
        kind = FLOAT
        for operand in operands:
            if isinstance(operand, Value):
                kind, wide = operand.kind, wide or operand.wide
        values = [self.constant(operand, kind) for operand in operands]
        return [value.widen() for value in values] if wide else values

    def pure(self, text: str, kind: str, wide: bool, *operands: Value, floor: int = 0) -> Value:
        """An instruction without effects, placed as far out as its operands and `floor` allow."""
        depth = floor
        for operand in operands:
            if operand.depth > depth:
                depth = operand.depth
        depth = min(depth, self.depth)
        block = self._blocks[depth]
        value = block.known.get(text)
        if value is None:
            value = block.known[text] = Value(self, self.fresh(), kind, wide, depth)
            block.lines.append(f"{value.text} = {text}")
        return value

    def effect(self, text: str) -> None:
        self._blocks[-1].lines.append(text)

    def declare(self, signature: str) -> None:
        """Make a function known, once however often it is called."""
        self._declarations[f"declare {signature}"] = None

    def call(self, name: str, *operands: Operand, kind: str = FLOAT, wide: bool = False) -> Value:
        """Call a function without effects, by its symbol, with the operands as they are."""
        values = [self.constant(operand) for operand in operands]
        result = self.type_of(kind, wide)
        types = ", ".join(value.type for value in values)
        self.declare(f"{result} @{name}({types}) nounwind memory(none)")
        return self.pure(
            f"call {result} @{name}({', '.join(map(str, values))})", kind, wide, *values
        )

    def intrinsic(self, name: str, *operands: Operand) -> Value:
        """An elementwise LLVM intrinsic, such as `sqrt` or `fmuladd`."""
        values = self.alike(*operands)
        kind, wide = values[0].kind, values[0].wide
        suffix = f"v{self.lanes}{_SUFFIX[kind]}" if wide else _SUFFIX[kind]
        return self.call(f"llvm.{name}.{suffix}", *values, kind=kind, wide=wide)

    def by_lane(self, name: str, *operands: Operand) -> Value:
        """A scalar C function of doubles, applied to each lane."""
        values = [self.constant(operand) for operand in operands]
        if not any(value.wide for value in values):
            return self.call(name, *values)
        return self.vector(
            [self.call(name, *(v.lane(i) for v in values)) for i in range(self.lanes)]
        )

    def vector(self, lanes: Sequence[Value]) -> Value:
        kind = lanes[0].kind
        vector = Value(self, "poison", kind, True, 0)
        for index, lane in enumerate(lanes):
            text = f"insertelement {vector}, {lane}, i32 {index}"
            vector = self.pure(text, kind, True, vector, lane)
        return vector

    def lane_numbers(self) -> Value:
        return Value(self, f"<{', '.join(f'i64 {i}' for i in range(self.lanes))}>", INT, True, 0)

    def load(self, pointer: Value, kind: str, wide: bool = False, floor: int = 0) -> Value:
        """Read memory that no longer changes within the loop at depth `floor`."""
        if kind == BOOL:
            return self.load(pointer, BYTE, wide, floor).differs(0)
        text = f"load {self.type_of(kind, wide)}, {pointer}, align {_alignment(kind)}"
        return self.pure(text, kind, wide, pointer, floor=floor)

    def reload(self, pointer: Value, kind: str, wide: bool = False) -> Value:
        """Read memory as it is at this point."""
        if kind == BOOL:
            return self.reload(pointer, BYTE, wide).differs(0)
        value = Value(self, self.fresh(), kind, wide, self.depth)
        self.effect(f"{value.text} = load {value.type}, {pointer}, align {_alignment(kind)}")
        return value

    def store(self, pointer: Value, value: Value) -> None:
        value = value.convert(BYTE) if value.kind == BOOL else value
        self.effect(f"store {value}, {pointer}, align {_alignment(value.kind)}")

    def invoke(self, function: Value | str, *arguments: Value) -> None:
        """Call a function for its effect, through a pointer or by its symbol."""
        if isinstance(function, str):
            types = ", ".join(argument.type for argument in arguments)
            self.declare(f"void @{function}({types})")
        target = f"@{function}" if isinstance(function, str) else function.text
        self.effect(f"call void {target}({', '.join(map(str, arguments))})")

    @contextmanager
    def loop(self, count: Operand, step: int = 1, start: Operand = 0) -> Iterator[Loop]:
        """Run the body for index = start, start + step, ... below `count`, and at least once."""
        self._blocks.append(_Block())
        loop = Loop(self, self.depth, start)
        yield loop
        following = loop.index + step
        loop.update(loop.index, following)
        again = following < count
        if loop.only_while is not None:
            again = again & loop.only_while
        body = self._blocks.pop().lines
        name = self.fresh()[1:]
        lines = self._blocks[-1].lines
        lines += [f"br label %{name}.in", f"{name}.in:", f"br label %{name}.top", f"{name}.top:"]
        for variable, (first, last) in loop.carried.items():
            sources = f"[{first.text}, %{name}.in], [{last.text}, %{name}.end]"
            lines.append(f"{variable.text} = phi {variable.type} {sources}")
        lines += body
        lines += [f"br label %{name}.end", f"{name}.end:"]
        lines += [f"br {again}, label %{name}.top, label %{name}.out", f"{name}.out:"]

    def after(self, value: Value) -> Value:
        """The last value that a finished loop computed, for use outside it."""
        return Value(self, value.text, value.kind, value.wide, min(value.depth, self.depth))

    def finish(self) -> str:
        head = 'define void @kernel(ptr noalias %table) nounwind "min-legal-vector-width"="512" {'
        body = _in_short_blocks(self._blocks[0].lines)
        return "\n".join([*self._declarations, head, *body, "ret void", "}"])


def _in_short_blocks(lines: list[str]) -> list[str]:
    """LLVM's time is quadratic in a block's length, so a branch that is never taken cuts it."""
    cut: list[str] = []
    length, is_cut = 0, False
    for line in lines:
        length = 0 if line.endswith(":") else length + 1
        if length > _LONGEST_BLOCK and "= phi" not in line:
            name, length, is_cut = f"cut{len(cut)}", 0, True
            cut.append(
                f"%{name}.odd = icmp eq ptr %table, inttoptr (i64 {2 * len(cut) + 1} to ptr)"
            )
            cut += [f"br i1 %{name}.odd, label %never, label %{name}", f"{name}:"]
        cut.append(line)
    return [*cut, "br label %never", "never:"] if is_cut else cut
