"""The pane that draws bytes bit by bit, as the interpreter had them on a `run:` line.

The result at every offset is computed here, by the op table, so the slider needs no kernel.
"""

from __future__ import annotations

import contextlib

from irnb.driver.trace import Snapshot
from irnb.frontend.runs import RunLine
from irnb.ir import ops
from irnb.ir.edit.cursor import Cursor
from irnb.ir.function import Form, Function
from irnb.ir.instructions import Instr, Phi
from irnb.ir.layout import Layout
from irnb.ir.module import Global
from irnb.ir.origin.source_types import plain
from irnb.ir.origin.source_values import format_value
from irnb.ir.semantics.meaning import HIGH, LOW_MASK, Datum, to_raw
from irnb.ir.types import ByteType, Type
from irnb.ir.values import TRUE, Symbol, Value, symbol
from irnb.notebook.explorer import keys
from irnb.notebook.explorer.pane import Follows, Pane
from irnb.notebook.explorer.session import Scene, Session
from irnb.passes.ssa.conversion import convert
from irnb.runtime.calling import PythonCall, to_python
from irnb.runtime.interpreter import Interpreter
from irnb.runtime.process import Exit, Limits
from irnb.support.diagnostics import Trap
from irnb_widgets import specs
from irnb_widgets.specs import Spec

_FIELD_OPS = (ops.BITEXTRACT, ops.BITINSERT)
_MAX_SHOWN = 40


def has_bytes(session: Session) -> bool:
    """The result is not thawed for this, which would take long for a large module."""
    written, result = (
        session.trace.original,
        session.trace.passes[-1].result if session.trace.passes else None,
    )
    frozen = result.functions.values() if isinstance(result, Snapshot) else ()
    if any(isinstance(type_, ByteType) for func in frozen for type_, _ in func.content.registers):
        return True
    return any(_is_shown(instr) for func in written for instr in func.instructions())


def bits_pane(session: Session) -> Pane:
    runs = specs.choice("bits run", "run", [(n, run.text) for n, run in enumerate(session.runs)])
    return Pane(
        "bits",
        "Bits",
        "Each bit of the byte values: 0, 1 or poison",
        _build,
        Follows.FUNCTION,
        ["bits run"],
        [runs] if len(session.runs) > 1 else [],
        wide=True,
        uses=["bits"],
    )


def _is_shown(instr: Instr) -> bool:
    return instr.op is ops.BITEXTRACT or isinstance(instr.type, ByteType)


def _build(scene: Scene) -> Spec:
    func = scene.module[scene.func.name]  # in its whole module, since that is run
    shown = [instr for instr in func.instructions() if _is_shown(instr)]
    if not shown:
        return specs.note("This function has no byte values at this step.")
    if not scene.session.runs:
        return specs.note("Add a run: line, to see the bits that it computes.")
    run = scene.session.runs[scene.options.get("bits run", 0)]
    seen = _observe(func, shown[:_MAX_SHOWN], run, Limits(scene.session.max_instructions))
    if not seen:
        return specs.note(f"The run {run.text} reaches no byte value of this function.")
    items = [_item(instr, seen[instr.id], scene.module.layout) for instr in shown if instr.id in seen]
    note = f"The first {_MAX_SHOWN} of {len(shown)} are shown." if len(shown) > _MAX_SHOWN else ""
    return {"type": "bits", "items": items, "note": note, "text": "\n\n".join(map(_text, items))}


def _watched(instr: Instr) -> list[Value]:
    return list(instr.args) if instr.op in _FIELD_OPS else [instr.reg]


def _observe(func: Function, instrs: list[Instr], run: RunLine, limits: Limits) -> dict[int, list[Datum]]:
    """By instruction id, what it had the last time that it ran. A copy stores that to globals."""
    module, wanted = func.module.copy(), {instr.id for instr in instrs}
    clone = module[func.name]
    convert(clone, (Form.LINEAR, Form.SSA) if clone.form is Form.LINEAR else (Form.SSA,))
    probes: dict[int, list[tuple[Symbol, Type]]] = {}
    for instr in clone.instructions():
        if instr.id in wanted and instr.next is not None:
            after = instr.parent.after_phis if isinstance(instr, Phi) else instr.next
            at, probes[instr.id] = Cursor(instr if instr.op in _FIELD_OPS else after), []
            for value in (TRUE, *_watched(instr)):
                probe = symbol(module.add_global(Global(module.unused_name("probe"), value.type)).name)
                probes[instr.id].append((probe, value.type))
                at.effect(ops.STORE, probe, value)
    with contextlib.closing(Interpreter(module, limits)) as machine:
        addresses = {
            id_: [(machine.address_of(p), type_) for p, type_ in each] for id_, each in probes.items()
        }
        call = PythonCall(machine, run.name, run.args)
        with contextlib.suppress(Trap, Exit):  # the bits that led to a trap are worth seeing
            machine.call(call.func.name, call.data)
        found = {id_: [machine.load(*probe) for probe in each] for id_, each in addresses.items()}
    return {id_: data[1:] for id_, data in found.items() if data[0]}


def _row(value: Value, datum: Datum, layout: Layout) -> Spec:
    """`bits` has 0, 1 or P for each, the most significant first."""
    type_, width = value.type, layout.bits(value.type)
    is_bytes = isinstance(type_, ByteType)
    raw = datum if is_bytes and isinstance(datum, int) else to_raw(datum, width)
    bits = "".join("P" if raw >> HIGH + n & 1 else str(raw >> n & 1) for n in reversed(range(width)))
    if is_bytes:
        says = (
            f"{raw & LOW_MASK:#0{2 + (width + 3) // 4}x}"
            if "P" not in bits
            else f"{bits.count('P')} of {width} poison"
        )
    else:
        says = format_value(to_python(datum, type_), plain(type_, layout))
    return {"label": f"{value}: {type_}", "bits": bits, "value": says}


def _item(instr: Instr, data: list[Datum], layout: Layout) -> Spec:
    """`results` go by offset, up to the first that is past the end."""
    item: Spec = {"key": keys.of_instr(instr), "links": keys.links(instr), "title": str(instr)}
    if instr.op not in _FIELD_OPS:
        return item | {"inputs": [], "results": [_row(instr.reg, data[0], layout)], "offset": 0}
    *operands, offset = data
    whole, field = instr.args[0].type, instr.type if instr.op is ops.BITEXTRACT else instr.args[1].type
    compute = ops.evaluator(
        instr.op, instr.type, tuple(arg.type for arg in instr.args), 0, layout.intptr.bits
    )
    beyond = max(0, whole.bits - layout.bits(field) + 1)
    return item | {
        "name": f"offset of {instr.result}",
        "inputs": [_row(arg, datum, layout) for arg, datum in zip(instr.args, operands, strict=False)],
        "results": [_row(instr.reg, compute(*operands, n), layout) for n in range(beyond + 1)],
        "width": layout.bits(field),
        "offset": min(offset, beyond) if isinstance(offset, int) else beyond,
        "actual": str(offset),
    }


def _text(item: Spec) -> str:
    """The field is the second row, and stands under the bits that it belongs to."""
    rows = [*item["inputs"], item["results"][item["offset"]]]
    lines = [row["bits"] + " " * (item["offset"] if n == 1 else 0) for n, row in enumerate(rows)]
    label, width = max(len(row["label"]) for row in rows), max(map(len, lines))
    table = [
        f"  {row['label']:<{label}}  {line:>{width}}  {row['value']}"
        for row, line in zip(rows, lines, strict=True)
    ]
    return "\n".join([item["title"], *table])
