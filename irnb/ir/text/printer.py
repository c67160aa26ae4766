"""The linear text. Reading what is printed gives the same module again."""

from __future__ import annotations

from irnb.ir import ops
from irnb.ir.checks.dominance import floating_behind
from irnb.ir.edit.cursor import member_type
from irnb.ir.function import ATTRIBUTES, Form, Function
from irnb.ir.instructions import Call, Instr, Phi, PlaceInstr, Terminator
from irnb.ir.layout import Layout
from irnb.ir.linkage import ALIAS_ATTRIBUTES, DEFAULT_PRIORITY, GLOBAL_ATTRIBUTES, Alias, Structor
from irnb.ir.module import Global, Initializer, Module
from irnb.ir.places import Deref, Field, Index, Subslice
from irnb.ir.showing import text_of
from irnb.ir.signature import PLAIN, Param
from irnb.ir.text.source_printer import format_source_types
from irnb.ir.types import I8, I64, VOID, AggregateType, ArrayType, StructType, Type, VectorType, array_of
from irnb.ir.values import Const, Local, Poison, Reg, Value, VectorConst, const
from irnb.support.names import name_comment, quote_bytes, quote_text, spell, spell_field


@text_of.register(Module)
def format_module(module: Module) -> str:
    header = []
    if module.abi:
        header.append(f"abi {module.abi}")
    if module.abi or module.layout != Layout():
        header.append(f"layout pointer {module.layout.pointer_size}, align {module.layout.max_align}")
    sections = [
        header,
        [struct.declaration() for struct in named_structs(module)],
        [format_global(variable) for variable in module.globals.values()],
        [format_function(func) for func in module.functions.values() if func.is_external],
        [_alias(alias) for alias in module.aliases.values()],
        [_structor("constructor", each) for each in module.constructors],
        [_structor("destructor", each) for each in module.destructors],
        *([format_function(func)] for func in module),
        format_source_types(module),
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"


def named_structs(module: Module) -> list[StructType]:
    """The structs that the module declares or uses, each after those that it contains."""
    used: list[Type] = [*module.structs.values(), *(g.type for g in module.globals.values())]
    for func in module.functions.values():
        used += [t for param in func.signature.params for t in (param.type, param.pointee)]
        used += [func.signature.result, *(local.content for local in func.locals)]
        for instr in func.instructions():
            used += [v.type for v in (instr.result, *instr.args) if v and not v.type.bits]
            if isinstance(instr, PlaceInstr):
                used.append(instr.place.root)
                used += [step.pointee for step in instr.place.steps if isinstance(step, Deref)]
    seen: dict[Type, None] = {}

    def visit(type_: Type) -> None:
        if type_ not in seen and isinstance(type_, AggregateType):
            for member in type_.fields if isinstance(type_, StructType) else [type_.member(0)]:
                visit(member)
            seen[type_] = None

    for type_ in used:
        visit(type_)
    return [type_ for type_ in seen if isinstance(type_, StructType) and type_.name]


def format_global(variable: Global) -> str:
    words = ["extern"] if variable.external else []
    words += [name for name in GLOBAL_ATTRIBUTES if getattr(variable, name)]
    text = " ".join([*words, "const" if variable.constant else "global", f"@{spell(variable.name)}"])
    init = variable.init
    is_c_string = isinstance(init, bytes) and variable.type is array_of(I8, len(init))
    if isinstance(init, bytes) and is_c_string and init.endswith(b"\0"):
        init = init[:-1]
    else:
        text += f": {variable.type}"
    text += _placement(variable)
    return text if variable.external else f"{text} = {_initializer(init, variable.type)}"


def _placement(defined: Function | Global) -> str:
    align = f" align {defined.align}" if defined.align else ""
    return align + (f" section {quote_text(defined.section)}" if defined.section else "")


def _alias(alias: Alias) -> str:
    words = [name for name in ALIAS_ATTRIBUTES if name in alias.attributes]
    return " ".join([*words, f"alias @{spell(alias.name)} = {alias.target}"])


def _structor(kind: str, structor: Structor) -> str:
    priority = "" if structor.priority == DEFAULT_PRIORITY else f" priority {structor.priority}"
    return f"{kind} @{spell(structor.function)}{priority}"


def _initializer(init: Initializer, type_: Type) -> str:
    if isinstance(init, tuple):
        assert isinstance(type_, AggregateType)
        members = ", ".join([_initializer(part, type_.member(i)) for i, part in enumerate(init)])
        if isinstance(type_, VectorType):
            return f"<{members}>"
        return f"[{members}]" if isinstance(type_, ArrayType) else f"{{{members}}}"
    if isinstance(init, bytes):
        return quote_bytes(init)
    return "zero" if init is None else str(init)


def format_header(func: Function) -> str:
    signature = func.signature
    names = [None if func.is_external else reg for reg in func.params]
    params = [_param(param, reg) for param, reg in zip(signature.params, names, strict=True)]
    words = (["extern"] if func.is_external else []) + [
        name for name in ATTRIBUTES if name in func.attributes
    ]
    words.append(f"func @{spell(func.name)}({', '.join(params + (['...'] if signature.variadic else []))})")
    if signature.result is not VOID:
        words.append(f"-> {signature.result} {signature.result_passing}".rstrip())
    counts = f" count {func.counts.entries} hot {func.counts.hot}" if func.counts else ""
    return " ".join(words) + _placement(func) + counts


def _param(param: Param, reg: Reg | None) -> str:
    if param.mode:
        return f"{param.mode} {f'${spell_field(reg.name)}: ' if reg else ''}{param.pointee}"
    return f"{f'{reg}: ' if reg else ''}{param.type} {param.passing}".rstrip()


def format_local(local: Local) -> str:
    align = f" align {local.align}" if local.align else ""
    return f"local {local}: {local.content}{align}{' frozen' if local.frozen else ''}"


@text_of.register(Function)
def format_function(func: Function) -> str:
    if func.is_external:
        return format_header(func) + name_comment(func.name)
    lines = [format_header(func) + " {" + name_comment(func.name)]
    lines += ["  " + format_local(local) for local in func.locals]
    if func.form is Form.SEA:
        nodes = floating_behind([instr.reg for instr in func.floating], set())
        lines += ["  float {", *("    " + format_instr(instr) for instr in nodes), "  }"]
    for block in func.blocks:
        lines.append(f"{block}:")
        lines += ["  " + format_instr(instr) for instr in block.instrs]
    return "\n".join([*lines, "}"])


@text_of.register(Instr)
def format_instr(instr: Instr) -> str:
    text = f"{format_opcode(instr)} {format_operands(instr)}".rstrip()
    if instr.result is None:
        return text
    annotation = "" if _result_is_evident(instr) else f": {instr.result.type}"
    return f"{instr.result}{annotation} = {text}"


def format_opcode(instr: Instr) -> str:
    flags = instr.flags
    if flags & ops.INDIRECT and instr.args and isinstance(instr.args[0], Reg):
        flags &= ~ops.INDIRECT
    return instr.op.name + ops.spell_flags(flags)


def _result_is_evident(instr: Instr) -> bool:
    """Whether a reader can tell the result's type from the line and the operands' types."""
    op = instr.op
    if isinstance(instr, Call):
        return instr.callee is not None
    if isinstance(instr, PlaceInstr) or (op.result and op.result.fixed):
        return True
    return op.result is not None and op.result.variable in _variables_with_registers(instr)


def _variables_with_registers(instr: Instr) -> set[str]:
    pairs = zip(instr.op.operands or (), instr.args, strict=False)
    return {slot.variable for slot, arg in pairs if not isinstance(arg, Const | Poison | VectorConst)}


def _operand(value: Value, expected: Type | None) -> str:
    """A literal gets its type written before it, unless that is the `expected` one."""
    if isinstance(value, Const | Poison | VectorConst) and value.type is not expected:
        if str(value) not in ("true", "false", "null"):
            return f"{value.type} {value}"
    return str(value)


def format_operands(instr: Instr) -> str:
    args = instr.args
    if isinstance(instr, Phi):
        return ", ".join(f"[{pred}: {_operand(value, instr.type)}]" for pred, value in instr.inputs)
    if instr.erased and not args:
        return ""
    if isinstance(instr, Call):
        return _call(instr)
    if isinstance(instr, PlaceInstr):
        written = args[instr.place.operand_count :]
        return ", ".join([format_place(instr), *(_operand(v, instr.place.type) for v in written)])
    if isinstance(instr, Terminator):
        weights = f" weights({', '.join(map(str, instr.weights))})" if instr.weights else ""
        return _terminator(instr) + weights
    slots = instr.op.operands or ()
    if len(slots) != len(args):
        return ", ".join(_operand(arg, None) for arg in args)
    settled = _variables_with_registers(instr) | {instr.op.result.variable if instr.op.result else ""}
    parts = []
    for slot, arg in zip(slots, args, strict=True):
        expected = slot.fixed or (arg.type if slot.variable in settled else slot.default)
        if instr.op is ops.INSERTVALUE and slot.variable == "M":
            expected = member_type(instr.op, args)
        elif instr.op in (ops.INSERT, ops.SPLAT) and slot.kind == "scalar":
            expected = instr.type.lane
        elif instr.op is ops.SHUFFLE and slot.variable == "M" and isinstance(arg, VectorConst):
            parts.append(f"<{', '.join(map(str, arg.lanes))}>")
            continue
        parts.append(_operand(arg, expected))
    return ", ".join(parts)


def _call(call: Call) -> str:
    callee = call.callee
    params = callee.signature.params if callee else ()
    parts = []
    for position, (arg, passing) in enumerate(zip(call.args[1:], call.passing, strict=False)):
        declared = params[position] if position < len(params) else Param(VOID)
        mark = f" {passing}" if passing not in (PLAIN, declared.passing) else ""
        parts.append(_operand(arg, declared.type) + mark)
    return f"{call.args[0]}({', '.join(parts)})"


def _terminator(instr: Terminator) -> str:
    if instr.op is ops.TRAP:
        return quote_text(instr.message) if instr.message else ""
    expected = instr.func.signature.result if instr.op is ops.RET else None
    parts = [_operand(arg, expected) for arg in instr.args]
    if instr.op is not ops.SWITCH:
        return ", ".join([*parts, *map(str, instr.targets)])
    cases = zip(instr.cases, instr.targets[1:], strict=False)
    arms = [f"[{const(instr.args[0].type, key)}: {target}]" for key, target in cases]
    return ", ".join([*parts, str(instr.targets[0]), *arms])


def format_place(instr: PlaceInstr) -> str:
    base, place, func = instr.args[0], instr.place, instr.func
    params = zip(func.params, func.signature.params, strict=True)
    if isinstance(base, Local) and base.content is place.root:
        text = str(base)
    elif named := [reg for reg, p in params if reg is base and p.mode and p.pointee is place.root]:
        text = "$" + spell_field(named[0].name)
    elif isinstance(base, Local):
        text = f"({base} as {place.root})"
    else:
        text = f"(*{base}: {place.root})"
    for step, whole, position in place.walk():
        match step:
            case Field(index):
                assert isinstance(whole, StructType)
                text += "." + spell_field(whole.field_names[index])
            case Index():
                text += f"[{_operand(instr.args[position], I64)}]"
            case Subslice(start, end):
                text += f"[{start}..{end}]"
            case Deref(pointee):
                text = f"(*{text}: {pointee})"
    return text
