"""`target datalayout` decides where a struct's members are. LLVM's own `DataLayout` is the oracle."""

import llvmlite.binding as llvm
import pytest

import irnb

LAYOUTS = [
    "e-p:64:64-i64:32",
    "e-p:64:64:64",
    "e-p:64:32-i64:64-f64:32:64",
    "e-p:32:32",
    "e-p:32:32-i64:64:64-v128:64:128",
    "e-i16:8-i32:16-i64:64-f32:8-i128:128-a:0:32",
    "e-i64:64-v64:32-i128:64",
]
MEMBERS = ["i16", "i32", "i64", "i128", "float", "double", "ptr", "<2 x i32>", "<4 x i32>", "[2 x i64]"]
MEMBERS += ["{i64}", "<{i8, i64}>", "{i8, {i16, double}, i8}"]


def offsets_text(layout):
    """Each function gives the offset of a member in the second struct of an array."""
    lines = [f'target datalayout = "{layout}"']
    for n, member in enumerate(MEMBERS):
        lines += [
            f"define i32 @f{n}() {{",
            f"  %p = getelementptr {{i8, {member}, i8}}, ptr null, i32 1, i32 1",
            "  %n = ptrtoint ptr %p to i32",
            "  ret i32 %n\n}",
        ]
    return "\n".join(lines)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_offsets_are_llvms(layout):
    module, theirs = irnb.parse(offsets_text(layout), "llvm"), llvm.create_target_data(layout)
    for n, member in enumerate(MEMBERS):
        holder = llvm.parse_assembly(f"@g = external global {{i8, {member}, i8}}")
        struct = holder.get_global_variable("g").global_value_type
        offset = theirs.get_abi_size(struct) + theirs.get_element_offset(struct, 1)
        assert irnb.run(module, f"f{n}").value == offset, member


@pytest.mark.parametrize("engine", ["interp", "x86_64", "aarch64"])
def test_globals_and_whole_structs_follow_the_layout(engine):
    text = """
    target datalayout = "e-p:64:64-i64:32"
    @pairs = global [2 x {i32, i64}] [{i32, i64} {i32 1, i64 20}, {i32, i64} {i32 3, i64 400}]
    define i64 @main() {
      %room = alloca {i32, i64}
      %second = getelementptr i8, ptr @pairs, i64 12
      %pair = load {i32, i64}, ptr %second
      store {i32, i64} %pair, ptr %room
      %member = getelementptr i8, ptr %room, i64 4
      %value = load i64, ptr %member, align 4
      ret i64 %value
    }
    """
    assert irnb.run(irnb.parse(text, "llvm"), target=engine).value == 400


@pytest.mark.parametrize(
    ("layout", "complaint"),
    [
        ("e-i16:32", "i16 takes 4 bytes"),
        ("e-a:32", "a:32"),
        ("e-i64:24", "i64:24"),
        ("e-p:16:16", "pointers"),
    ],
)
def test_what_cannot_be_followed_is_refused(layout, complaint):
    text = f"""target datalayout = "{layout}"
    @g = global [2 x i16] [i16 1, i16 2]
    define i8 @main() {{
      %first = load i8, ptr @g
      ret i8 %first
    }}"""
    with pytest.raises(irnb.Error, match=complaint):
        irnb.run(irnb.parse(text, "llvm"))
