import pytest

import irnb
from irnb.ir import Cursor, const
from irnb.ir.types import I64

DIAMOND = """func @f(%c: i1, %x: i32) -> i32 {
entry:
  br %c, left, right
left:
  %a = add %x, 1
  jmp join
right:
  jmp join
join:
  %z = phi [left: %a], [right: %x]
  ret %z
}"""


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("ret %z", "ret %a", 11, "does not dominate"),
        ("[right: %x]", "[right: %a]", 10, "does not dominate"),
        ("add %x, 1", "add %a, %x", 5, "does not dominate"),
        (", [right: %x]", "", 10, "no input from the predecessor right"),
        ("[right: %x]", "[right: %x], [entry: %x]", 10, "not a predecessor"),
        ("[right: %x]", "[right: %x], [right: 1]", 10, "2 inputs from right"),
        ("[right: %x]", "[right: %c]", 10, "must be i32"),
        ("  %z = phi", "  %y = copy %x\n  %z = phi", 11, "must come before"),
        ("  ret %z", "", 9, "no terminator"),
        ("  ret %z", "  ret %z\n  ret %x", 12, "comes after the ret"),
        ("  ret %z", "  jmp entry", 2, "cannot be jumped to"),
        ("br %c", "br %x", 3, "must be i1"),
        ("ret %z", "ret %c", 11, "must be i32"),
        ("  ret %z", "  %b = copy %a\n  %a = copy %x\n  ret %b", 11, "before it is assigned"),
        ("entry:", "float {\n%q = sdiv %x, %x\n}\nentry:", 3, "cannot float"),
        ("entry:", "float {\n%q = add %r, %x\n%r = add %q, 1\n}\nentry:", 4, "depends on itself"),
    ],
)
def test_each_violation_is_found(old, new, line, words):
    with pytest.raises(irnb.Error) as caught:
        irnb.parse(DIAMOND.replace(old, new))
    assert [(d.line, words in d.message) for d in caught.value.diagnostics] == [(line, True)]


def test_a_floating_node_is_only_available_where_its_inputs_are():
    text = DIAMOND.replace("add %x, 1", "sdiv %x, 3").replace("entry:", "float {\n%b = add %a, 1\n}\nentry:")
    assert irnb.verify(irnb.parse(text.replace("[left: %a]", "[left: %b]"))) == []
    with pytest.raises(irnb.Error, match="%a does not dominate"):
        irnb.parse(text.replace("ret %z", "ret %b"))


def test_structure_types_phis_and_dominance_come_out_together():
    module = irnb.parse(DIAMOND)
    func = module["f"]
    add, phi = func["left"].first, func["join"].first
    add.set_arg(1, const(I64, 1))
    phi.remove_input(func["right"])
    func["join"].terminator.set_arg(0, add.result)
    Cursor(func.new_block("loose")).value("copy", func.params[1])
    messages = " ".join(d.message for d in irnb.verify(module))
    assert all(words in messages for words in ("no terminator", "needs one type", "no input", "dominate"))
    with pytest.raises(irnb.Error, match="needs one type"):
        irnb.run(module, "f", True, 1)
