"""Turns LLVM IR into callable machine code, once for each distinct text."""

from __future__ import annotations

import ctypes
import functools
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import llvmlite.binding as llvm

KEPT_KERNELS = 256
_LLVM_LOCK = threading.Lock()


@dataclass(frozen=True)
class Processor:
    """What machine code may assume. `Processor("generic")` is the architecture's baseline."""

    name: str
    features: frozenset[str] = frozenset()

    @property
    def lanes(self) -> int:
        """The vector width at which loops over rows run fastest."""
        return 8 if "avx512f" in self.features else 4


@functools.cache
def host() -> Processor:
    llvm.initialize_native_target()
    features = llvm.get_host_cpu_features()
    return Processor(llvm.get_host_cpu_name(), frozenset(f for f in features if features[f]))


class MachineCode:
    """A compiled `void kernel(i64* table)`. Its address is valid while this object lives."""

    def __init__(self, text: str, processor: Processor) -> None:
        with _LLVM_LOCK:
            machine = _machine(processor, effort=1)
            context = llvm.create_context()
            module = llvm.parse_assembly(text, context)
            module.verify()
            engine = llvm.create_mcjit_compiler(module, machine)
            weakref.finalize(self, _release, engine, context).atexit = False
            engine.finalize_object()
            self.address: int = engine.get_function_address("kernel")
        self.run = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(self.address)


def _release(engine: llvm.ExecutionEngine, context: llvm.ContextRef) -> None:
    """In this order. The garbage collector might free the context first, and LLVM would crash."""
    engine.close()
    context.close()


@contextmanager
def parsed(text: str, *linked: str) -> Iterator[llvm.ModuleRef]:
    """A module that is freed before its context, which the garbage collector would not ensure."""
    with llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
        for other in linked:
            module.link_in(llvm.parse_assembly(other, context))
        yield module


def emit_object(module: llvm.ModuleRef) -> bytes:
    """An object file for this processor, which `load_object` takes in any process."""
    with _LLVM_LOCK:
        return _machine(host(), effort=2).emit_object(module)


def load_object(object_code: bytes) -> llvm.ExecutionEngine:
    """The addresses of the file's functions are valid while the result lives."""
    with _LLVM_LOCK:
        empty = llvm.parse_assembly("")
        engine = llvm.create_mcjit_compiler(empty, _machine(host(), effort=0))
        engine.add_object_file(llvm.ObjectFileRef.from_data(object_code))
        engine.finalize_object()
        return engine


def _machine(processor: Processor, effort: int) -> llvm.TargetMachine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    # A virtual machine may hide features that its processor's name implies.
    flags = [f"{'+' if f in processor.features else '-'}{f}" for f in _known_features()]
    features = ",".join(flags) if processor.features else ""
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(processor.name, features, opt=effort, jit=True)


@functools.cache
def _known_features() -> list[str]:
    return list(llvm.get_host_cpu_features())


@functools.lru_cache(KEPT_KERNELS)
def compiled(text: str, processor: Processor) -> MachineCode:
    """The text holds no data, sizes or addresses, so this is a cache by structure."""
    return MachineCode(text, processor)
