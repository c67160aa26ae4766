"""Seeded mutations of each format's samples. `benchmarks/fuzz.py` runs the same check for longer."""

import random

import pytest

from tests.input.formats import FORMATS
from tests.input.mutation import mutate


@pytest.mark.parametrize("name", FORMATS)
def test_only_our_own_error_comes_out(name):
    format_, chance = FORMATS[name], random.Random(name)
    samples = sorted(format_.samples(), key=len)[:4]
    accepted = []
    for _ in range(120):
        text = mutate(chance.choice(samples), chance, chance.choice(samples))
        try:
            accepted.append(format_.check(text))
        except Exception as error:
            error.add_note(ascii(text))
            raise
    assert True in accepted and False in accepted
