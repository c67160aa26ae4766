"""A witness from Z3 as Python values, and as a scenario for the interpreter."""

from __future__ import annotations

from dataclasses import replace

import z3

from irnb.ir.semantics.meaning import HIGH
from irnb.ir.types import PTR
from irnb.ir.values import to_signed
from irnb.research.counterexample import Pointer
from irnb.research.prover.refinement import Runs
from irnb.research.prover.replay import visible
from irnb.research.prover.scenarios import MAX_OBJECT_SIZE, Scenario
from irnb.research.prover.solver import Witness
from irnb.research.prover.values import LOCAL, OBJECT_BITS, Expr, Scalar, Symbolic


class WitnessReader:
    """An object without a name is called after the first argument that points to its start."""

    def __init__(self, witness: Witness, runs: Runs) -> None:
        self.witness, self.runs, self.objects, self.universe = witness, runs, runs.objects, runs.universe
        self._labels = {id_: "@" + name for id_, name in self.objects.names.items()}
        self._buffers: dict[str, int] = {}
        params = runs.old.subject.func.params
        self._args = tuple(
            self._argument(value, reg.name) for value, reg in zip(runs.args, params, strict=True)
        )
        self.scenarios = self._scenarios()

    def value(self, value: Symbolic) -> object:
        """As `irnb.run` gives it, but with pointers that know their object."""
        if not isinstance(value, Scalar):
            return tuple(map(self.value, value))
        if value.type is PTR and not self.witness.holds(value.poison):
            return self.pointer(value.object, value.term, "block")
        return visible(self.witness.datum(value, self.universe), value.type)

    def pointer(self, object_: Expr, offset: Expr, hint: str) -> Pointer | int:
        witness, universe = self.witness, self.universe
        id_ = witness.integer(object_)
        if not id_:
            return witness.integer(offset)
        if witness.holds(
            z3.And(universe.base(object_) + offset == 0, z3.UGT(offset, universe.size(object_)))
        ):
            return 0
        if id_ not in self._labels:
            hint = hint if id_ < LOCAL else "allocation" if id_ in self.objects.heap else "local"
            taken = set(self._labels.values())
            taken |= {reg.name for reg in self.runs.old.subject.func.params if hint == "block"}
            self._labels[id_] = next(
                each for n in range(len(taken) + 1) if (each := f"{hint}{n or ''}") not in taken
            )
            if id_ < LOCAL:
                self._buffers[self._labels[id_]] = min(
                    MAX_OBJECT_SIZE, witness.integer(universe.size(object_))
                )
        return Pointer(self._labels[id_], to_signed(witness.integer(offset), universe.pointer_bits))

    def address(self, label: str) -> int:
        id_ = next(id_ for id_, each in self._labels.items() if each == label)
        return self.witness.integer(self.universe.base(z3.BitVecVal(id_, OBJECT_BITS)))

    def _argument(self, value: Symbolic, name: str) -> object:
        if not isinstance(value, Scalar):
            return tuple(self._argument(member, name + "_") for member in value)
        if value.type is PTR and not self.witness.holds(value.poison):
            lends_name = not name.isdigit() and not self.witness.integer(value.term)
            return self.pointer(value.object, value.term, name if lends_name else "block")
        return self.witness.datum(value, self.universe)

    def _scenarios(self) -> list[Scenario]:
        """First with globals as they are initialized; then with what Z3 put in the exported ones."""
        witness, objects = self.witness, self.objects
        contents = dict(sorted(self._contents().items(), key=lambda pair: isinstance(pair[1], Pointer)))
        buffers = dict(self._buffers)
        plain = {at: content for at, content in contents.items() if at.object in buffers}
        has_refused = any(map(witness.holds, objects.hazards))
        constants = tuple(
            label
            for id_, label in self._labels.items()
            if label in buffers and has_refused and witness.holds(objects.is_read_only(id_))
        )
        return [
            Scenario(self._args, buffers, each, constants)
            for each in ([plain] if plain == contents else [plain, contents])
        ]

    def _contents(self) -> dict[Pointer, int | Pointer]:
        witness, objects, module = self.witness, self.objects, self.runs.old.module
        word = module.layout.pointer_size
        contents: dict[Pointer, int | Pointer] = {}
        for at, kind in objects.read_on_entry:
            id_, offset, cell = witness.integer(at.object), witness.integer(at.term), objects.outside(at)
            variable = module.globals.get(objects.names.get(id_, ""))
            if variable is not None and not variable.internal and id_ not in objects.constants:
                size = module.layout.size(variable.type)
            else:
                size = self._buffers.get(self._labels.get(id_, ""), 0)
            if offset + (word if kind else 1) > size:
                continue
            where = Pointer(self._labels[id_], offset)
            if kind is None:
                contents.setdefault(
                    where, witness.integer(cell.poison) << HIGH | witness.integer(cell.bits & ~cell.poison)
                )
                continue
            parts = [objects.outside(replace(at, term=at.term + n)).bits for n in range(word)]
            address = objects.offset(int.from_bytes(bytes(map(witness.integer, parts)), "little"))
            target = self.pointer(cell.object, address - self.universe.base(cell.object), "block")
            if isinstance(target, Pointer):
                contents[where] = target
        return contents
