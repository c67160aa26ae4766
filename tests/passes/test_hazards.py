"""Programs on which a pass is easily wrong. Each runs that pass alone, where a pipeline would hide it."""

import pytest

import irnb
from tests.support import check_runs, opcodes

PADDED = """struct S {{ a: i8, b: i32 }}
func @f(%x: i8) -> i8 {{
  local $pair: [S; 2] frozen
  %byte = ptradd $pair, {offset}
  store %byte, %x
  %second = ptradd $pair, 8
  %whole: S = freeze poison
  store %second, %whole
  store %second, %whole
  %again: S = load.volatile %second
  %read: i8 = load %byte
  ret %read
}}
; run: f(7) == {result}"""


@pytest.mark.parametrize(("offset", "result", "stores"), [(8, 0, 1), (9, 7, 2), (11, 7, 2), (12, 0, 1)])
def test_storing_a_struct_does_not_overwrite_its_padding(offset, result, stores):
    text = PADDED.format(offset=offset, result=result)
    check_runs(text, pipelines=("dse",))
    assert opcodes(irnb.optimize(irnb.parse(text), "dse")["f"]).count("store") == stores


def test_a_register_outlives_a_definition_that_is_erased():
    @irnb.function_pass(form="linear")
    def undo(func):
        func.entry.instrs[0].erase()

    module = irnb.parse("func @f(%x: i32) -> i32 {\n%x = add %x, 1\nret %x\n}")
    assert irnb.run(irnb.optimize(module, [undo]), "f", 4).value == 4
    assert irnb.run(irnb.optimize(module, [undo, "O2"]), "f", 4).value == 4
