"""The verifier: every violation of structure, types, phis and dominance, all at once."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from itertools import chain
from typing import Final

from irnb.ir.checks.dominance import dominator_tree, floating_behind, reverse_postorder
from irnb.ir.checks.typecheck import complaints, shape_of
from irnb.ir.function import Block, Form, Function
from irnb.ir.instructions import Instr, Phi, Terminator
from irnb.ir.module import Global, Module
from irnb.ir.types import PTR, VOID, IntType
from irnb.ir.values import Local, Reg, Symbol, Value
from irnb.support.diagnostics import Diagnostic, Error, Location, did_you_mean, in_source_order
from irnb.support.names import spell

MAX_OBJECT_SIZE: Final = 1 << 30


def verify(module: Module) -> list[Diagnostic]:
    """Every violation in the module; an empty list when it is sound."""
    found = [problem for g in module.globals.values() for problem in verify_global(g, module)]
    found += verify_roots(module)
    for func in module:
        found += verify_function(func)
    return in_source_order(found)


def check(module: Module) -> None:
    """Raise `Error` unless the module is sound. A function is verified again only after an edit."""
    edited = [func for func in module if func.verified_version != func.version]
    well_typed: set[Hashable] = set()
    if (
        any(verify_function(func, well_typed) for func in edited)
        or any(verify_global(g, module) for g in module.globals.values())
        or verify_roots(module)
    ):
        raise Error(verify(module))


def verify_function(func: Function, well_typed: set[Hashable] | None = None) -> list[Diagnostic]:
    """`well_typed` has the shapes of instructions that have passed, in this module, and gains more."""
    problems = _Verifier(func).run(set() if well_typed is None else well_typed)
    func.verified_version = -1 if problems else func.version
    return problems


def undeclared_symbol(name: str, module: Module, location: Location | None) -> Diagnostic:
    hint = did_you_mean(name, chain(module.functions, module.globals), "@")
    hint = hint or f"declare a library function as: extern func @{spell(name)}(...) -> ..."
    return Diagnostic(f"@{spell(name)} is not declared", location, hint)


def verify_global(variable: Global, module: Module) -> list[Diagnostic]:
    if module.layout.size(variable.type) > MAX_OBJECT_SIZE:
        return [Diagnostic(f"@{spell(variable.name)} is larger than 1 GiB", variable.location)]
    contents, found = variable.contents(module.layout), []
    if variable.common and (contents.addresses or any(contents.data)):
        found.append(Diagnostic(f"the common @{spell(variable.name)} must be zero", variable.location))
    for _, target in contents.addresses:
        if target.name not in module:
            found.append(undeclared_symbol(target.name, module, variable.location))
        elif target.name in module.globals and module.globals[target.name].thread_local:
            message = f"an initializer cannot hold the address of the thread-local @{spell(target.name)}"
            found.append(Diagnostic(message, variable.location))
    return found


def verify_roots(module: Module) -> list[Diagnostic]:
    """Check the constructors, destructors and aliases."""
    found = []
    for each in (*module.constructors, *module.destructors):
        func = module.functions.get(each.function)
        if func is None or func.is_external:
            problem = "must be a function that this module defines"
        elif func.params or not (func.signature.result is VOID or isinstance(func.signature.result, IntType)):
            problem = "must take no parameters, and return nothing or an integer"
        else:
            continue
        message = f"as a constructor or destructor, @{spell(each.function)} {problem}"
        found.append(Diagnostic(message, each.location))
    for name, alias in module.aliases.items():
        if not module.defines(alias.target.name):
            message = f"the alias @{spell(name)} must stand for something that this module defines"
            found.append(Diagnostic(message, alias.location))
        elif name in module.globals or module.defines(name):
            found.append(Diagnostic(f"@{spell(name)} is defined twice", alias.location))
        elif name in module.functions and alias.target.name not in module.functions:
            message = f"@{spell(name)} is declared as a function, so it cannot stand for a global"
            found.append(Diagnostic(message, alias.location))
    return found


class _Verifier:
    def __init__(self, func: Function) -> None:
        self.func = func
        self.found: list[Diagnostic] = []
        self.instrs = list(func.instructions())
        results = [instr.result for instr in self.instrs if instr.result is not None]
        self.definitions: Counter[Value] = Counter(func.params + results)
        self.is_single_assignment = len(self.definitions) == len(func.params) + len(results)

    def run(self, well_typed: set[Hashable]) -> list[Diagnostic]:
        func = self.func
        graph_is_sound = False not in [self._check_block(block) for block in func.blocks]
        known = {*self.definitions, *func.locals}
        for instr in self.instrs:
            if (shape := shape_of(instr)) not in well_typed:
                problems = list(complaints(instr))
                for message, hint in problems:
                    self._report(instr, message, hint)
                if shape is not None and not problems:
                    well_typed.add(shape)
            for arg in instr.args:
                if arg.uses is not None:
                    is_sound = arg in known and instr in arg.uses
                else:
                    is_sound = type(arg) is not Symbol or arg.name in func.module
                if not is_sound:
                    self._check_operands(instr)
                    break
        self._check_form()
        if sum(func.module.layout.size(local.content) for local in func.locals) > MAX_OBJECT_SIZE:
            self._report(func.entry, f"the locals of @{spell(func.name)} take more than 1 GiB")
        if graph_is_sound:
            self._check_dominance()
            self._check_assignment()
        return self.found

    def _report(self, where: Instr | Block, message: str, hint: str = "") -> None:
        if where.location is None:
            block = where if isinstance(where, Block) else where.block
            message = f"in @{spell(self.func.name)}, {block or 'floating'}: {message}"
        self.found.append(Diagnostic(message, where.location, hint))

    def _check_block(self, block: Block) -> bool:
        """Report on one block, and tell whether its edges can be followed."""
        blocks, instrs, sound = self.func.blocks, block.instrs, True
        if not isinstance(block.last, Terminator):
            hint = "end it with jmp, br, switch, ret, trap or unreachable"
            self._report(block, f"block {block} has no terminator", hint)
        if block is blocks[0] and block.preds:
            hint = "start the function with a block that only jumps here"
            self._report(block, f"the entry block {block} cannot be jumped to", hint)
        for instr in instrs:
            if type(instr) is Instr:
                continue
            if isinstance(instr, Phi):
                if instr.prev is not None and not isinstance(instr.prev, Phi):
                    self._report(instr, "a phi must come before the other instructions of its block")
                self._check_phi(instr, block)
            elif isinstance(instr, Terminator):
                if instr.next is not None:
                    message = f"this comes after the {instr.op} that ends block {block}"
                    self._report(instr.next, message, "start a new block with a label")
                    sound = False
                for target in instr.targets:
                    if target.id >= len(blocks) or blocks[target.id] is not target:
                        self._report(instr, f"{target} is not a block of this function")
                        sound = False
        return sound

    def _check_phi(self, phi: Phi, block: Block) -> None:
        if not block.preds and block is self.func.entry:
            self._report(phi, "the entry block cannot have a phi")
            return
        if len(phi.blocks) == len(block.preds) and block.preds.keys() == set(phi.blocks):
            return
        named = Counter(phi.blocks)
        for pred, count in named.items():
            if pred not in block.preds:
                self._report(
                    phi, f"{phi.result} has an input from {pred}, which is not a predecessor of {block}"
                )
            elif count > 1:
                self._report(phi, f"{phi.result} has {count} inputs from {pred}")
        for pred in block.preds:
            if pred not in named:
                self._report(phi, f"{phi.result} has no input from the predecessor {pred}")

    def _check_operands(self, instr: Instr) -> None:
        func = self.func
        for arg in dict.fromkeys(instr.args):
            if isinstance(arg, Reg) and arg not in self.definitions:
                self._report(instr, f"{arg} is not defined")
            elif isinstance(arg, Local) and arg not in func.locals:
                self._report(instr, f"{arg} is not a local of this function")
            elif isinstance(arg, Symbol) and arg.name not in func.module:
                self.found.append(undeclared_symbol(arg.name, func.module, instr.location))
            elif arg.uses is not None and instr not in arg.uses:
                self._report(instr, f"{arg} does not know of this use", "edit operands with set_arg")

    def _check_form(self) -> None:
        func = self.func
        fixed = {reg for reg, p in zip(func.params, func.signature.params, strict=True) if p.mode}
        for reg, param in zip(func.params, func.signature.params, strict=True):
            if (param.passing.byval is not None or param.passing.sret) and reg.type is not PTR:
                self._report(func.entry, f"{reg} is {param.passing}, so it must be a ptr")
        for instr in () if self.is_single_assignment else self.instrs:
            if instr.result in fixed:
                self._report(instr, f"{instr.result} is the address of a place, and cannot be assigned")
            elif func.form is not Form.LINEAR and instr.result and self.definitions[instr.result] > 1:
                self._report(instr, f"{instr.result} is defined twice, in the {func.form.value} form")
        for instr in func.floating:
            if func.form is not Form.SEA:
                self._report(instr, f"{instr.result} floats, in the {func.form.value} form")
            elif not instr.op.pure:
                self._report(instr, f"{instr.op} cannot float: it {instr.op.effect.value}")

    def _check_dominance(self) -> None:
        """The definition of a register that has only one must come before each use."""
        distant = self._distant_uses()
        if not distant and not self.func.floating:
            return
        tree = dominator_tree(self.func)
        position = {instr: n for n, instr in enumerate(self.instrs)}
        # For each register, the pinned instruction that must have run before it can be read.
        needs: dict[Value, Instr] = {
            instr.result: instr
            for instr in self.instrs
            if instr.result is not None and instr.block and self.definitions[instr.result] == 1
        }

        def precedes(a: Instr, b: Instr) -> bool:
            if a.block is b.block:
                return position[a] < position[b]
            return tree.dominates(a.parent, b.parent)

        misplaced: set[Value] = set()  # floating nodes whose inputs are never all available
        done: set[Instr] = set()
        for node in floating_behind([i.result for i in self.func.floating if i.result], set()):
            for arg in node.args:
                if arg.instr in self.func.floating and arg.instr not in done:
                    self._report(node, f"{node.result} depends on itself, with no phi between")
                mine, theirs = needs.get(node.reg), needs.get(arg)
                if theirs is not None and (mine is None or precedes(mine, theirs)):
                    needs[node.reg] = theirs
                elif mine and theirs and mine is not theirs and not precedes(theirs, mine):
                    misplaced.add(node.reg)
                if arg in misplaced:
                    misplaced.add(node.reg)
            done.add(node)

        for instr, arg, pred in distant:
            if (source := needs.get(arg)) is None or not tree.reaches(instr.parent):
                continue
            if pred is not None:
                if pred not in instr.parent.preds or not tree.reaches(pred):
                    continue
                available = tree.dominates(source.parent, pred)
            else:
                available = precedes(source, instr)
            if not available or arg in misplaced:
                message = f"the definition of {source.result} does not dominate this use"
                self._report(instr, message, f"some path reaches here before {arg} has a value")

    def _distant_uses(self) -> list[tuple[Instr, Value, Block | None]]:
        """The uses of registers that are not defined just above them. A phi's come with their edge."""
        found: list[tuple[Instr, Value, Block | None]] = []
        params = set(self.func.params)
        for block in self.func.blocks:
            above: set[Value | None] = set()
            for instr in block.instrs:
                if type(instr) is Phi:
                    found += [(instr, arg, pred) for pred, arg in instr.inputs]
                else:
                    for arg in instr.args:
                        if type(arg) is Reg and arg not in above and arg not in params:
                            found.append((instr, arg, None))
                above.add(instr.result)
        return found

    def _check_assignment(self) -> None:
        """A register with several definitions must have met one on every path to a use."""
        if self.is_single_assignment:
            return
        several = [reg for reg, n in self.definitions.items() if n > 1 and reg not in self.func.params]
        if not several:
            return
        bit: dict[Value | None, int] = {reg: 1 << n for n, reg in enumerate(several)}
        order = reverse_postorder(self.func)
        assigned_in = dict.fromkeys(order, 0)
        for block in order:
            for instr in block.instrs:
                assigned_in[block] |= bit.get(instr.result, 0)
        at_end = dict.fromkeys(self.func.blocks, -1)

        def at_start(block: Block) -> int:
            known = 0 if block is self.func.entry else -1
            for pred in block.preds:
                known &= at_end[pred]
            return known

        changed = True
        while changed:
            changed = False
            for block in order:
                known = at_start(block) | assigned_in[block]
                changed |= known != at_end[block]
                at_end[block] = known
        for block in order:
            known = at_start(block)
            for instr in block.instrs:
                for index, arg in enumerate(instr.args):
                    there = at_end.get(instr.blocks[index], -1) if isinstance(instr, Phi) else known
                    if bit.get(arg, 0) & ~there:
                        self._report(instr, f"{arg} may be used here before it is assigned")
                known |= bit.get(instr.result, 0)
