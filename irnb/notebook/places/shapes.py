"""A function's variables and places, as the picture of memory needs them. Offsets are in bits.

They come from the source if that is in the place language, which knows of signs and bitfields,
and else from the IR.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from irnb.frontend.place import syntax as s
from irnb.frontend.place import types as language
from irnb.ir.function import Function
from irnb.ir.instructions import PlaceInstr
from irnb.ir.layout import Layout
from irnb.ir.places import Deref, Field, Subslice, project
from irnb.ir.types import AggregateType, SequenceType, StructType, Type
from irnb.ir.values import Const, Value
from irnb.notebook.explorer import keys
from irnb.support.names import spell_field


@dataclass(frozen=True, slots=True)
class Part:
    """A field. `shape` is a number in `Memory.shapes`."""

    name: str
    shape: int
    offset: int
    bits: int


@dataclass(frozen=True, slots=True)
class Shape:
    """A struct has `fields`, an array an `element`, and a scalar neither."""

    name: str
    bits: int
    align: int
    fields: list[Part] | None = None
    element: int | None = None
    length: int = 0


@dataclass(frozen=True, slots=True)
class Step:
    """One projection, which adds `offset`: once, or for each of `count` values of a run-time `index`."""

    text: str
    type: str
    offset: int
    index: str = ""
    count: int = 0


@dataclass(frozen=True, slots=True)
class Spot:
    """A place that the function mentions."""

    text: str
    steps: list[Step]
    bits: int
    links: list[str]


@dataclass(frozen=True, slots=True)
class Variable:
    name: str
    shape: int
    places: list[Spot] = field(default_factory=list)


class Memory:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.shapes: list[Shape] = []
        self.variables: dict[object, Variable] = {}
        self._numbers: dict[Type | language.Type, int] = {}
        self._spots: dict[tuple[int, str], Spot] = {}

    def shape(self, type_: Type | language.Type) -> int:
        if type_ not in self._numbers:
            lowered = type_ if isinstance(type_, Type) else type_.lowered
            fields, element, length = None, None, 0
            if isinstance(type_, SequenceType | language.Array):
                element, length = self.shape(type_.element), type_.length
            elif isinstance(type_, StructType):
                fields = [
                    self._part(name, type_.fields[n], type_, n) for n, name in enumerate(type_.field_names)
                ]
            elif isinstance(type_, language.Struct):
                fields = [self._member(type_, member) for member in type_.members.values()]
            self._numbers[type_] = len(self.shapes)
            size, align = self.layout.size(lowered), self.layout.align(lowered)
            self.shapes.append(Shape(str(type_), 8 * size, align, fields, element, length))
        return self._numbers[type_]

    def _bits(self, type_: Type | language.Type) -> int:
        return self.shapes[self.shape(type_)].bits

    def _part(self, name: str, type_: Type | language.Type, whole: StructType, slot: int) -> Part:
        return Part(name, self.shape(type_), 8 * self.layout.offset(whole, slot), self._bits(type_))

    def _member(self, struct: language.Struct, member: language.Member) -> Part:
        unit = self._part(member.name, member.type, struct.lowered, member.slot)
        return Part(unit.name, unit.shape, unit.offset + member.shift, member.width or unit.bits)

    def _variable(self, key: object, name: str, type_: Type | language.Type) -> Variable:
        if key not in self.variables:
            self.variables[key] = Variable(name, self.shape(type_))
        return self.variables[key]

    def _mention(self, variable: Variable, steps: list[Step], bits: int, line: int | None) -> None:
        text = (f"({variable.name})" if variable.name[0] == "*" else variable.name) + "".join(
            x.text for x in steps
        )
        if (id(variable), text) not in self._spots:
            variable.places.append(self._spots.setdefault((id(variable), text), Spot(text, steps, bits, [])))
        if line is not None:
            self._spots[id(variable), text].links.append(keys.of_line(line))

    def read_source(self, function: s.Function) -> None:
        for variable in function.variables:
            if isinstance(variable.type, language.Array | language.Struct):
                self._variable(variable, variable.name, variable.type)
        selections = [node for node in function.nodes if isinstance(node, s.Dot | s.Subscript | s.Slice)]
        inner = {node.base for node in selections}
        for node in sorted(
            set(selections) - inner, key=lambda node: (node.at.line, node.at.column, node.at.length)
        ):
            steps: list[Step] = []
            bits, base = self._bits(node.type), s.owner(node)
            if isinstance(node, s.Dot) and node.member is not None and node.member.width:
                bits = node.member.width
            part: s.Expr = node
            while part is not base and isinstance(part, s.Projection):
                steps.append(self._source_step(part))
                part = part.base
            name = "*" + s.text_at(base.base.at) if isinstance(base, s.Star) else s.text_at(base.at)
            key = base.variable if isinstance(base, s.Name) else (name, base.type)
            self._mention(self._variable(key, name, base.type), steps[::-1], bits, node.at.line)

    def _source_step(self, node: s.Projection) -> Step:
        whole, type_ = node.base.type, str(node.type)
        if isinstance(node, s.Dot):
            assert isinstance(whole, language.Struct) and node.member is not None
            width = f" : {node.member.width}" if node.member.width else ""
            return Step(f".{node.name}", type_ + width, self._member(whole, node.member).offset)
        assert isinstance(whole, language.Array)
        stride = self._bits(whole.element)
        if isinstance(node, s.Slice):
            return Step(f"[{node.start}..{node.end}]", type_, node.start * stride)
        assert isinstance(node, s.Subscript)
        if node.constant is not None:
            return Step(f"[{node.constant}]", type_, node.constant * stride)
        index = s.text_at(node.index.at)
        return Step(f"[{index}]", type_, stride, index, whole.length)

    def read_code(self, func: Function) -> None:
        names: dict[tuple[Value, Type], str] = {(local, local.content): str(local) for local in func.locals}
        for reg, param in zip(func.params, func.signature.params, strict=True):
            if param.mode:
                names[reg, param.pointee] = "$" + spell_field(reg.name)
        for key, name in names.items():
            if isinstance(key[1], AggregateType):
                self._variable(key, name, key[1])
        for instr in func.instructions():
            if not isinstance(instr, PlaceInstr):
                continue
            root, steps = instr.place.root, list[Step]()
            name = names.get((instr.args[0], root), f"*{instr.args[0]}")
            key = (instr.args[0], root)
            for step, whole, position in instr.place.walk():
                if isinstance(step, Deref):
                    name, root, steps = "*" + name + "".join(x.text for x in steps), step.pointee, []
                    continue
                assert isinstance(whole, AggregateType)
                type_, index = str(project(whole, step)), instr.args[position]
                if isinstance(step, Field) and isinstance(whole, StructType):
                    text, number = "." + spell_field(whole.field_names[step.index]), step.index
                elif isinstance(step, Subslice):
                    text, number = f"[{step.start}..{step.end}]", step.start
                elif isinstance(index, Const):
                    text, number = f"[{index}]", index.bits
                else:
                    steps.append(
                        Step(f"[{index}]", type_, 8 * self.layout.offset(whole, 1), str(index), len(whole))
                    )
                    continue
                steps.append(Step(text, type_, 8 * self.layout.offset(whole, number)))
            if steps:
                variable = self._variable(key if name == names.get(key) else (name, root), name, root)
                self._mention(
                    variable, steps, self._bits(instr.place.type), keys.line_of(instr.location, func)
                )
