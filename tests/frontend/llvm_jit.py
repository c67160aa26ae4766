"""LLVM itself, as an oracle: it parses, verifies and runs text on the host."""

import ctypes

import llvmlite.binding as llvm

from irnb.ir.types import F32, F64, PTR, VOID

llvm.initialize_native_target()
llvm.initialize_native_asmprinter()
llvm.load_library_permanently("libgcc_s.so.1")  # for 128-bit division and conversions
LIBC = ctypes.CDLL(None)


def verified(text):
    module = llvm.parse_assembly(text)
    module.verify()
    return module


class Jit:
    def __init__(self, text, optimize=False):
        module = verified(text)
        machine = llvm.Target.from_default_triple().create_target_machine(opt=2 if optimize else 0)
        if optimize:
            passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(2))
            passes.getModulePassManager().run(module, passes)
        self._engine = llvm.create_mcjit_compiler(module, machine)
        self._engine.finalize_object()

    def call(self, func, *args):
        """Call the namesake of one of our functions. An integer comes back as `irnb.run` gives it."""
        signature = func.signature
        prototype = ctypes.CFUNCTYPE(_c_type(signature.result), *(_c_type(p.type) for p in signature.params))
        value = prototype(self._engine.get_function_address(func.name))(*args)
        LIBC.fflush(None)
        if not isinstance(value, int):
            return value
        bits = signature.result.bits
        value &= (1 << bits) - 1
        return bool(value) if bits == 1 else value - (value >> bits - 1 << bits)


def _c_type(type_):
    return {VOID: None, F32: ctypes.c_float, F64: ctypes.c_double, PTR: ctypes.c_void_p}.get(
        type_, ctypes.c_int64
    )
