"""O2 against the interpreter. benchmarks/scalar_programs.py runs more seeds."""

from collections import Counter

from tests.passes.scalar_programs import SIGNS, check


def test_each_scalar_pass_works_on_some_program_and_keeps_its_results():
    assert sum(map(check, range(6)), Counter()).keys() == SIGNS.keys()
