from random import Random

import pytest

import irnb
from irnb.ir.values import Const, const_bits
from irnb.research.behaviour.invocation import Invocation
from irnb.research.generator import ENTRY, generate

PRELUDE = """
struct Point { x: i32, y: i32 }
struct Node { value: i32, next: ptr }
global @g: i32 = 0
const @table: [i8; 4] = [0, 1, 4, 9]
extern func @putchar(i32) -> i32
extern func @free(ptr)
func @twice(%x: i32) -> i32 {
entry:
  %y = add %x, %x
  ret %y
}
"""
INT, INTS, POINTERS = "(%x: i32) -> i32", "(%x: i32, %y: i32) -> i32", "(%p: ptr, %q: ptr) -> i32"
SUM = (
    "%s: i32 = copy 0|%i: i32 = copy 0|jmp a|a:|%c = ult %i, %x|br %c, b, z|"
    "b:|%s = add %s, {}|%i = add %i, 1|jmp a|z:|ret %s"
)
# A pointer to $a is read back from $s in some roundabout way, and written through.
THROUGH = "local $a: i32|local $s: ptr|store $a, i32 1|store $s, $a|{}|store %q, i32 2|%r: i32 = load $a|ret "
AS_I63 = THROUGH.format("%i: i63 = load $s|%j: i64 = zext %i|%q: ptr = inttoptr %j")
PATCHED = THROUGH.format("%h = ptradd $s, 7|store %h, i8 0|%q: ptr = load $s")
CASES = {
    "branches": (
        "proved",
        INTS,
        "%c = slt %x, %y|br %c, a, b|a:|ret %x|b:|ret %y",
        "%m = smin %x, %y|ret %m",
    ),
    "signedness": (
        "refuted",
        INTS,
        "%c = slt %x, %y|br %c, a, b|a:|ret %x|b:|ret %y",
        "%m = umin %x, %y|ret %m",
    ),
    "switch": ("refuted", INT, "switch %x, a, [77: b]|a:|ret 0|b:|ret 1", "ret 0"),
    "hoisted division": (
        "refuted",
        INTS,
        "%c = eq %y, 0|br %c, a, b|a:|ret 0|b:|%d = udiv %x, %y|ret %d",
        "%d = udiv %x, %y|%c = eq %y, 0|%r = select %c, 0, %d|ret %r",
    ),
    "less poison": ("proved", INT, "%r = add.nsw %x, 1|ret %r", "%r = add %x, 1|ret %r"),
    "more poison": ("refuted", INT, "%r = add %x, 1|ret %r", "%r = add.nsw %x, 1|ret %r"),
    "any frozen bits": ("proved", INT, "%r: i32 = freeze poison|ret %r", "ret 42"),
    "frozen twice": (
        "refuted",
        INT,
        "%a = freeze %x|%r = sub %a, %a|ret %r",
        "%a = freeze %x|%b = freeze %x|%r = sub %a, %b|ret %r",
    ),
    "frozen local": ("proved", INT, "local $a: i32 frozen|%r = place_read $a|ret %r", "ret 7"),
    "unwritten local": ("refuted", INT, "ret 0", "local $a: i32|%r = place_read $a|ret %r"),
    "places": (
        "proved",
        INTS,
        "local $a: [Point; 3]|place_write $a[%x].x, %y|place_write $a[%x].y, 1|"
        "%r = place_read $a[%x].x|ret %r",
        "ret %y",
    ),
    "two indices": (
        "refuted",
        INTS,
        "local $a: [i32; 3]|place_write $a[%x], 1|place_write $a[%y], 2|%r = place_read $a[%x]|ret %r",
        "ret 1",
    ),
    "punning": (
        "proved",
        INT,
        "local $a: i32|store $a, %x|%p = ptradd $a, 1|%b: i8 = load %p|%r: i32 = zext %b|ret %r",
        "%s = lshr %x, 8|%r = and %s, 255|ret %r",
    ),
    "memcpy": (
        "proved",
        INT,
        "local $a: Point|local $b: Point|place_write $a.y, %x|memcpy $b, $a, 8|%r = place_read $b.y|ret %r",
        "ret %x",
    ),
    "memset": (
        "proved",
        INT,
        "local $a: Point|memset $a, 1, 8|%r = place_read $a.y|ret %r",
        "ret 0x01010101",
    ),
    "floats in locals": (
        "proved",
        "(%x: f64) -> f64",
        "local $a: f64|%s = fmul %x, %x|store $a, %s|%t: f64 = load $a|%r = fdiv %t, %x|ret %r",
        "%s = fmul %x, %x|%r = fdiv %s, %x|ret %r",
    ),
    "aliasing": (
        "refuted",
        POINTERS,
        "store %p, i32 1|store %q, i32 2|%r: i32 = load %p|ret %r",
        "store %p, i32 1|store %q, i32 2|ret 1",
    ),
    "dead store": (
        "proved",
        POINTERS,
        "store %p, i32 1|store %q, i8 2|store %p, i32 3|ret 0",
        "store %q, i8 2|store %p, i32 3|ret 0",
    ),
    "live store": ("refuted", POINTERS, "store %p, i32 1|ret 0", "ret 0"),
    "wider load": ("refuted", POINTERS, "%b: i8 = load %p|ret 0", "%b: i64 = load %p|ret 0"),
    "a load after free": (
        "refuted",
        POINTERS,
        "%b: i8 = load %p|call @free(%p)|ret 0",
        "call @free(%p)|%b: i8 = load %p|ret 0",
    ),
    "a write to what may be constant": (
        "refuted",
        POINTERS,
        "local $a: i8|memcpy $a, %p, 1|ret 0",
        "local $a: i8|memcpy $a, %p, 1|memcpy %p, $a, 1|ret 0",
    ),
    "an address read at an odd width": ("refuted", INT, AS_I63 + "%r", AS_I63 + "1"),
    "an address with a byte written again": ("refuted", INT, PATCHED + "%r", PATCHED + "1"),
    "an address added to null": (
        "refuted",
        "(%c: i1) -> i1",
        "%q: ptr = select %c, null, @g|%i: i64 = ptrtoint @g|%n = select %c, %i, 0|"
        "%z = ptradd %q, %n|%b: i8 = load %z|ret %c",
        "ret false",
    ),
    "a field of null": (
        "proved",
        "(%c: i1) -> i1",
        "%q: ptr = select %c, null, @g|%z = ptradd %q, 1|%b: i8 = load %z|ret %c",
        "ret false",
    ),
    "inout": (
        "refuted",
        "(inout $a: Point) -> i32",
        "%r = place_read $a.x|ret %r",
        "%s = place_read $a.x|%r = place_read $a.y|ret %r",
    ),
    "linked": (
        "refuted",
        "(inout $a: Node) -> i32",
        "%r = place_read (*$a.next: Node).value|%s = place_read $a.value|ret %r",
        "%r = place_read $a.value|ret %r",
    ),
    "a global is not its initializer": ("refuted", INT, "%r: i32 = load @g|ret %r", "ret 0"),
    "a constant is": (
        "proved",
        INT,
        "%b = place_read (*@table: [i8; 4])[%x]|%r: i32 = zext %b|ret %r",
        "%r = mul %x, %x|ret %r",
    ),
    "call": ("proved", INT, "%r = call @twice(%x)|ret %r", "%r = shl %x, 1|ret %r"),
    "output": (
        "proved",
        INT,
        "call @putchar(%x)|%y = add %x, 0|call @putchar(%y)|ret 0",
        "call @putchar(%x)|call @putchar(%x)|ret 0",
    ),
    "order of output": (
        "refuted",
        INT,
        "call @putchar(65)|call @putchar(66)|ret 0",
        "call @putchar(66)|call @putchar(65)|ret 0",
    ),
    "memory across a call": (
        "unknown",
        INT,
        "store @g, %x|call @putchar(65)|%r: i32 = load @g|ret %r",
        "store @g, %x|call @putchar(65)|ret %x",
    ),
    "a trap is kept": ("refuted", INT, '%c = eq %x, 5|br %c, a, b|a:|trap "five"|b:|ret 0', "ret 0"),
    "unreachable is not": ("proved", INT, "%c = eq %x, 5|br %c, a, b|a:|unreachable|b:|ret 0", "ret 0"),
    "volatile": ("unknown", INT, "%r: i32 = load.volatile @g|ret 0", "ret 0"),
    "loop": ("bounded", INT, SUM.format(2), "%r = add %x, %x|ret %r"),
    "wrong loop": ("refuted", INT, SUM.format("%i"), "%r = lshr %x, 1|ret %r"),
    "wrong past the unrolling": ("refuted", INT, SUM.format(1), "%r = and %x, 31|ret %r"),
    "endless": ("unknown", INT, "jmp a|a:|jmp a", "ret 0"),
}


def module(signature, body):
    lines = body.split("|")
    lines.insert(sum(line.startswith("local") for line in lines), "entry:")
    return irnb.parse("\n".join([PRELUDE, f"func @f{signature} {{", *lines, "}"]))


@pytest.mark.parametrize("name", CASES)
def test_verdicts(name):
    status, signature, *bodies = CASES[name]
    before, after = (module(signature, body) for body in bodies)
    verdict = irnb.equivalent(before["f"], after["f"], timeout=4)
    assert verdict.status == status, verdict
    assert verdict.unroll == (8 if status == "bounded" else None)
    found = verdict.counterexample
    if found and signature in (INT, INTS) and not found.note and len(found.inputs) == len(before["f"].params):
        call = Invocation("f", tuple(found.inputs.values()))
        assert call.observe(before).outcome.contrast(call.observe(after).outcome) == (
            found.before,
            found.after,
        )


def test_a_wrong_encoding_of_any_instruction_would_show():
    """On fixed inputs, a generated program must be proved to return what the interpreter says."""
    checked = 0
    for seed in range(14):
        program = generate(seed, 20)
        original, args = program.module(), program.inputs[0]
        if original.globals.keys() - {"format", "buffer"} or "printf(@" in program.text:
            continue
        value = irnb.run(original, ENTRY, *args).value
        setup = ""
        if "buffer" in original.globals:
            words = enumerate(original.globals["buffer"].init)
            setup = "".join(f"place_write (*@buffer: [i64; 4])[{n}], {word}\n" for n, word in words)
        call = f"{setup}%r = call @{ENTRY}({', '.join(map(repr, args))})"
        wrapper = "\nfunc @{}() -> i64 {{\nentry:\n{}\nret {}\n}}"
        text = program.text + "".join(
            wrapper.format(n, call, r) for n, r in (("f", "%r"), ("right", value), ("wrong", value ^ 1))
        )
        whole = irnb.parse(text)
        verdict = irnb.equivalent(whole["right"], whole["f"], timeout=3)
        if verdict.status == "unknown":
            assert "interpreter" not in verdict.reason, (seed, verdict)
            continue
        assert verdict.status in ("proved", "bounded"), (seed, verdict)
        assert irnb.equivalent(whole["wrong"], whole["f"], timeout=3).status == "refuted"
        checked += 1
    assert checked >= 5


def test_a_mutant_that_a_test_can_tell_apart_is_never_proved():
    told = 0
    for seed in (1, 2, 3, 5, 9):
        program = generate(seed, 10)
        original, random = program.module(), Random(seed)
        mutant = original.copy()
        sites = [
            (i, n) for i in mutant[ENTRY].instructions() for n, a in enumerate(i.args) if isinstance(a, Const)
        ]
        instr, position = random.choice([site for site in sites if site[0].opcode == "rotl"])
        instr.set_arg(position, const_bits(instr.type, 9))
        calls = [Invocation(ENTRY, args) for args in program.inputs]
        if any(call.observe(original).outcome.contrast(call.observe(mutant).outcome) for call in calls):
            told += 1
            assert irnb.equivalent(original[ENTRY], mutant[ENTRY], timeout=1).status == "refuted"
    assert told >= 3


def test_a_trace_has_a_verdict_on_each_pass():
    halve = irnb.rule("halve: sdiv(x, 2) => ashr(x, 1)", force=True)
    trace = irnb.trace(
        module(INT, "local $a: i32|place_write $a, %x|%v = place_read $a|%r = sdiv %v, 2|ret %r"),
        ["promote", halve, "dce"],
    )
    verdicts = irnb.equivalent(trace)
    assert [verdict.status for verdict in verdicts] == ["proved", "refuted", "proved"]
    assert verdicts[1].counterexample.inputs == {"x": -1}


def test_the_passes_on_a_loop_are_bounded():
    trace = irnb.trace(module(INT, SUM.format("%i")), "O2")
    assert {verdict.status for verdict in irnb.equivalent(trace, unroll=2, timeout=2)} == {
        "proved",
        "bounded",
    }


def test_modules_are_compared_function_by_function():
    verdict = irnb.equivalent(module(INT, "ret 0"), module(INT, "ret 1"))
    assert (verdict.status, verdict.reason) == ("refuted", "in @f")


def test_mistakes():
    one = module(INT, "ret 0")
    for other, message in (
        (module(INTS, "ret 0")["f"], "differ in their types"),
        ("text", "expected a function"),
        (one["putchar"], "only declared"),
    ):
        with pytest.raises(irnb.Error, match=message):
            irnb.equivalent(one["f"], other)


# Each differs only where # stands.
OUTSIDE_THE_BODY = {
    "a string that is printed": (
        "refuted",
        'const @s = "#"|extern func @puts(ptr) -> i32',
        "call @puts(@s)|ret 0",
    ),
    "a variable's first value": ("refuted", "global @g: i32 = #", "%r: i32 = load @g|ret %r"),
    "a string in a table": (
        "refuted",
        'const @s = "#"|const @t: ptr = @s',
        "%p: ptr = load @t|%c: i8 = load %p|%r = zext %c|ret %r",
    ),
    "a string that is stored": ("unknown", 'const @s = "#"', "store %p, @s|ret 0"),
    "a part of a table that is never read": (
        "proved",
        "const @t: [i32; 2] = [7, #]",
        "%r: i32 = load @t|ret %r",
    ),
    "a callback": ("refuted", "func @k() -> i32 {|ret #|}", "store %p, @k|ret 0"),
    "an external call": ("refuted", "extern func @note(i32)", "call @note(#)|ret 0"),
}


@pytest.mark.parametrize("case", OUTSIDE_THE_BODY)
def test_what_a_function_refers_to_counts(case):
    status, items, body = OUTSIDE_THE_BODY[case]
    text = f"{items}|func @f(%p: ptr) -> i32 {{|{body}|}}".replace("|", "\n")
    one, same, two = (irnb.parse(text.replace("#", digit))["f"] for digit in "112")
    assert irnb.equivalent(one, two).status == status
    assert irnb.equivalent(one, same).status == "proved"
