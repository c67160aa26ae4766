"""The sea text's calling conventions and `ByVal`, where its code meets that of other compilers."""

import pytest

import irnb
from irnb.codegen.target import target_named
from irnb.frontend.llvm.abi import check_abi
from irnb.runtime.engines import host_target
from tests.support import ENGINES, TARGETS

TWICE = """
func twice(int32_t): int32_t CONVENTION
{
	l_1 = START(l_2);
	int32_t x = PARAM(l_1, "x", 1);
	int32_t y = ADD(x, x);
	l_2 = RETURN(l_1, y);
}
"""
BY_VALUE = """
func first(int32_t, uintptr_t): int32_t
{
	l_1 = START(l_3);
	int32_t n = PARAM(l_1, "n", 1);
	uintptr_t s = PARAM(l_1, "s", 2) ByVal(12, 4);
	int32_t x, l_2 = LOAD(l_1, s);
	l_3 = RETURN(l_2, x);
}
"""


@pytest.mark.parametrize(("target", "offset"), [("x86", 4), ("x86_64", 0), ("aarch64", 0)])
def test_a_struct_by_value_is_where_c_puts_it(target, offset):
    module = irnb.parse(BY_VALUE, "sea")
    arguments = [(param.type, param.passing) for param in module.functions["first"].signature.params]
    assert target_named(target).convention.assign(arguments, module.layout).pieces[1][0].offset == offset


@pytest.mark.parametrize(("word", "unlike_c"), [("__fastcall", ["x86"]), ("__preserve_none", TARGETS)])
def test_a_convention_is_refused_only_where_it_matters(word, unlike_c):
    module = irnb.parse(TWICE.replace("CONVENTION", word), "sea")
    assert {irnb.run(module, "twice", 21, target=engine).value for engine in ENGINES} == {42}
    for target in TARGETS:
        if target in unlike_c:
            with pytest.raises(irnb.Error, match=word) as caught:
                check_abi(module, target, is_exported=True)
            assert caught.value.diagnostics[0].line == 2
        else:
            check_abi(module, target, is_exported=True)


def test_a_convention_is_refused_beside_a_library():
    module = irnb.parse(TWICE.replace("CONVENTION", "__preserve_none"), "sea")
    with pytest.raises(irnb.Error, match="__preserve_none"):
        irnb.run(module, "twice", 1, target=host_target(), native=True, libraries=["./libmine.so"])
