"""A profile: how often the blocks, edges and calls of a module ran. As a pass, it writes that into the IR.

    func @f() { br %c, a, b }
    =>
    func @f() count 100 hot 40 { br %c, a, b weights(99, 1) }

The other passes read only those weights and counts, through `analysis/frequency.py`.
"""

from __future__ import annotations

import hashlib
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from typing import Final

from irnb.ir import ops
from irnb.ir.function import Counts, Function
from irnb.ir.instructions import Call
from irnb.ir.module import Module
from irnb.passes.base import SSA, Log, ModulePass
from irnb.passes.profile.indirect_calls import promote_call
from irnb.support.diagnostics import Error
from irnb.support.names import spell

Site = tuple[str, int]  # a call: its block's name, and its number among the calls there

_HOT_SHARE: Final = 0.99  # of all executed instructions are in hot blocks
_AGAIN: Final = "profile this module again; in a list of passes, a profile comes first"


@dataclass(frozen=True, slots=True)
class FunctionCounts:
    """`text` and `shape` are digests: of all of the function, and of its blocks and edges alone."""

    text: str
    shape: str
    sizes: dict[str, int]  # of each block, in instructions
    blocks: Counter[str] = field(default_factory=Counter)
    edges: Counter[tuple[str, str]] = field(default_factory=Counter)
    callees: Counter[tuple[Site, str]] = field(default_factory=Counter)

    @classmethod
    def empty(cls, func: Function) -> FunctionCounts:
        return cls(_digest(str(func)), _shape(func), {block.name: len(block.instrs) for block in func.blocks})

    def __add__(self, other: FunctionCounts) -> FunctionCounts:
        blocks, edges = self.blocks + other.blocks, self.edges + other.edges
        return replace(self, blocks=blocks, edges=edges, callees=self.callees + other.callees)

    @property
    def executed(self) -> int:
        return sum(count * self.sizes[block] for block, count in self.blocks.items())


class Profile:
    """The counts of a run. `blocks`, `edges` and `calls` have a `Counter` for each function's name.

    `value` and `stdout` are those of the run. The sum of two profiles has the counts of both.
    """

    def __init__(
        self,
        abi: str | None,
        sources: dict[str, str],
        functions: dict[str, FunctionCounts],
        value: object,
        stdout: str,
    ) -> None:
        self._abi, self._sources, self._functions = abi, sources, functions
        self.value, self.stdout = value, stdout
        self.blocks = {name: each.blocks.copy() for name, each in functions.items()}
        self.edges = {name: each.edges.copy() for name, each in functions.items()}
        self.calls = {name: Counter[str]() for name in functions}
        for name, each in functions.items():
            for (_, callee), count in each.callees.items():
                self.calls[name][callee] += count

    def __repr__(self) -> str:
        executed = Counter({name: each.executed for name, each in self._functions.items()})
        total = executed.total()
        lines = [f"{count / total:7.1%}  @{spell(name)}" for name, count in executed.most_common(8) if count]
        return "\n".join([f"a profile of {total:,} IR instructions", *lines])

    def __add__(self, other: Profile) -> Profile:
        if not isinstance(other, Profile):
            return NotImplemented
        ours, theirs = ({name: each.text for name, each in p._functions.items()} for p in (self, other))
        if ours != theirs:
            raise Error("these are profiles of different modules, so they cannot be added")
        functions = {name: each + other._functions[name] for name, each in self._functions.items()}
        return Profile(self._abi, self._sources, functions, other.value, self.stdout + other.stdout)

    def as_pass(self) -> ModulePass:
        return ModulePass(
            "profile", SSA, self._apply, "Give the branches the weights that a profile counted."
        )

    def _apply(self, module: Module, log: Log) -> None:
        self._require_fresh(module)
        hot, known = self._least_hot_count(), self._functions
        fitting = {f: known[f.name] for f in module if f.name in known and known[f.name].shape == _shape(f)}
        for func, counts in fitting.items():
            names = list(counts.sizes)  # by block id, since clang numbers its names by the ABI
            func.counts = Counts(counts.blocks[names[0]], hot)
            func.graph_changed()
            _weigh_branches(func, counts, names, log)
            for call, callees in _indirect_calls(func, counts, names):
                if callees.total() >= hot:
                    promote_call(call, callees, log)

    def _require_fresh(self, module: Module) -> None:
        """For another ABI, clang makes other code of the same C. There the C itself must be the same."""
        known = self._functions
        if self._abi in (None, module.abi) or module.abi is None:
            gone = [name for name in known if not module.defines(name)]
            odd = [f for f in module if f.name not in known or known[f.name].text != _digest(str(f))]
        else:
            gone, odd = [] if any(map(module.defines, known)) else list(known), []
            if self._has_other_c(source_digests(module)):
                raise Error("the profile is stale: it was made from other C", hint=_AGAIN)
        if not odd and not gone:
            return
        if any(func.counts is not None for func in module):
            raise Error(
                "the profile is stale: this module has been guided by a profile already",
                hint="it keeps those counts, so it needs no profile now",
            )
        if not odd:
            raise Error(f"the profile is stale: the module no longer has @{spell(gone[0])}", hint=_AGAIN)
        problem = "has changed since it was made" if odd[0].name in known else "is not in it"
        raise Error(f"the profile is stale: @{spell(odd[0].name)} {problem}", odd[0].location, _AGAIN)

    def _has_other_c(self, theirs: dict[str, str]) -> bool:
        """Whether a file was edited, or none is the same. An ABI may include some headers of its own."""
        ours = self._sources
        is_edited = any(theirs.get(name, digest) != digest for name, digest in ours.items())
        return is_edited or (bool(ours and theirs) and {*ours.values()}.isdisjoint(theirs.values()))

    def _least_hot_count(self) -> int:
        functions = self._functions.values()
        blocks = [(count, each.sizes[block]) for each in functions for block, count in each.blocks.items()]
        left = _HOT_SHARE * sum(each.executed for each in functions)
        for count, size in sorted(blocks, reverse=True):
            left -= count * size
            if left <= 0:
                return max(count, 2)  # what runs once is never worth more code
        return 2


def source_digests(module: Module) -> dict[str, str]:
    """Of each file of C that the module's functions come from, by its name."""
    if module.recipe is None:
        return {}
    sources = [source for source, _ in module.recipe.files]
    sources += [func.location.source for func in module if func.location]
    return {name: _digest(text) for name, text in {each.name: each.text for each in sources}.items()}


def _weigh_branches(func: Function, counts: FunctionCounts, names: list[str], log: Log) -> None:
    """Cases that share a target share its count. A branch that never ran keeps the weights that it has."""
    for block, name in zip(func.blocks, names, strict=True):
        last = block.terminator
        if last.op in (ops.BR, ops.SWITCH) and counts.blocks[name]:
            weights = [-(-counts.edges[name, names[to.id]] // to.preds[block]) for to in last.targets]
            if any(weights):
                log.note(last, "the profile counted each way")
                last.set_weights(weights)


def _indirect_calls(
    func: Function, counts: FunctionCounts, names: list[str]
) -> list[tuple[Call, Counter[str]]]:
    """Each with how often it reached each callee."""
    callees: dict[Site, Counter[str]] = defaultdict(Counter)
    for (site, callee), count in counts.callees.items():
        callees[site][callee] = count
    return [
        (call, callees[name, n])
        for block, name in zip(func.blocks, names, strict=True)
        for n, call in enumerate(instr for instr in block.instrs if isinstance(instr, Call))
        if call.callee is None
    ]


def _shape(func: Function) -> str:
    return _digest(repr([[succ.id for succ in block.succs] for block in func.blocks]))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "backslashreplace")).hexdigest()[:24]
