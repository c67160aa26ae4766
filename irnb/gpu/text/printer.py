"""A kernel as text that reads back with the same behaviour."""

from __future__ import annotations

import re
from collections import Counter

from irnb.gpu.arithmetic import BOOL, F32, I32, U32
from irnb.gpu.descriptor import BinOp, MemoryClass, UnOp
from irnb.gpu.descriptor import KernelOpKind as Kind
from irnb.gpu.shapes import ARITHMETIC, IDS, IFS, LEAVES, LOADS, PURE, REMOVABLE, SHAPES, STORES
from irnb.gpu.text import words
from irnb.gpu.tree import Body, Buffer, Node, Tree
from irnb.gpu.typecheck import COMPARISONS, SHIFTS
from irnb.ir.semantics import floats
from irnb.support.names import Namer, quote_text

_WORD = re.compile(words.WORD)
_BUILT_INS = {kind: word for word, kind in (words.THREAD_IDS | words.SUBGROUP).items()}
_MODES = {meaning: word for word, meaning in words.MODES.items()}
_TIGHTEST = 99
_MAX_DEPTH = 8  # how far expressions are nested before a part gets a name


def format_kernel(tree: Tree) -> str:
    return _Printer(tree).text()


def describe(node: Node) -> str:
    """One op on one line, for a report or a trace."""
    return _Phrases().statement(node)


def _spell(name: str) -> str:
    return name if _WORD.fullmatch(name) and name not in words.RESERVED else quote_text(name)


def _is_scalar(node: Node) -> bool:
    """Whether it reads a parameter such as `a: f32`."""
    if node.kind is not Kind.LOAD_CONSTANT or not node.buffer.uniform or node.buffer.count != 1:
        return False
    return node.args[0].is_literal and not node.args[0].number


class _Phrases:
    """Spells ops with no knowledge of the rest of the kernel."""

    def __init__(self) -> None:
        self.depth = 0

    def label(self, node: Node) -> str:
        """The name of a loop's index or of a carrier."""
        return _spell(str(node.detail or "i"))

    def known_as(self, node: Node) -> str | None:
        """The name by which an operand is read, or None if it is spelled out."""
        if node.name:
            return _spell(node.name)
        return "..." if self.depth > 3 and node.args else None

    def statement(self, node: Node) -> str:
        args = node.args
        match node.kind:
            case kind if kind in STORES:
                return f"{self._element(node)} = {self.operand(args[1], typed=True)}"
            case kind if kind in IFS:
                return f"if {self.operand(args[0])}"
            case Kind.FOR_LOOP:
                return f"for {self.label(node)} in {self.operand(args[0])}..{self.operand(args[1])}"
            case Kind.LOOP_CARRIER_INIT:
                return f"var {self.label(node)} = {self.operand(args[0])}"
            case Kind.LOOP_CARRIER_END:
                return f"{self.label(node.owner)} = {self.operand(args[0], typed=True)}"
            case Kind.BARRIER:
                return f"barrier({node.detail or ''})"
            case Kind.RETURN | Kind.BLOCK | Kind.REGION:
                return node.kind.value
        return self.expression(node, False)[0]

    def operand(self, node: Node, rank: int = 0, typed: bool = False) -> str:
        """`typed` says that the context gives a bare integer its type."""
        if (name := self.known_as(node)) is not None:
            return name
        self.depth += 1
        text, own_rank = self.expression(node, typed)
        self.depth -= 1
        return f"({text})" if own_rank < rank else text

    def expression(self, node: Node, typed: bool) -> tuple[str, int]:
        op = node.detail
        if isinstance(op, BinOp) and op in words.PRECEDENCE:
            (a, b), rank = node.args, words.PRECEDENCE[op]
            # Nobody remembers how shifts and bit operations rank, so their operands get brackets.
            least = (
                _TIGHTEST if words.PRECEDENCE[BinOp.BIT_OR] <= rank <= words.PRECEDENCE[BinOp.SHL] else rank
            )
            left = self.operand(a, min(least + 1, _TIGHTEST) if op in COMPARISONS else least)
            right = self.operand(b, min(least + 1, _TIGHTEST), typed=op not in SHIFTS)
            return f"{left} {words.MARKS[op]} {right}", rank
        return self._atom(node, typed), _TIGHTEST

    def _atom(self, node: Node, typed: bool) -> str:
        match node.kind:
            case Kind.LITERAL:
                return _literal(node, typed)
            case Kind.COPY:
                return self.operand(node.args[0], _TIGHTEST)
            case kind if kind in _BUILT_INS:
                return _BUILT_INS[kind] + (f".{words.AXES[node.number]}" if kind in IDS else "")
            case Kind.BUFFER_LENGTH:
                return f"len({_spell(node.buffer.name)})"
            case Kind.LOOP_INDEX | Kind.LOOP_CARRIER:
                return self.label(node.owner)
            case kind if kind in LOADS:
                return self._element(node)
            case Kind.ATOMIC:
                values = ", ".join(self.operand(arg, typed=True) for arg in node.args[1:])
                return f"{node.detail}({self._element(node)}, {values})"
            case Kind.UN_OP if node.detail in words.MARKS:
                inner = self.operand(node.args[0], _TIGHTEST)
                if node.detail is UnOp.NEGATE and node.type is U32 and self._is_bare(node.args[0]):
                    inner = f"u32({inner})"  # a minus would make bare integers signed
                return words.MARKS[node.detail] + (f"({inner})" if inner[0].isdigit() else inner)
        return f"{node.detail or node.kind}({', '.join(self.operand(arg) for arg in node.args)})"

    def _is_bare(self, node: Node) -> bool:
        """Whether its text may consist of bare integers."""
        return self.known_as(node) is None and (node.is_literal or node.kind in ARITHMETIC)

    def _element(self, node: Node) -> str:
        index = "" if _is_scalar(node) else f"[{self.operand(node.args[0])}]"
        component = f".{words.COMPONENTS[node.number]}" if node.buffer.width > 1 else ""
        return _spell(node.buffer.name) + index + component


def _literal(node: Node, typed: bool) -> str:
    value = node.literal.value
    if node.type is BOOL:
        return str(value).lower()
    if node.type is F32:
        return floats.shortest(value, 32)
    return f"{value}i" if node.type is I32 and not typed else str(value)


class _Printer(_Phrases):
    def __init__(self, tree: Tree) -> None:
        super().__init__()
        self.tree = tree
        self.uses = Counter(arg for node in tree.body.walk() for arg in node.args)
        self.namer = Namer("_")
        for buffer in tree.buffers:
            self.namer.claim(buffer.name)
        self.names: dict[Node, str] = {}
        self.lines: list[str] = []

    def text(self) -> str:
        tree, size = self.tree, list(self.tree.size)
        while len(size) > 1 and size[-1] == 1:
            size.pop()
        parameters = ", ".join(map(_declaration, tree.bound))
        self.lines.append(
            f"kernel {_spell(tree.name)}({parameters}) workgroup({', '.join(map(str, size))}) {{"
        )
        self.lines += [f"  {buffer.binding.memory_class} {_declaration(buffer)}" for buffer in tree.shared]
        self._body(tree.body, "  ")
        return "\n".join([*self.lines, "}", ""])

    def label(self, node: Node) -> str:
        if node not in self.names:
            self.names[node] = _spell(self.namer.claim(str(node.detail or "i")))
        return self.names[node]

    def known_as(self, node: Node) -> str | None:
        return self.names.get(node)

    def _inlined(self, body: Body) -> set[Node]:
        """The values to spell where they are used. A read never moves past an effect."""
        effects, count = {}, 0
        for node in body.nodes:
            effects[node] = count
            if node.kind not in REMOVABLE:
                count += 1
        inlined: set[Node] = set()
        places: dict[Node, tuple[int, int]] = {}  # the effects before, and the depth of, a value's use
        for node in reversed(body.nodes):
            when, depth = places.get(node, (-1, _MAX_DEPTH))
            once = self.uses[node] == 1 and depth < _MAX_DEPTH and node.kind in REMOVABLE
            movable = once and (node.kind in PURE or when == effects[node])
            if not node.name and (movable or (self.uses[node] and (node.kind in LEAVES or _is_scalar(node)))):
                inlined.add(node)
            else:
                when, depth = effects[node], 0
            places.update(dict.fromkeys(node.args, (when, depth + 1)))
        return inlined

    def _body(self, body: Body, indent: str) -> None:
        inlined = self._inlined(body)
        for node in body.nodes:
            if node in inlined:
                continue
            text = self.statement(node)
            if SHAPES[node.kind].gives_value and (node.kind is not Kind.ATOMIC or self.uses[node]):
                self.names[node] = _spell(
                    self.namer.claim(node.name or f"v{'' if node.id is None else node.id}")
                )
                text = f"let {self.names[node]} = {text}"
            for child in node.bodies:
                self.lines.append(indent + ("{" if not node.args else text + " {"))
                self._body(child, indent + "  ")
                text = "} else"
            self.lines.append(indent + ("}" if node.bodies else text))


def _declaration(buffer: Buffer) -> str:
    binding = buffer.binding
    if buffer.uniform and buffer.count == 1:
        return f"{_spell(buffer.name)}: {binding.element_type}"
    mode = "" if buffer.shared else "uniform " if buffer.uniform else "const "
    if binding.memory_class is MemoryClass.GLOBAL:
        mode = _MODES[binding.memory_class, binding.visibility] + " "
    return f"{_spell(buffer.name)}: {mode}{binding.element_type}[{buffer.count or ''}]"
