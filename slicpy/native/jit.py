"""Turns LLVM IR into callable machine code, once for each distinct text."""

from __future__ import annotations

import ctypes
import functools
import threading
from dataclasses import dataclass

import llvmlite.binding as llvm

KEPT_KERNELS = 256
_LLVM_LOCK = threading.Lock()


@dataclass(frozen=True)
class Processor:
    """What machine code may assume. `Processor("generic")` is the architecture's baseline."""

    name: str
    features: frozenset[str] = frozenset()


@functools.cache
def host() -> Processor:
    llvm.initialize_native_target()
    features = llvm.get_host_cpu_features()
    return Processor(llvm.get_host_cpu_name(), frozenset(f for f in features if features[f]))


class MachineCode:
    """A compiled `void kernel(i64* table)`. Its address is valid while this object lives."""

    def __init__(self, text: str, processor: Processor) -> None:
        # A virtual machine may hide features that its processor's name implies.
        flags = [f"{'+' if f in processor.features else '-'}{f}" for f in _known_features()]
        features = ",".join(flags) if processor.features else ""
        with _LLVM_LOCK:
            llvm.initialize_native_target()
            llvm.initialize_native_asmprinter()
            target = llvm.Target.from_triple(llvm.get_process_triple())
            machine = target.create_target_machine(processor.name, features, opt=1, jit=True)
            module = llvm.parse_assembly(text, llvm.create_context())
            module.verify()
            self._engine = llvm.create_mcjit_compiler(module, machine)
            self._engine.finalize_object()
            self.address: int = self._engine.get_function_address("kernel")
        self.run = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(self.address)


@functools.cache
def _known_features() -> list[str]:
    return list(llvm.get_host_cpu_features())


@functools.lru_cache(KEPT_KERNELS)
def compiled(text: str, processor: Processor) -> MachineCode:
    """The text holds no data, sizes or addresses, so this is a cache by structure."""
    return MachineCode(text, processor)
