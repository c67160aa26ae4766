"""The alias passes share one summary of the module, which must never outlive its truth."""

import irnb
from irnb.analysis.effects import ModuleEffects
from irnb.ir import Cursor

TEXT = """
global @count: i32 = 0
noinline func @callee() {
  ret
}
func @f() -> i32 {
  store @count, i32 1
  call @callee()
  %n: i32 = load @count
  ret %n
}
"""


def test_a_users_pass_may_change_what_a_callee_does():
    @irnb.function_pass
    def count_calls(func):
        if func.name == "callee":
            address = func.module["f"].entry.instrs[0].args[0]
            Cursor(func.entry.terminator).effect("store", address, irnb.ir.const(irnb.ir.I32, 7))

    module = irnb.parse(TEXT)
    assert "load" not in str(irnb.optimize(module, "hoist,forward"))
    for result in (
        irnb.optimize(module, ["hoist", count_calls, "forward"]),
        irnb.trace(module, ["hoist", count_calls, "forward"]).module,
    ):
        assert irnb.run(result, "f").value == 7


def test_a_global_is_not_private_in_a_function_that_has_since_lost_track_of_it():
    def program(choices):
        picks = "".join(f"  %p{n + 1} = select %c, %p{n}, @other{n}\n" for n in range(choices))
        others = "".join(f"global @other{n}: i32 = 0\n" for n in range(40))
        body = f"  %p0: ptr = copy @own\n{picks}  store %p{choices}, i32 1\n  ret\n"
        return irnb.parse(f"internal global @own: i32 = 0\n{others}func @f(%c: i1) {{\n{body}}}\n")

    before, after = program(1), program(40)
    effects = ModuleEffects(before)
    assert effects.seen_from(before["f"]).private == {"own"}
    assert effects.seen_from(after["f"]).private == set()
