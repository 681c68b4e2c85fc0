"""Writes the instructions of a block: its nests, calls and scans, in order."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from slicpy.kernels import cases, costs
from slicpy.kernels.frames import Frame
from slicpy.kernels.nests import NestWriter
from slicpy.kernels.schedule import Nest, schedule, size_of
from slicpy.kernels.table import itemsize
from slicpy.kernels.terms import (
    Access,
    Block,
    Call,
    Program,
    PythonCall,
    Recurrence,
    Statement,
    Write,
)
from slicpy.native.builder import INT, POINTER


def emit(program: Program, block: Block, roots: Sequence[Any], frame: Frame) -> list[str]:
    """Returns a line for each loop or call."""
    steps = schedule(program, block, roots)
    _clear(steps, frame)
    lines = []
    for step in steps:
        if isinstance(step, Nest):
            program.block = block
            for case in [step] if block.level else cases.split(step):
                writer = NestWriter(frame, case)
                writer.write()
                lines.append(str(writer))
        elif isinstance(step, Write):
            assert isinstance(step.target, Access)
            frame.update(frame.pointer(step.target), frame.value(step.term), step.fold)
        elif isinstance(step, Call):
            lines.append(_call(step, frame))
        elif isinstance(step, PythonCall):
            code = frame.code
            code.invoke(code.load(code.table, POINTER), code.constant(step.number, INT))
            frame.cost += costs.PYTHON_CALL
            lines.append("call Python")
        elif isinstance(step, Recurrence):
            lines += _recurrence(program, step, frame)
    return lines


def _clear(steps: Sequence[Statement | Nest], frame: Frame) -> None:
    """The buffers that sums go into lie side by side, and one call zeroes them."""
    writes = [write for step in steps for write in getattr(step, "writes", [step])]
    targets = [w.target for w in writes if isinstance(w, Write) and isinstance(w.target, Access)]
    buffers = [target.buffer for target in targets if target.buffer.cleared]
    if buffers:
        table, start = frame.table, frame.table.size
        for buffer in buffers:
            table.start_of(buffer)
        zero, size = frame.code.constant(0, "i32"), table.number(table.size - start)
        frame.code.invoke("memset", table.address(buffers[0]), zero, size)
        frame.cost += costs.LOOP + (table.size - start) / 64


def _call(call: Call, frame: Frame) -> str:
    inside, table = Frame(frame.table, frame), frame.table
    with ExitStack() as loops:
        for dim in sorted(call.domain):
            loop = loops.enter_context(frame.code.loop(table.number(dim.length)))
            inside.positions[dim] = loop.index
        arguments = [
            inside.pointer(one)
            if isinstance(one, Access)
            else table.reference(ord(one) if isinstance(one, str) else one)
            for one in call.arguments
        ]
        frame.code.invoke(call.symbol, *arguments)
    frame.cost += size_of(call.domain) * call.cost
    return f"call {call.symbol.rpartition('.')[2]}"


def _recurrence(program: Program, scan: Recurrence, frame: Frame) -> list[str]:
    code, table = frame.code, frame.table
    starts = [frame.value(carry.start) for carry in scan.carries]
    count = table.number(scan.time.length)
    with code.loop(count) as loop:
        inside = Frame(table, frame)
        inside.values |= frame.values
        inside.positions[scan.time] = count - 1 - loop.index if scan.backwards else loop.index
        inside.floors.append(code.depth)
        for carry, start in zip(scan.carries, starts):
            inside.values[carry.inside] = loop.carry(start)
        lines = emit(program, scan.body, scan.roots, inside)
        for carry in scan.carries:
            loop.update(inside.values[carry.inside], inside.value(carry.update))
        for source, target in scan.copies:
            size = table.number(source.size * itemsize(source))
            code.invoke("memcpy", table.address(target), table.address(source), size)
    for carry in scan.carries:
        frame.values[carry.last] = code.after(inside.values[carry.update])
    frame.cost += scan.time.length * inside.cost
    head = f"scan over {scan.time.length}{', backwards' if scan.backwards else ''}"
    return [head, *(f"    {line}" for line in lines)]
