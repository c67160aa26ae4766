"""O2 against the interpreter. benchmarks/scalar_programs.py runs more seeds."""

from collections import Counter

from tests.passes.scalar_programs import SIGNS, check


def test_each_scalar_pass_works_on_some_program_and_keeps_its_results():
    seen = Counter()
    for seed in range(30):
        seen.update(check(seed))
        if seed >= 4 and seen.keys() == SIGNS.keys():
            break
    assert seen.keys() == SIGNS.keys()
