"""Native calls from Python.

`struct` checks the arguments and packs them into a frame. A few instructions of our own, the entry,
take them from there to where the ABI wants them. So ctypes converts one argument whatever the
signature, and never meets a type that it lacks. What `struct` refuses takes the path of `irnb.run`.
"""

from __future__ import annotations

import ctypes
import struct
import weakref
from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Final

from irnb.codegen.emit.lines import LIBRARY
from irnb.codegen.lower.library import call_library
from irnb.codegen.object.linker import Image, reachable
from irnb.codegen.target import Target
from irnb.driver.back_end import compile_function
from irnb.ir import ops
from irnb.ir.edit.cursor import Cursor
from irnb.ir.function import Function
from irnb.ir.layout import align_up
from irnb.ir.linkage import by_priority
from irnb.ir.module import Module
from irnb.ir.origin import source_types
from irnb.ir.origin.prototype import bind, is_scalar, result_type
from irnb.ir.origin.source_types import Boolean, Integer, Pointer, SourceType, plain
from irnb.ir.origin.source_values import register_type
from irnb.ir.semantics.meaning import Datum
from irnb.ir.signature import Param, Signature
from irnb.ir.types import F32, F64, I1, I8, I16, I32, I64, PTR, VOID, IntType, Type
from irnb.ir.unsupported import check_supported
from irnb.ir.values import const, symbol
from irnb.runtime.calling import PythonCall
from irnb.runtime.flat import AddressSpace
from irnb.runtime.jit.loader import Loaded, find_symbol
from irnb.runtime.native.harness import call_from_frame, frame_type
from irnb.runtime.process import Limits
from irnb.runtime.startup import check_section_bounds
from irnb.support.diagnostics import Error
from irnb.support.names import spell

if TYPE_CHECKING:
    from irnb.runtime.arrays import Dtype

_CODES: Final = {I8: "b", I16: "h", I32: "i", I64: "q", F32: "f", F64: "d", PTR: "Q"}
_RESULTS: Final[dict[Type, type]] = {I1: ctypes.c_bool, F32: ctypes.c_float, F64: ctypes.c_double}
_PRINTS: Final = frozenset({"printf", "vprintf", "puts", "putchar", "stdout"})
_MISFITS: Final = (struct.error, TypeError, ValueError, OverflowError, IndexError, BufferError)
_CALLEE: Final = "callee"
_view = (ctypes.c_char * 0).from_buffer  # it refuses what is read-only, or not contiguous


class NativeInstance:
    def __init__(self, module: Module, target: Target, image: Image) -> None:
        self._module, self._target, self._image = module, target, image
        self._found = {name: find_symbol(name) for name in image.externals if name not in module.aliases}
        check_section_bounds(module)
        self._loaded = Loaded(image, find_symbol)
        constructors, destructors = (
            [self._entry(module.functions[name], self._loaded) for name in by_priority(structors)]
            for structors in (module.constructors, module.destructors)
        )
        _call_each(constructors)
        weakref.finalize(self, _call_each, destructors[::-1])

    def function(self, func: Function) -> Callable[..., object]:
        enter = self._entry(func, self)
        return _fast_path(func, enter, _general_path(func, self._target.name, enter))

    def _entry(self, func: Function, owner: object) -> Callable[..., object]:
        """It takes a frame of arguments, and keeps `owner` alive."""
        check_supported(self._module, [func.name])  # since a trap would end this process
        needed = reachable(self._module, self._image.codes, func.name)
        if absent := sorted(name for name in needed if self._found.get(name) == 0):
            names = ", ".join("@" + spell(name.removeprefix(LIBRARY)) for name in absent)
            raise Error(
                f"@{spell(func.name)} needs {names}, which the C library does not have",
                hint="load a library first, with ctypes.CDLL(path, ctypes.RTLD_GLOBAL), and compile again",
            )
        address = self._loaded.base + self._image.functions[func.name]
        image = _entry_image(func, self._target, flushes=not needed.isdisjoint(_PRINTS))
        loaded = Loaded(image, lambda name: address if name == _CALLEE else find_symbol(name))
        result = func.signature.result
        whole = ctypes.c_uint64 if _is_unsigned(func) else ctypes.c_int64
        returned = _RESULTS.get(result, whole) if _is_returned(result) else None
        enter = ctypes.CFUNCTYPE(returned)(loaded.base)
        enter.argtypes = None  # type: ignore[assignment]  # bytes pass quickest with no conversion
        enter.keeps = owner, loaded  # type: ignore[attr-defined]
        return enter


def _call_each(entries: Sequence[Callable[..., object]]) -> None:
    """They take no arguments. The frame is room for a result."""
    for enter in entries:
        enter(ctypes.create_string_buffer(8))


def _is_returned(result: Type) -> bool:
    """Any other result is left in the frame."""
    return isinstance(result, IntType) or result in _CODES


def _is_unsigned(func: Function) -> bool:
    type_ = result_type(func)
    return isinstance(type_, Boolean) or (isinstance(type_, Integer) and type_.sign == "unsigned")


def _entry_image(func: Function, target: Target, flushes: bool) -> Image:
    module, result = Module(layout=func.module.layout), func.signature.result
    is_narrow = isinstance(result, IntType) and result is not I64
    returned = I64 if is_narrow else result if _is_returned(result) else VOID
    entry = module.add_function(f"irnb_call_{func.name}", Signature((Param(PTR),), returned))
    at = Cursor(entry.new_block("entry"))
    value, place = call_from_frame(at, symbol(_CALLEE), entry.params[0], func.signature, module.layout)
    if flushes:  # or the C library would hold the text back until Python ends
        call_library(at, "fflush", [const(PTR, 0)], I32)
    if value is None:
        at.ret()
    elif returned is VOID:
        at.effect(ops.STORE, place, value)
        at.ret()
    else:
        at.ret(
            at.value(ops.ZEXT if _is_unsigned(func) else ops.SEXT, value, type=I64) if is_narrow else value
        )
    return Image(module, [compile_function(entry, target).code], target.encoding)


def _fast_path(
    func: Function, enter: Callable[..., object], general: Callable[..., object]
) -> Callable[..., object]:
    signature, types, template = func.signature, _simple_types(func), "<"
    if types is None:
        return general
    for n, (param, type_) in enumerate(zip(signature.params, types, strict=True)):
        gap = func.module.layout.offset(frame_type(signature), n) - struct.calcsize(template)
        is_unsigned = isinstance(type_, Integer) and type_.sign == "unsigned"
        template += f"{gap}x{_CODES[param.type].upper() if is_unsigned else _CODES[param.type]}"
    pack, address_of = struct.Struct(template).pack, ctypes.addressof
    is_plain = bind(func) is None
    # For each pointer, a test of whether a dtype needs no conversion. In plain IR, none needs any.
    pointers = [
        (n, None if is_plain else _fits(type_)) for n, type_ in enumerate(types) if isinstance(type_, Pointer)
    ]
    tops = [1 << t.bits - 1 if isinstance(t, Integer) and t.sign == "signless" else 0 for t in types]

    def pack_unsigned(words: Sequence[object]) -> bytes | None:
        try:
            pairs = zip(words, tops, strict=True)
            return pack(*[w - 2 * top if type(w) is int and top <= w < 2 * top else w for w, top in pairs])
        except _MISFITS:
            return None

    def with_numbers(*args: object) -> object:
        frame: bytes | None
        try:
            frame = pack(*args)
        except _MISFITS:
            frame = pack_unsigned(args)
        return general(*args) if frame is None else enter(frame)

    def with_pointers(*args: object) -> object:
        words, views = list(args), []  # while it has a view, a buffer cannot be resized
        try:
            for n, fits in pointers:
                if (arg := args[n]) is None or type(arg) is int:
                    words[n] = arg or 0
                    continue
                dtype = getattr(arg, "dtype", None)
                if dtype is not None and dtype.hasobject:
                    raise TypeError
                if fits is not None and type(arg) is not bytearray and (dtype is None or not fits(dtype)):
                    raise TypeError
                views.append(view := _view(arg))  # type: ignore[arg-type]
                words[n] = address_of(view)
        except _MISFITS:
            return general(*args)
        frame: bytes | None
        try:
            frame = pack(*words)
        except _MISFITS:
            frame = pack_unsigned(words)
        return general(*args) if frame is None else enter(frame)

    return with_pointers if pointers else with_numbers


def _simple_types(func: Function) -> list[SourceType] | None:
    """The parameters' types, if each and the result is a number or pointer that fills its register."""
    signature, layout, binding = func.signature, func.module.layout, bind(func)
    if any(p.mode or p.passing.byval or p.passing.sret or p.type not in _CODES for p in signature.params):
        return None
    if signature.result is not VOID and not _is_returned(signature.result):
        return None
    if binding is None:
        return [plain(param.type, layout) for param in signature.params]
    types = [slot.type for slot in (*binding.params, binding.result) if slot.type is not source_types.VOID]
    held = [
        *(param.type for param in signature.params),
        *([] if signature.result is VOID else [signature.result]),
    ]
    if all(map(is_scalar, types)) and [register_type(type_) for type_ in types] == held:
        return types[: len(binding.params)]
    return None


def _fits(pointer: Pointer) -> Callable[[Dtype], bool]:
    from irnb.runtime.arrays import wanted_dtype

    @cache
    def fits(dtype: Dtype) -> bool:
        wanted = wanted_dtype(dtype, pointer.pointee)
        return wanted is not None and wanted == dtype

    return fits


def _general_path(func: Function, abi: str, enter: Callable[..., object]) -> Callable[..., object]:
    def general(*args: object) -> object:
        here = _ThisProcess(func.module, abi, enter)
        call = PythonCall(here, func.name, args, in_place=True)
        value = call.value(here.call(func.name, call.data))
        call.write_back()
        return value

    return general


class _ThisProcess(AddressSpace):
    """Memory for the arguments of one call."""

    def __init__(self, module: Module, abi: str, enter: Callable[..., object]) -> None:
        super().__init__(module, abi, Limits())
        self._enter = enter
        self._blocks: list[bytearray] = []

    def allocate(self, size: int, align: int = 16) -> int:
        self._blocks.append(block := bytearray(size + align))
        return align_up(ctypes.addressof(_view(block)), align)

    def read(self, pointer: int, size: int) -> bytes:
        return ctypes.string_at(pointer, size)

    def write(self, pointer: int, data: bytes) -> None:
        ctypes.memmove(pointer, data, len(data))

    def call(self, name: str, args: list[Datum]) -> Datum | None:
        signature = self.module.functions[name].signature
        type_, result = frame_type(signature), signature.result
        frame = self.allocate(self.layout.size(type_))
        self.store(frame, type_, tuple(args))
        returned = self._enter(ctypes.c_void_p(frame))
        if isinstance(returned, float):
            return returned
        if isinstance(returned, int):
            return returned & result.mask
        return None if result is VOID else self.load(frame + self.layout.offset(type_, len(args)), result)
