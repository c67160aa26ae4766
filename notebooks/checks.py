"""The checks of the tutorials' exercises. Each prints its verdict, and never stops a notebook."""

from __future__ import annotations

import functools
import random
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import ParamSpec

from IPython import get_ipython

import irnb
from irnb.ir import Function, Module

Answer = ParamSpec("Answer")
_BUDGET = 100_000  # instructions: far more than any answer needs, and soon spent by an endless loop


class NotYetError(Exception):
    """What is still wrong with an answer."""


def _check(judge: Callable[Answer, str]) -> Callable[Answer, None]:
    """`judge` returns what to say of a right answer."""

    @functools.wraps(judge)
    def report(*args: Answer.args, **kwargs: Answer.kwargs) -> None:
        try:
            _require_fresh_answer(judge.__name__)
            print("✓ Right.", judge(*args, **kwargs))
        except (NotYetError, irnb.Error) as error:
            print("✗ Not yet:", error)
        except Exception as error:  # noqa: BLE001  # an answer may be any Python at all
            print(f"✗ Not yet: {type(error).__name__}: {error}")

    return report


def _require_fresh_answer(check: str) -> None:
    """A cell that fails binds nothing, so its name may still hold the answer before."""
    shell = get_ipython()
    if shell is None or shell.history_manager is None:
        return
    *earlier, current = shell.history_manager.input_hist_raw
    call = re.search(rf"\b{check}\((.*)\)", current)
    for name in re.findall(r"(?<![\w.])[^\W\d]\w*", call[1]) if call else ():
        binds = re.compile(rf"^(?:\s*%%\w+(?: .*)? {name}(?!\S)|def {name}\b|{name} *=)", re.MULTILINE)
        latest = max((number for number, cell in enumerate(earlier) if binds.search(cell)), default=0)
        _require(
            latest not in getattr(shell.history_manager, "exceptions", ()),  # IPython 8 keeps none
            f"the cell that defines `{name}` has failed. Mend it, and run it again",
        )


def _require(holds: object, otherwise: str) -> None:
    if not holds:
        raise NotYetError(otherwise)


def _value(module: Module, name: str, *args: object) -> object:
    return irnb.run(module, name, *args, max_instructions=_BUDGET).value


def _agrees(
    module: Module, name: str, model: Callable[..., object], inputs: Iterable[tuple[int, ...]]
) -> None:
    for args in inputs:
        got, wanted = _value(module, name, *args), model(*args)
        _require(got == wanted, f"{name}({', '.join(map(str, args))}) gives {got}, and should give {wanted}")


def _proves(wanted: Function, yours: Function) -> None:
    verdict = irnb.equivalent(wanted, yours)
    if found := verdict.counterexample:
        inputs = ", ".join(f"{name} = {value}" for name, value in found.inputs.items())
        raise NotYetError(f"with {inputs}, yours gives {found.after}, and should give {found.before}".lower())
    _require(verdict, f"the prover's verdict is: {verdict}")


def _opcodes(func: Function, in_loops: bool = False) -> list[str]:
    loops = irnb.cfg(func).nodes(data="loops")
    return [i.opcode for i in func.instructions() if not in_loops or (i.block and loops[i.block.name])]


def _avoids(func: Function, *opcodes: str) -> None:
    found = sorted({*_opcodes(func)} & {*opcodes})
    _require(not found, f"@{func.name} still has {' and '.join(found)}")


def _single_passes(passes: Sequence[str], most: int) -> None:
    _require(not isinstance(passes, str), 'give a list of names, such as ["fold", "dce"]')
    _require(len(passes) <= most, f"that is {len(passes)} passes, and at most {most} are allowed")
    for name in passes:
        _require(
            name.replace("-", "").isalpha() and name.islower(), f"{name} is not the name of a single pass"
        )


# 1. The tour


@_check
def collatz(module: Module) -> str:
    _agrees(
        module, "step", lambda n: 3 * n + 1 if n % 2 else n // 2, [(n,) for n in (*range(1, 40), 2**40 + 1)]
    )
    return "Now take --quiet away, and see whether your branch survives O2."


@_check
def few_passes(module: Module, passes: Sequence[str]) -> str:
    _single_passes(passes, 3)
    _avoids(irnb.optimize(module, passes)["checksum"], "urem", "load", "store")
    return "One pass keeps the variables in registers, and one multiplies in place of dividing."


# 2. Blocks, dominators and SSA


@_check
def frontier(yours: Callable[..., Iterable[str]]) -> str:
    import networkx as nx

    dice, sizes = random.Random(0), [size for size in range(2, 10) for _ in range(12)]
    for size in sizes:  # the smallest graph that shows a mistake is the easiest to learn from
        blocks = ["entry", *"abcdefgh"[: size - 1]]
        graph = nx.DiGraph((dice.choice(blocks[:n]), blocks[n]) for n in range(1, size))
        graph.add_edges_from((dice.choice(blocks), dice.choice(blocks[1:])) for _ in range(size // 2))
        edges = ", ".join(f"{a}→{b}" for a, b in graph.edges)
        for block, wanted in nx.dominance_frontiers(graph, "entry").items():
            got = set(yours(graph.copy(), block))
            _require(
                got == wanted, f"in {edges}, the frontier of {block} is {sorted(wanted)}, not {sorted(got)}"
            )
    return f"It agrees with networkx on {len(sizes)} graphs."


@_check
def ssa_fib(module: Module) -> str:
    func, numbers = module["fib"], [0, 1]
    assigned = [*func.params, *(instr.result for instr in func.instructions() if instr.result)]
    again = sorted({str(reg) for reg in assigned if assigned.count(reg) > 1})
    _require(not again, f"these are assigned more than once: {', '.join(again)}")
    _avoids(func, "copy", "call", "store", "place_write")
    while len(numbers) < 30:
        numbers.append(numbers[-1] + numbers[-2])
    _agrees(module, "fib", numbers.__getitem__, [(n,) for n in range(len(numbers))])
    return "The copies have vanished into the phis."


# 3. The sea of nodes


@_check
def optimism(module: Module) -> str:
    def is_constant(passes: str) -> bool:
        returns = [i for i in irnb.optimize(module, passes)["f"].instructions() if i.opcode == "ret"]
        return not any(instr.uses() for instr in returns)

    results = {_value(module, "f", n) for n in range(8)}
    _require(len(results) == 1, f"f does not always return the same number: it gave {results}")
    _require(not is_constant("fold,simplify-cfg,dce," * 4 + "fold"), "folding alone finds the constant")
    _require(is_constant("sccp,simplify-cfg,dce"), "sccp does not find the constant either")
    return "Only by assuming the answer can a compiler prove it."


@_check
def code_motion(module: Module) -> str:
    def energy(n: int, m: int, g: int, h: int) -> float:
        return sum(range(n)) * m * g * h

    _agrees(module, "energy", energy, [(0, 2, 3, 5), (4, 2, 3, 5), (9, 7, 11, 13)])
    count = _opcodes(irnb.optimize(module, "gcm")["energy"], in_loops=True).count("fmul")
    _require(count <= 1, f"the loop still has {count} fmul instructions")
    return "The products that do not depend on i now run once."


# 4. Places and aliasing


@_check
def no_store_in_loop(module: Module) -> str:
    import numpy as np

    total, data = np.array([1000], np.int32), np.arange(1, 101, dtype=np.int32) ** 2
    wanted = total[0] + data.sum()
    _value(module, "add_up", total, data)
    _require(total[0] == wanted, f"1000 plus the first 100 squares is {wanted}, and *total is {total[0]}")
    _require("store" not in _opcodes(irnb.optimize(module)["add_up"], in_loops=True), "the loop still stores")
    return "The sum now stays in a register."


@_check
def no_bounds_check(module: Module) -> str:
    import numpy as np

    table = np.arange(16, dtype=np.int32)
    for hash_ in (*range(40), *range(-1, -40, -1), 2**31 - 1, -(2**31)):
        try:
            slot = _value(module, "lookup", table, hash_)
        except irnb.Trap:
            raise NotYetError(f"it traps if hash is {hash_}") from None
        _require(slot == hash_ % 16, f"the hash {hash_} selects slot {slot}, and should select {hash_ % 16}")
    _avoids(irnb.optimize(module)["lookup"], "trap")
    return "The index is now in range, and the compiler can see that."


# 5. Bytes and poison


@_check
def branchless(with_branch: Module, module: Module) -> str:
    _avoids(module["both"], "br", "select", "switch", "call")
    _proves(with_branch["both"], module["both"])
    return "It is proved for every input, poison included."


_SWAP = """
func @swap(%pair: b16) -> b16 {
  %low: b8 = bitextract %pair, 0
  %high: b8 = bitextract %pair, 8
  %half = bitinsert %pair, %high, 0
  %swapped = bitinsert %half, %low, 8
  ret %swapped
}"""


@_check
def swap(module: Module) -> str:
    # Field by field, since a whole b16 with one poison bit would come back to Python as poison.
    probe = """
    func @"probe"(%bit: i1, %from: i32, %to: i32) -> i1 {
      %one = bitinsert b16 poison, %bit, %from
      %swapped = call @swap(%one)
      %arrived: i1 = bitextract %swapped, %to
      ret %arrived
    }"""
    probed = irnb.parse(str(module) + probe)
    for start in range(16):
        for bit in (False, True, irnb.POISON):
            got = _value(probed, "probe", bit, start, start ^ 8)
            sent, arrived = (each if each is irnb.POISON else int(each) for each in (bit, got))
            case = f"if bit {start} is {sent} and the rest are poison, bit {start ^ 8} of the result"
            _require(got is bit, f"{case} is {arrived}")
    # A run tries one choice of frozen bits and few inputs, and the prover all of them.
    _proves(irnb.parse(_SWAP)["swap"], module["swap"])
    return "Each bit arrives as it was, poison included, whatever its neighbours are."


# 6. Machine code

_MYSTERY = """
func @mystery(%a: i64, %b: i64) -> i64 {
  %c = shl %a, 2
  %d = add %a, %c
  %e = slt %d, %b
  %f = select %e, %d, %b
  ret %f
}"""


def mystery_assembly(target: str) -> str:
    return f"; {target}\n{irnb.compile(irnb.parse(_MYSTERY), target).asm}"


@_check
def mystery(module: Module) -> str:
    _proves(irnb.parse(_MYSTERY)["mystery"], module["mystery"])
    return "It is the smaller of 5a and b."


@_check
def no_spills(module: Module) -> str:
    def model(x: int, y: int) -> int:
        product, result = x, 0
        for factor in (y, x, y, x, y, x, y):
            product *= factor
            result ^= product
        return result

    _agrees(module, "f", model, [(3, 5), (7, 2), (-11, 13), (101, 97)])
    lines = irnb.compile(module, "aarch64", registers=5).asm.splitlines()
    count = sum("[sp" in line for line in lines)
    _require(not count, f"{count} instructions still go to the stack")
    return "The same instructions, in another order, fit in five registers."


# 7. GPU kernels


def _simulate(
    kernel: irnb.gpu.KernelDescriptor, buffers: Mapping[str, object], workgroups: tuple[int, ...]
) -> irnb.gpu.simulator.Simulation:
    simulation = irnb.gpu.simulate(kernel, buffers, workgroups)
    for fault in (*simulation.divergent_barriers, *simulation.races):
        raise NotYetError(str(fault))
    return simulation


@_check
def swizzle(kernel: irnb.gpu.KernelDescriptor) -> str:
    import numpy as np

    matrix = np.arange(96 * 96, dtype=np.float32).reshape(96, 96)
    simulation = _simulate(kernel, {"n": 96, "a": matrix, "b": np.zeros_like(matrix)}, (3, 3))
    _require(np.array_equal(simulation.buffers["b"].ravel(), matrix.T.ravel()), "b is not the transpose of a")
    shared = irnb.gpu.MemoryClass.SHARED, irnb.gpu.MemoryClass.SCRATCH
    words = sum(slot.element_count for slot in kernel.bindings.slots if slot.memory_class in shared)
    _require(words <= 32 * 32, f"it uses {words} words of shared memory, and may use {32 * 32}")
    for access in simulation.accesses:
        what = f"the {access.kind} of {access.buffer} on line {access.line}"
        if access.shared:
            _require(access.way_count == 1, f"{what} has a {access.way_count}-way bank conflict")
        else:
            _require(access.throughput == 1, f"{what} is not coalesced")
    return "This trick is called swizzling."


@_check
def no_races(kernel: irnb.gpu.KernelDescriptor) -> str:
    numbers = [n * n for n in range(128)]
    got = _simulate(kernel, {"x": numbers, "sums": [0, 0]}, (2,)).buffers["sums"].tolist()
    wanted = [sum(numbers[:64]), sum(numbers[64:])]
    _require(got == wanted, f"two workgroups sum the first squares to {got}, and should give {wanted}")
    return "The threads may now run in any order."


# 8. Rules and passes


@_check
def halve(rule: object) -> str:
    _require(rule.verdict, f"the rule is {rule.verdict}")
    for type_ in ("i8", "i32", "i64"):
        module = irnb.parse(f"func @halve_{type_}(%x: {type_}) -> {type_} {{\n%y = sdiv %x, 2\nret %y\n}}")
        _avoids(irnb.optimize(module, [rule, "dce"])[f"halve_{type_}"], "sdiv", "udiv", "srem", "urem")
    return "It is proved, and it fires. Compilers use this very sequence."


@_check
def store_forwarding(yours: object) -> str:
    def after(between: str) -> tuple[Function, Function]:
        text = (
            f"func @f(%p: ptr, %q: ptr) -> i32 {{\nstore %p, i32 1\n{between}\n%v: i32 = load %p\nret %v\n}}"
        )
        module = irnb.parse(text)
        return module["f"], irnb.optimize(module, [yours])["f"]

    _require("load" not in _opcodes(after("")[1]), "a load straight after its store is no longer removed")
    for between in ("store %q, i32 2", "%r = ptradd %p, 1\nstore %r, i8 2", "memset %q, 0, 4"):
        verdict = irnb.equivalent(*after(between))
        _require(
            verdict,
            f"with `{between.replace(chr(10), '; ')}` between the store and the load, it is {verdict}",
        )
    report = irnb.fuzz(yours, 30, progress=False)
    if report.interrupted:
        raise KeyboardInterrupt
    _require(not report.failures, repr(report))
    return "The built-in pass `forward` forgets less, because it asks the alias analysis."


# 9. A study


def _ratio(programs: object, baseline: object, passes: object) -> float:
    report = irnb.compare(
        programs, {"baseline": baseline, "yours": passes}, "x86_64", repeats=1, progress=False
    )
    if report.interrupted:
        raise KeyboardInterrupt
    for row in report.failures:
        raise NotYetError(f"{row.program}: {row.error}")
    return report.geomean()["yours", "x86_64"]


@_check
def better_order(programs: Mapping[str, Module], order: Sequence[str]) -> str:
    poor = ["unroll", "induction", "fold", "simplify-cfg", "rotate", "inline", "promote", "dce"]
    _require(sorted(order) == sorted(poor), f"use each of these once: {', '.join(sorted(poor))}")
    ratio = _ratio(programs, poor, order)
    measured = f"this order executes {ratio:.3f} times the instructions of the poor one"
    _require(ratio <= 0.9, measured)
    return f"With the very same passes, {measured}."


@_check
def short_pipeline(programs: Mapping[str, Module], passes: Sequence[str]) -> str:
    _single_passes(passes, 5)
    ratio = _ratio(programs, "O1", passes)
    measured = f"it executes {ratio:.3f} times the instructions of O1"
    _require(ratio <= 0.9, measured)
    return f"With {len(passes)} passes, {measured}."


@_check
def fewer_instructions(sources: Sequence[str], cflags: Sequence[str], files: Mapping[str, bytes]) -> str:
    before, after = (
        irnb.run(irnb.optimize(irnb.load(sources, cflags=flags)), argv=[*files], files=files, target="x86_64")
        for flags in ((), cflags)
    )
    _require((before.stdout, before.files) == (after.stdout, after.files), "its results have changed")
    ratio = (after.instructions or 0) / (before.instructions or 1)
    measured = f"it executes {ratio:.2f} times the instructions"
    _require(ratio < 0.5, measured)
    return f"With these flags, {measured}."


@_check
def across_files(program: Module, passes: Sequence[str]) -> str:
    _single_passes(passes, 3)
    optimized = irnb.optimize(program, list(passes))
    for caller, callee in (("find", "same"), ("main", "most_common")):
        _require(f"call @{callee}(" not in str(optimized[caller]), f"@{caller} still calls @{callee}")
    return "Code from table.c now stands in a function of main.c."


# 11. Vectors


def _texts() -> list[bytes]:
    """Short and long ones, with a byte from the edge of each range at either end."""
    ends = [bytes([byte]) for byte in b"/09:\x7f\x80\xff"]
    return [text for n in (0, 5, 40) for end in ends for text in (end + b"a" * n, b"a" * n + end)]


def _is_vectorized(module: Module, name: str) -> str:
    remarks = [remark for remark in irnb.trace(module).remarks if remark.function == name]
    _require(remarks, f"@{name} has no loop")
    for remark in remarks:
        _require(remark.done, remark.reason)
    return remarks[0].reason


@_check
def censor(module: Module) -> str:
    for text in _texts():
        got, wanted = bytearray(text), text.translate(bytes.maketrans(b"0123456789", b"#" * 10))
        _value(module, "censor", got, len(text))
        _require(got == wanted, f"{text!r} becomes {bytes(got)!r}, and should become {wanted!r}")
    return _is_vectorized(module, "censor")


@_check
def is_ascii(module: Module) -> str:
    for text in _texts():
        got = _value(module, "is_ascii", bytearray(text), len(text))
        _require(got == int(text.isascii()), f"for {text!r} it gives {got}")
    return _is_vectorized(module, "is_ascii")
