"""The sea text, read: programs of our own with `run:` lines, and mistakes."""

import random
from pathlib import Path

import pytest

import irnb
from irnb.ir.function import Form
from tests.support import check_runs, opcodes

FOLDER = Path(__file__).parent / "programs"
PROGRAMS = sorted(FOLDER.glob("*.sea"))


def nameless(*statements):
    head = ["{", "int32_t c = 1;", "l_1 = START(l_9);", 'int32_t x = PARAM(l_1, "x", 1);']
    return "\n".join([*head, *statements, "}"])


def mistakes(text):
    with pytest.raises(irnb.Error) as caught:
        irnb.parse(text, "sea")
    return [(found.line, found.message) for found in caught.value.diagnostics]


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.stem)
def test_run_lines_hold(path):
    check_runs(path.read_text(encoding="utf-8"))


def test_a_division_is_pinned_once_in_each_block_that_uses_it():
    func = irnb.load(FOLDER / "guarded-division.sea")["twice"]
    homes = [instr.block.name for instr in func.instructions() if instr.opcode == "sdiv"]
    assert homes == ["safe_left", "safe_right"]


def test_equal_nodes_become_one_and_nothing_is_folded():
    text = nameless(
        "int32_t a = ADD(x, c);", "int32_t b = ADD(c, x);", "int32_t d = SUB(a, b);", "l_9 = RETURN(l_1, d);"
    )
    func = irnb.parse(text)["test"]
    assert func.form is Form.SEA
    assert opcodes(func) == ["ret", "add", "sub"]


def test_an_address_stays_a_pointer_while_offsets_are_added():
    assert set(opcodes(irnb.load(FOLDER / "stack.sea")["variables"])) == {"store", "load", "ptradd", "ret"}


def test_narrow_variadic_arguments_are_promoted():
    assert irnb.run(irnb.load(FOLDER / "arguments.sea"), "caller", -3, target="x86_64").stdout == '-3 "-3"\n'


def test_trap_stops_the_program():
    with pytest.raises(irnb.Trap):
        irnb.run(irnb.parse(nameless("l_2 = TRAP(l_1);", "l_9 = RETURN(l_2, x);")), "test", 1)


def test_a_long_chain_defined_backwards_needs_no_recursion():
    chain = [f"int32_t d{n} = ADD(d{n + 1}, c);" for n in range(5000)]
    module = irnb.parse(nameless("l_9 = RETURN(l_1, d0);", *chain, "int32_t d5000 = COPY(x);"))
    assert irnb.run(irnb.parse(irnb.dump(module, "sea")), "test", 1).value == 5001


@pytest.mark.parametrize(
    "op", ["RLOAD", "RSTORE", "SNAPSHOT", "TLS", "IJMP", "ENTRY", "EXITCALL", "FRAME_ADDR"]
)
def test_what_is_tied_to_a_host_is_refused_by_name(op):
    ((line, message),) = mistakes(nameless(f"int32_t d, l_2 = {op}(l_1, 3);", "l_9 = RETURN(l_2, d);"))
    assert line == 5
    assert message.startswith(f"irnb does not support {op}:")


@pytest.mark.parametrize(
    ("statements", "line", "message"),
    [
        (["int32_t d = AD(x, c);", "l_9 = RETURN(l_1, d);"], 5, "unknown opcode AD"),
        (["int32_t d = ADD(x, y);", "l_9 = RETURN(l_1, d);"], 5, "y is not defined"),
        (["int32_t d = ADD(x, 1);", "l_9 = RETURN(l_1, d);"], 5, "expected a value, not '1'"),
        (["int32_t d = ADD(x);", "l_9 = RETURN(l_1, d);"], 5, "ADD takes a value, a value"),
        (["int32_t d = ADD(x, l_1);", "l_9 = RETURN(l_1, d);"], 5, "l_1 is not one"),
        (["int33_t d = ADD(x, c);", "l_9 = RETURN(l_1, d);"], 5, "expected a type"),
        (["double d = ADD(x, c);", "l_9 = RETURN(l_1, d);"], 5, "ADD needs a double here, but x is int32_t"),
        (["int64_t d = ADD(x, c);", "l_9 = RETURN(l_1, d);"], 5, "ADD gives int64_t, but x is int32_t"),
        (["int8_t d = 300;", "l_9 = RETURN(l_1, d);"], 5, "does not fit in int8_t"),
        (["int64_t w = SEXT(x);", "bool d = LT(x, w);", "l_9 = RETURN(l_1, d);"], 6, "but w is int64_t"),
        (["int64_t w = 0x100000001;", "bool d = EQ(x, w);", "l_9 = RETURN(l_1, d);"], 6, "but w is int64_t"),
        (["int64_t w = 0x100000001;", "int32_t d = DIV(x, w);", "l_9 = RETURN(l_1, d);"], 6, "but w is"),
        (["int8_t d = SEXT(x);", "l_9 = RETURN(l_1, d);"], 5, "SEXT cannot go from int32_t to int8_t"),
        (["int32_t d = ADD(d, c);", "l_9 = RETURN(l_1, d);"], 5, "d depends on itself"),
        (["bool d = OVERFLOW(x);", "l_9 = RETURN(l_1, d);"], 5, "OVERFLOW takes an ADD_OV"),
        (["int32_t x = COPY(c);", "l_9 = RETURN(l_1, x);"], 5, "x is defined twice"),
        (["int32_t v = VAR(l_1);", "l_9 = RETURN(l_1, v);"], 6, "v is a VAR, not a value"),
        (["int32_t d = COPY(c)", "l_9 = RETURN(l_1, d);"], 6, "expected ';'"),
        (["l_9 = END(l_1);"], 5, "nothing comes after l_9"),
        (["l_8 = RETURN(l_1, x);", "l_9 = RETURN(l_1, c);"], 6, "both l_8 and l_9 come after l_1"),
        (["l_2 = IF(l_1, x);", "l_3 = IF_TRUE(l_2);", "l_9 = RETURN(l_3, c);"], 5, "needs one IF_FALSE"),
        (
            ["l_2 = END(l_1);", "l_3 = MERGE(l_2);", "int32_t p = PHI(l_3, x, c);", "l_9 = RETURN(l_3, p);"],
            7,
            "joins 1",
        ),
        (
            ["l_2 = STORE(l_1, x, d);", "int32_t d, l_3 = LOAD(l_2, x);", "l_9 = RETURN(l_3, d);"],
            5,
            "before d has",
        ),
    ],
)
def test_a_mistake_is_located(statements, line, message):
    ((found_line, found_message),) = mistakes(nameless(*statements))
    assert message in found_message
    assert found_line == line


def test_every_mistake_is_reported_at_once():
    text = 'const @s[1] = "ab";\n' + nameless(
        "int32_t a = AD(x, c);", "int32_t b = ADD(a, y);", "l_9 = RETURN(l_1, b);"
    )
    assert [line for line, _ in mistakes(text + "\n/* open")] == [1, 6, 7, 10]


def test_damaged_text_gives_an_error_or_a_sound_module():
    rng, refused = random.Random(0), 0
    for path in PROGRAMS:
        words = (
            path.read_text(encoding="utf-8")
            .replace("(", " ( ")
            .replace(",", " , ")
            .replace(")", " ) ")
            .split(" ")
        )
        for _ in range(60):
            damaged = words[:]
            damaged[rng.randrange(len(words))] = rng.choice(words)
            try:
                assert irnb.verify(irnb.parse(" ".join(damaged), "sea")) == []
            except irnb.Error as error:
                assert all(found.line for found in error.diagnostics)
                refused += 1
    assert refused > 100


@pytest.mark.parametrize("prototype", ["", "(uintptr_t): int32_t"])
def test_an_address_constant_needs_no_type(prototype):
    text = f"""{{
        f = func puts{prototype};
        s = "untyped";
        l_1 = START(l_3);
        l_2 = CALL/1(l_1, f, s);
        l_3 = RETURN(l_2);
    }}"""
    assert irnb.run(irnb.parse(text), "test").stdout == "untyped\n"
