"""Take built-in rules out of O2, and see whether `irnb.discover` finds them again.

    python -m benchmarks.discovery rediscover SEED... [--count 30] [--budget 60] [--target NAME] [--serial]
    python -m benchmarks.discovery mixed SEED... [--count 8] [--budget 60] [--target NAME] [--serial]
    python -m benchmarks.discovery survey [--budget 60] [--folder DIR] [--only NAME,NAME]
    python -m benchmarks.discovery held-out [--folder DIR] [--only NAME,NAME]

rediscover shuffles the built-in integer rules, and writes a function for each: its pattern, at some widths
and constants, among other arithmetic. It takes the first rules that their functions need, which is to say
that they run more instructions without them. A rule is found again in general form if the discovered rules
do as well as it does on every one of up to 12 further instances, with other widths and constants: they
rewrite it, and its machine code is no longer.

mixed hides identities of boolean and arithmetic operations in longer sums. A function is simplified if it
then runs no more instructions than it would have with the plain side of the identity.

survey prints what is found in the benchmarks and in the applications png, zlib and javascript. held-out
counts what the rules of irnb/rules/discovered.rules save on the programs that the survey leaves out: the
small benchmarks and Lua. They need what benchmarks.speed does.
"""

from __future__ import annotations

import argparse
import resource
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from pathlib import Path
from random import Random
from unittest.mock import patch

import irnb
from benchmarks import speed
from irnb.codegen.target import target_named
from irnb.driver.back_end import compile_function
from irnb.driver.pipelines import Pipeline
from irnb.ir import Module, ops
from irnb.ir.types import I32, IntType
from irnb.research.discovery.findings import Discovery
from irnb.research.experiments.workloads import Programs
from irnb.research.generator.numbers import interesting
from irnb.research.prover.instances import Instance, instances
from irnb.research.rules import Rules
from irnb.research.verdict import Proof, Verdict
from irnb.rules import builtin_rules
from irnb.rules.matcher import RuleSet
from irnb.rules.terms import Apply, Literal, Name, Rule, Term

WIDTHS = (8, 16, 32, 64)
FURTHER_INSTANCES = 12
SAMPLE = (5, 3, 2, 1, 7, 6, 4, 9)  # arguments


def instructions(module: Module, passes: Pipeline, target: str) -> int:
    """The function has no branch, so it runs as many as it has."""
    return len(compile_function(irnb.optimize(module, passes)["f"], target_named(target)).code.lines)


def arguments(module: Module) -> list[int]:
    return [n % (1 << param.type.bits) for n, param in zip(cycle(SAMPLE), module["f"].params)]


def run_line(module: Module) -> str:
    return f"; run: f({', '.join(map(str, arguments(module)))})"


def is_defined(module: Module) -> bool:
    """It must run, and not be poison whatever its arguments, as after a shift by too much."""
    try:
        tries = arguments(module), [0] * len(module["f"].params)
        return any(irnb.run(module, "f", *args).value is not irnb.POISON for args in tries)
    except irnb.Trap:
        return False


def timed_discovery(programs: Programs, pipeline: Pipeline, options: argparse.Namespace) -> Discovery:
    def cpu() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    start, start_cpu = time.time(), cpu()
    executor = ThreadPoolExecutor(1) if options.serial else None
    found = irnb.discover(
        programs, options.budget, pipeline=pipeline, target=options.target, executor=executor, progress=False
    )
    print(found if options.verbose else "\n".join(found._notes()))
    print(f"discover took {time.time() - start:.1f} s, and {cpu() - start_cpu:.1f} s of CPU")
    return found


# Rediscovery


def is_on_integers(rule: Rule) -> bool:
    terms = [term for root in (rule.left, rule.right) for term in root.walk()]
    return all(
        isinstance(t.sort.fixed, IntType) if t.sort.fixed else IntType in t.sort.kinds for t in terms
    ) and not any(isinstance(term, Apply) and term.op is ops.BITCAST for term in terms)


def function_text(instance: Instance, random: Random, in_context: bool) -> str:
    """The pattern with random constants. A variable of which the rule wants facts is first masked."""
    rule, lines, params, values = instance.rule, list[str](), list[str](), dict[object, str]()
    asked = {
        t.name for test in rule.conditions if not test.is_constant for t in test.walk() if isinstance(t, Name)
    }

    def emit(type_: object, text: str) -> str:
        lines.append(f"  %t{len(lines)}: {type_} = {text}")
        return f"%t{len(lines) - 1}"

    def param(type_: object) -> str:
        params.append(f"%p{len(params)}: {type_}")
        return f"%p{len(params) - 1}"

    def make(term: Term) -> str:
        type_, key = instance.type_of(term), term.name if isinstance(term, Name) else term
        if key in values:
            return values[key]
        bits = type_.bits
        if isinstance(term, Literal):
            made = f"{type_} {term.at(type_)}"
        elif isinstance(term, Apply):
            made = emit(
                type_, f"{term.op.name}{ops.spell_flags(term.flags)} {', '.join(map(make, term.args))}"
            )
        elif term.is_constant:
            count = random.randrange(bits)
            choices = [
                count,
                count,
                count + 1,
                1 << count,
                (1 << count) - 1,
                -1 << count,
                random.randrange(200),
            ]
            number = random.choice([*choices, interesting(random, type_).bits]) % (1 << bits)
            made = f"{type_} {number}" if bits > 1 else f"i1 {'true' if number else 'false'}"
        elif key in asked and bits > 1:
            count = random.randrange(1, bits)
            made = emit(type_, f"{random.choice(['lshr', 'lshr', 'shl'])} {param(type_)}, {count}")
        elif in_context and random.random() < 0.4:
            opcode = random.choice(["add", "xor", "mul"]) if bits > 1 else "xor"
            made = emit(type_, f"{opcode} {param(type_)}, {param(type_)}")
        else:
            made = param(type_)
        values[key] = made
        return made

    result, type_ = make(rule.left), instance.type_of(rule.left)
    if in_context and type_.bits == 1:
        result, type_ = emit("i32", f"select {result}, {param('i32')}, {param('i32')}"), I32
    elif in_context:
        result = emit(type_, f"{random.choice(['xor', 'mul', 'or'])} {result}, {param(type_)}")
    return "\n".join([f"func @f({', '.join(params)}) -> {type_} {{", *lines, f"  ret {result}", "}"])


def uses_of(rule: Rule, random: Random, in_context: bool) -> Iterator[Module]:
    """Different functions in which the rule fires, as far as chance finds any."""
    fixed = {sort.fixed for sort in rule.sorts}
    typings = [
        each
        for each in instances(rule, WIDTHS)
        if all(isinstance(type_, IntType) for type_ in each.types)
        and fixed.issuperset(t for t in each.types if t.bits == 1)
    ]
    seen = set()
    for _ in range(300 if typings else 0):
        if (text := function_text(random.choice(typings), random, in_context)) not in seen:
            seen.add(text)
            module = irnb.parse(text)
            if str(irnb.optimize(module, as_step(rule))) != str(module) and is_defined(module):
                yield module


def as_step(rule: Rule) -> Rules:
    return Rules(rule.name, {rule: Proof(Verdict("proved"))}, forced=True)


def fold_without(rules: Sequence[Rule]) -> str:
    return f"fold<without={'+'.join(rule.name for rule in rules)}>"


def o2_with(fold: str) -> list[object]:
    return [fold if step == "fold" else step for step in irnb.pipeline("O2")]


def is_needed(rule: Rule, module: Module, target: str) -> bool:
    return instructions(module, o2_with(fold_without([rule])), target) > instructions(module, "O2", target)


def rediscover(seed: int, options: argparse.Namespace) -> bool:
    random, target = Random(seed), options.target
    rules = [rule for rule in builtin_rules().rules if is_on_integers(rule)]
    random.shuffle(rules)
    chosen: dict[Rule, Module] = {}
    for rule in rules:
        uses = islice(uses_of(rule, random, in_context=True), 4) if len(chosen) < options.count else ()
        if module := next((each for each in uses if is_needed(rule, each, target)), None):
            chosen[rule] = module
    passed_over = rules.index(list(chosen)[-1]) + 1 - len(chosen)
    print(f"seed {seed}: {len(chosen)} rules of {len(rules)}; {passed_over} others were not needed")
    fold = fold_without(list(chosen))
    programs = {rule.name: f"{module}\n{run_line(module)}" for rule, module in chosen.items()}
    found, again, general = timed_discovery(programs, o2_with(fold), options), 0, 0
    for rule, module in chosen.items():
        # Each function is given the found rules, and for comparison the rule that was taken out.
        ours, theirs = ([step, fold, "dce"] for step in (found.rules, as_step(rule)))
        left = irnb.optimize(module, o2_with(fold))
        own = instructions(left, ours, target) < instructions(left, [fold, "dce"], target)
        others = list(islice(uses_of(rule, random, in_context=False), FURTHER_INSTANCES))
        missed = [each for each in others if not does_as_well(each, ours, theirs, target)]
        again, general = again + own, general + (own and not missed)
        if missed or not own:
            print(
                f"  {'found' if own else 'missed'}; {len(missed)} of {len(others)} others missed: {rule.text}"
            )
            if options.verbose:
                print(missed[0] if own else left)
    print(f"seed {seed}: {again} of {len(chosen)} found again, {general} in general form")
    return general >= 0.8 * len(chosen)


def does_as_well(module: Module, ours: Pipeline, theirs: Pipeline, target: str) -> bool:
    """The function must change, and its machine code must be no longer than with the built-in rule."""
    first, second = (irnb.optimize(module, each) for each in (ours, theirs))
    is_same = str(first) == str(second)
    return is_same or (
        str(first) != str(module) and instructions(first, [], target) <= instructions(second, [], target)
    )


# Mixed boolean and arithmetic identities

# The terms of a sum, and what they come to.
IDENTITIES = [
    ("+(x | y), -(x & y)", "(x ^ y)"),
    ("+(x ^ y), +2 * (x & y)", "x + y"),
    ("+(x | y), +(x & y)", "x + y"),
    ("+2 * (x | y), -(x ^ y)", "x + y"),
    ("+(x & ~y), -(~x & y)", "x - y"),
    ("+(x ^ y), -2 * (~x & y)", "x - y"),
    ("+(x & ~y), +y", "(x | y)"),
    ("+x, +y, -(x | y)", "(x & y)"),
    ("+x, +y, -2 * (x & y)", "(x ^ y)"),
    ("+(~x | y), -~x", "(x & y)"),
    ("+(x & ~y), +(x & y)", "x"),
    ("+x, +y, +1, +(~x | ~y)", "(x | y)"),
    ("+3 * (x | y), -3 * (x & y), -2 * (x ^ y)", "(x ^ y)"),
    ("+(x & y), +(x & z), -(x & y & z)", "(x & (y | z))"),
    ("+(x | y) * (x & y), +(x & ~y) * (~x & y)", "x * y"),
]
FILLERS = ("a", "b", "c", "a * b", "(b >> 3)", "(c << 2)", "77", "(a ^ c)")
TYPES = ("unsigned", "unsigned long long")


def random_identity(random: Random) -> tuple[str, str]:
    """Two random bitwise terms, and the conjunctions that it takes to bring their sum to a third."""
    names = "xy" if random.random() < 0.7 else "xyz"

    def bitwise() -> str:
        term, *rest = (random.choice(["", "", "~"]) + name for name in random.sample(names, len(names)))
        for other in rest:
            term = f"({term} {random.choice('&|^')} {other})"
        return term

    plain = random.choice([bitwise(), "x + y", "x - y", "x", "-y"])
    terms = [f"{random.choice([1, -1, 1, -1, 2, -2, 3]):+} * {bitwise()}" for _ in range(2)]
    for row in sorted(range(1 << len(names)), key=int.bit_count):
        inputs = {name: -(row >> n & 1) for n, name in enumerate(names)}
        conjunction = " & ".join(name for name in names if inputs[name]) or "-1"
        if factor := eval(f"{' '.join(terms)} - ({plain})", {}, inputs):
            terms.append(f"{factor:+} * ({conjunction})")
    return ", ".join(terms), plain


def mixed(seed: int, options: argparse.Namespace) -> bool:
    """Half of the identities are from the list, and half are made up."""
    random, target = Random(seed), options.target
    identities = random.sample(IDENTITIES, min(options.count // 2, len(IDENTITIES)))
    programs: dict[str, tuple[Module, Module]] = {}
    while len(programs) < options.count:
        terms, plain = identities.pop() if identities else random_identity(random)
        fillers = [random.choice("++-") + each for each in random.sample(FILLERS, random.randint(1, 3))]
        hidden, type_ = [*terms.split(", "), *fillers], random.choice(TYPES)
        random.shuffle(hidden)
        params = ", ".join(f"{type_} {name}" for name in "xyzabc")
        bodies = " ".join(hidden), " ".join([plain, *fillers])
        long, short = (
            irnb.parse(f"{type_} f({params}) {{ return {each}; }}", "c", target=target) for each in bodies
        )
        if instructions(long, "O2", target) > instructions(short, "O2", target):
            programs[bodies[0]] = long, short
    found = timed_discovery({sum_: f"{m}\n{run_line(m)}" for sum_, (m, _) in programs.items()}, "O2", options)
    improved = simplified = 0
    for sum_, (long, short) in programs.items():
        before, best = (instructions(each, "O2", target) for each in (long, short))
        after = instructions(long, ["O2", found.rules, "fold", "dce"], target)
        improved, simplified = improved + (after < before), simplified + (after <= best)
        if after > best:
            print(f"  {before} instructions became {after}, not {best}: {sum_}")
    print(f"seed {seed}: {improved} of {len(programs)} improved, {simplified} as far as the plain form")
    return improved == len(programs)


# Real programs

# Lua seeds its hashes with the address of a function. So any change of code size would change the work that
# it does, by more than most rules save.
FIXED_SEEDS = ("-Dluai_makeseed(L)=0", "-Dl_randomizePivot()=0")


def real_programs(held_out: bool, options: argparse.Namespace) -> dict[str, irnb.Program]:
    folders = [""] if held_out else ["others", "hard"]
    applications = ["lua"] if held_out else ["png", "zlib", "javascript"]
    only = options.only.split(",") if options.only else None
    found = [each for folder in folders for each in speed.programs_in(speed.HERE / "programs" / folder)]
    found += [speed.application(name, options.folder) for name in applications if not only or name in only]
    return {
        each.name: irnb.Program(
            each.paths, cflags=[*each.flags, *FIXED_SEEDS], argv=[each.sizes.get("small", "1")]
        )
        for each in found
        if not only or each.name in only
    }


def held_out(options: argparse.Namespace) -> None:
    older = RuleSet(
        [rule for rule in builtin_rules().rules if rule.location.source.name != "discovered.rules"],
        terminate=True,
    )
    for name, program in real_programs(True, options).items():
        module = irnb.load(program.source, target=options.target, cflags=program.cflags)
        # The option of fold would not reach the passes that fold what they make, such as the unroller.
        with patch("irnb.passes.scalar.fold.builtin_rules", lambda: older):
            versions = [irnb.optimize(module)]
        versions.append(irnb.optimize(module))
        before, after = (irnb.run(each, argv=program.argv, target=options.target) for each in versions)
        assert before.stdout == after.stdout, f"{name} prints something else"
        old, new = before.instructions or 0, after.instructions or 0
        print(f"{name}: {old:,} instructions became {new:,}, which saves {1 - new / old:.2%}", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("experiment", choices=["rediscover", "mixed", "survey", "held-out"])
    parser.add_argument("seeds", type=int, nargs="*", default=[0])
    parser.add_argument("--count", type=int)
    parser.add_argument("--budget", type=float, default=60)
    parser.add_argument("--target", default="x86_64")
    parser.add_argument("--serial", action="store_true", help="search on one thread of this process")
    parser.add_argument("--verbose", action="store_true", help="print the rules, and the functions that fail")
    parser.add_argument("--folder", type=Path, default=Path(tempfile.gettempdir()), help="for downloads")
    parser.add_argument("--only")
    options = parser.parse_args()
    if options.experiment == "survey":
        options.verbose = True
        timed_discovery(real_programs(False, options), "O2", options)
        return 0
    if options.experiment == "held-out":
        held_out(options)
        return 0
    experiment, count = (rediscover, 30) if options.experiment == "rediscover" else (mixed, 8)
    options.count = options.count or count
    results = [experiment(seed, options) for seed in options.seeds]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
