"""Hold every lowering, pipeline and engine against the model."""

import re
from functools import partial

import irnb
from irnb.frontend.place import check_program
from irnb.frontend.place.lowering import lower
from irnb.frontend.place.slots import SlotStorage
from irnb.support.source import make_source
from tests.frontend.place.generator import Outcome, Program
from tests.support import ENGINES

ARGUMENTS = [(3, -7), (-(2**31), 2**40 + 1)]


def old_lowering(text):
    return lower(check_program(make_source(text)), SlotStorage)


def lowerings(text):
    old = old_lowering(text)
    return {"places": irnb.parse(text, "place"), "old": old, "raised": irnb.optimize(old, "raise-places")}


def runner(module, engine):
    return partial(irnb.run, module) if engine == "interp" else irnb.compile(module, engine).run


def outcome(run, name, *args):
    try:
        result = run(name, *args)
    except irnb.Trap as trap:
        [problem] = trap.diagnostics
        reason = re.match("division by zero|index out of range|.*", problem.message)[0]
        return Outcome(trap.stdout, trap=(reason, problem.line))
    return Outcome(result.stdout, result.value)


def disagreements(seed, engines=ENGINES, pipelines=("O0", "O2")):
    program = Program(seed)
    expected = [program.run(*args) for args in ARGUMENTS]
    for name, module in lowerings(program.text).items():
        for pipeline in pipelines:
            optimized = irnb.optimize(module, pipeline)
            for engine in ("interp",) if name == "raised" else engines:
                run = runner(optimized, engine)
                for args, wanted in zip(ARGUMENTS, expected, strict=True):
                    if (found := outcome(run, "main", *args)) != wanted:
                        yield f"seed {seed}, {name}, {pipeline}, {engine}, {args}: {found}, not {wanted}"
