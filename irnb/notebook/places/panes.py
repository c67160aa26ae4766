"""The explorer's panes for memory: a variable's layout, and which places may be the same.

Both show the function as it was written, since the passes take its places apart.
"""

from __future__ import annotations

import re
from dataclasses import asdict
from typing import Final

from irnb.analysis.alias import aliases
from irnb.frontend import formats
from irnb.frontend.place import check_program
from irnb.ir import ops
from irnb.ir.function import Function
from irnb.ir.instructions import Instr, PlaceInstr
from irnb.ir.text.printer import format_place
from irnb.notebook.explorer import keys
from irnb.notebook.explorer.pane import Pane
from irnb.notebook.explorer.session import Scene, Session
from irnb.notebook.places.shapes import Memory, Shape, Spot
from irnb.passes.base import SSA, Log
from irnb.passes.scalar.fold import fold
from irnb.passes.ssa.conversion import convert
from irnb.passes.ssa.promote import promote
from irnb.passes.utils.derefs import split_derefs
from irnb.support.diagnostics import Error, plural
from irnb_widgets import specs
from irnb_widgets.specs import Spec

_MAX_COMPARED = 48
_HEAT: Final = {"no": 0, "may": 0.4, "must": 1}


def _as_written(scene: Scene) -> Function:
    return scene.session.function(scene.name, 0) or scene.func


def _layout(scene: Scene) -> Spec:
    func = _as_written(scene)
    memory, functions = Memory(func.module.layout), {}
    if scene.source is not None and formats.detect(scene.source) == "place":
        functions = {function.name: function for function in check_program(scene.source).functions}
    if func.name in functions:
        memory.read_source(functions[func.name])
    else:
        memory.read_code(func)
    if not memory.variables:
        raise Error("This function has no array or struct in memory.")
    lines = []
    for variable in memory.variables.values():
        shape = memory.shapes[variable.shape]
        lines.append(f"{variable.name}: {shape.name}, {_amount(shape.bits)}")
        lines += [
            f"  {spot.text} is at {_formula(spot)}, and takes {_amount(spot.bits)}"
            for spot in variable.places
        ]
    return {
        "type": "memory",
        "shapes": [asdict(shape) for shape in memory.shapes],
        "variables": [asdict(variable) for variable in memory.variables.values()],
        "text": "\n".join([*lines, *(line for shape in memory.shapes for line in _fields(shape))]),
    }


def _amount(bits: int) -> str:
    return plural(bits, "bit") if bits % 8 else plural(bits // 8, "byte")


def _position(bits: int) -> str:
    return f"{bits // 8}" + (f", bit {bits % 8}" if bits % 8 else "")


def _formula(spot: Spot) -> str:
    fixed = sum(step.offset for step in spot.steps if not step.index)
    terms = [f"{step.offset // 8} × {_factor(step.index)}" for step in spot.steps if step.index]
    whole = " + ".join(terms + ([str(fixed // 8)] if fixed >= 8 or not terms else []))
    return whole + (f", bit {fixed % 8}" if fixed % 8 else "")


def _factor(index: str) -> str:
    return index if re.fullmatch(r"[\w%.]+", index) else f"({index})"


def _fields(shape: Shape) -> list[str]:
    """A struct's fields and padding, for where there is no picture."""
    if not shape.fields:
        return []
    lines, end = [f"{shape.name}, aligned to {shape.align}"], 0
    for name, offset, bits in [*((p.name, p.offset, p.bits) for p in shape.fields), ("", shape.bits, 0)]:
        if offset > end:
            lines.append(f"  at {_position(end)}: padding, {_amount(offset - end)}")
        if name:
            lines.append(f"  at {_position(offset)}: {name}, {_amount(bits)}")
        end = offset + bits
    return lines


def _alias_matrix(scene: Scene) -> Spec:
    """The analysis compares registers, so the scalar variables are first put in them."""
    written = _as_written(scene)
    func = written.module.copy()[written.name]
    convert(func, SSA)
    for prepare in (split_derefs, promote, fold):
        prepare(func, Log())
    mentions: dict[str, list[Instr]] = {}
    for instr in func.instructions():
        if name := _accessed(instr):
            mentions.setdefault(name, []).append(instr)
    if not mentions:
        raise Error("This function reads and writes no memory, once its scalars are in registers.")
    names, found = list(mentions)[:_MAX_COMPARED], aliases(func)
    answers = [[found.query(mentions[a][0], mentions[b][0]) for b in names] for a in names]
    matrix = specs.heatmap(
        [[_HEAT[answer.verdict] for answer in row] for row in answers],
        [f"{name}  {number:>2}" for number, name in enumerate(names, 1)],
        [str(number + 1) for number in range(len(names))],
        [[answer.verdict for answer in row] for row in answers],
        [
            [
                f"{a} and {b}: {answer.verdict} alias, since {answer.reason}."
                for b, answer in zip(names, row, strict=True)
            ]
            for a, row in zip(names, answers, strict=True)
        ],
        most=1,
    )
    for number, name in enumerate(names):  # a line of the source lights up its places on the diagonal
        lines = {keys.line_of(instr.location, func): None for instr in mentions[name]}
        matrix["cells"][number][number]["links"] = [keys.of_line(line) for line in lines if line]
    is_cut = len(mentions) > len(names)
    cut = f" These are the first {len(names)} of {len(mentions):,} places." if is_cut else ""
    prompt = {
        "type": "reason",
        "prompt": "Can two places share a byte? Choose a cell for the reason." + cut,
        "text": cut,
    }
    return specs.group([matrix | {"label": "alias matrix"}, prompt])


def _accessed(instr: Instr) -> str:
    if isinstance(instr, PlaceInstr):
        return format_place(instr)
    if instr.op in (ops.LOAD, ops.STORE):
        return f"(*{instr.args[0]}: {instr.type if instr.op is ops.LOAD else instr.args[1].type})"
    return ""


def memory_panes(session: Session) -> list[Pane]:
    """Those that some function of the session has something for."""
    functions = list(session.trace.original)
    has_variables = any(
        func.locals or any(param.mode for param in func.signature.params) for func in functions
    )
    instrs = [instr for func in functions for instr in func.instructions()]
    has_places = has_variables or any(isinstance(instr, PlaceInstr) for instr in instrs)
    has_accesses = has_places or any(instr.op in (ops.LOAD, ops.STORE) for instr in instrs)
    about = "A variable's bytes, with a chosen place lit beside its offset"
    layout = Pane("layout", "Layout", about, _layout, wide=True, uses=["memory"])
    about = "Which of the function's places may share a byte, and why"
    alias = Pane("alias", "Alias", about, _alias_matrix, wide=True, uses=["group", "heatmap", "reason"])
    return ([layout] if has_places else []) + ([alias] if has_accesses else [])
