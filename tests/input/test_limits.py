"""Text at and beyond the stated limits. `benchmarks/limits.py` also caps memory and time."""

import pytest

import irnb
from benchmarks.limits import NESTED, READERS, lines
from irnb.support import diagnostics


@pytest.mark.parametrize("case", NESTED, ids="-".join)
def test_nesting(case):
    read = READERS[case[0]]
    assert read(NESTED[case](195))
    with pytest.raises(irnb.Error, match="more than 200 deep"):
        read(NESTED[case](1000))


@pytest.mark.parametrize("name", READERS)
def test_too_long_a_text(name):
    with pytest.raises(irnb.Error, match="longer than 32 MB"):
        READERS[name](" " * ((32 << 20) + 1))


def test_a_long_text_is_refused_only_if_it_shows_no_sign_of_its_language():
    with pytest.raises(irnb.Error, match="no sign of being linear IR"):
        irnb.parse("12.5,7," + "Paris" * 220_000, "ir")
    module = irnb.parse(lines("; " + "words " * 200, 1000) + "func @f() -> i32 {\nret 7\n}")
    assert irnb.run(module, "f").value == 7


def test_every_mistake_is_reported_and_the_first_have_suggestions(monkeypatch):
    monkeypatch.setattr(diagnostics, "_MAX_COMPARISONS", 100)
    with pytest.raises(irnb.Error) as caught:
        irnb.parse("func @f() {\n" + lines("%value{n} = add %valeu{n}, 1", 50) + "ret\n}")
    assert [each.hint for each in caught.value.diagnostics] == [
        *("did you mean %value0?", "did you mean %value1?"),
        *[""] * 48,
    ]


def test_clang_cannot_take_all_memory(monkeypatch):
    monkeypatch.setattr("irnb.frontend.c._MAX_MEMORY", 200 << 20)
    with pytest.raises(irnb.Error, match="200 MB of memory"):
        irnb.parse(lines("#define M{n} M{next} M{next}", 40) + "#define M40 1,\nint a[] = {M0};", "c")
