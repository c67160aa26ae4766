"""The place language: a small, typed, Rust-like one whose variables become places.

text -> parser -> declarations, checker, exclusivity -> lowering (arithmetic, storage) -> IR
"""

from __future__ import annotations

from irnb.frontend.place.checker import check_function
from irnb.frontend.place.declarations import Declarations
from irnb.frontend.place.exclusivity import check_exclusivity
from irnb.frontend.place.lowering import lower
from irnb.frontend.place.parser import parse
from irnb.frontend.place.storage import PlaceStorage
from irnb.frontend.place.syntax import Program
from irnb.ir.module import Module
from irnb.support.diagnostics import Error, Source, in_source_order


def read_place(source: Source) -> Module:
    """The module that the text spells, verified; else an `Error` with every mistake."""
    return lower(check_program(source), PlaceStorage)


def check_program(source: Source) -> Program:
    """The syntax tree with its types and names resolved; else an `Error` with every mistake."""
    program, mistakes = parse(source)
    declarations = Declarations(program, mistakes)
    for function in program.functions:
        check_function(function, declarations)
    check_exclusivity(program, declarations)
    if mistakes:
        raise Error(in_source_order(mistakes))
    return program
