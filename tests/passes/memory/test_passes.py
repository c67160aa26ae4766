"""What each pass removes, and what it must leave."""

import pytest

import irnb
from irnb.analysis.loops import loop_forest
from tests.support import check_runs

CLEAN = "ssa,promote,sroa,promote,fold,dce,simplify-cfg"
LOOPS = CLEAN + ",rotate,fold,simplify-cfg"
ACCESSES = {"load": "load", "place_read": "load", "store": "store", "place_write": "store"}


def after(text, passes, format="c"):  # noqa: A002
    """The function `f` after the passes, which must keep the program's `run:` lines true."""
    if "run:" in text:
        check_runs(text, format, pipelines=(passes,))
    return irnb.optimize(irnb.parse(text, format), passes)["f"]


def count(func, opcode, in_loops=False):
    depth = loop_forest(func).depth
    blocks = [block for block in func.blocks if depth[block.id] or not in_loops]
    return sum(ACCESSES.get(i.opcode, i.opcode) == opcode for block in blocks for i in block.instrs)


class TestScalarReplacement:
    @pytest.mark.parametrize(
        "text",
        [
            """typedef struct { int x; char c; double d; } P;
            int f(int a) { P p = {a, 2, 1.5}, q = p, r = {0}; q.x += p.c; r = q; return r.x + r.d * 2; }
            // run: f(4) == 9""",
            """int f(int a) { union { float f; unsigned u; unsigned char b[4]; } v;
            v.f = a; v.b[0] = 5; return v.u; }
            // run: f(1) == 0x3f800005""",
            """int f(int a) { int v[4] = {1, a, 3, 4};
            __builtin_memmove(v + 1, v, 12); return v[2] * 10 + v[3]; }
            // run: f(7) == 73""",
            """int f(int a) { short v[3]; __builtin_memset(v, a, 6); return v[2]; }
            // run: f(1) == 257""",
        ],
        ids=["copies", "union", "overlapping-move", "fill"],
    )
    def test_no_memory_is_left(self, text):
        func = after(text, "ssa,promote,fold,sroa,promote,fold,dce")
        assert not func.locals and not count(func, "store")

    @pytest.mark.parametrize("use", ["return v[i & 1];", "g(v); return v[0];", "return *(volatile int *)v;"])
    def test_what_cannot_be_split_stays(self, use):
        func = after(f"void g(int *); int f(int i) {{ int v[2]; v[0] = i; v[1] = 3; {use} }}", CLEAN)
        assert [local.name for local in func.locals] == ["v"]


class TestForwarding:
    @pytest.mark.parametrize(
        ("body", "loads"),
        [
            ("*p = 1; return *p;", 0),
            ("if (c) *p = 1; else *p = 2; return *p;", 0),
            ("*p = 1; *q = 2; return *p;", 1),
            ("*p = 1; p[1] = 2; own = 3; return *p;", 0),
            ("*p = c; return ((short *)p)[1];", 0),
            ("*p = 1; unknown(); return *p;", 1),
            ("own = c; unknown(); return own;", 1),  # it may call f again
            ("own = c; puts(text); return own;", 0),
            ("*p = 1; return strlen(text) + *p;", 0),
            ("*p = 1; touch(&own); return *p;", 1),
            ("int v[4]; v[c] = 1; touch(q); unknown(); return v[c];", 0),
            ("int v[4]; v[c] = 1; touch(v + 1); return v[c];", 1),
            ("*p = 0; for (int i = 0; i < c; i++) p[1] = i; return *p;", 0),
            ("*p = 0; for (int i = 0; i < c; i++) p[i] = i; return *p;", 1),
            ("return table[2] + text[1];", 0),
            ("memset(p, 1, 40); return p[3];", 0),
            ("int *z = calloc(c, 4); return z[c - 1];", 0),
            ("*p = 1; return *(volatile int *)p;", 1),
            ("errno = 0; q = malloc(c); *p = errno; return (long)q;", 1),
            ("int v[4]; v[1] = 1; if (setjmp(again)) return v[1]; v[1] = 2; unknown(); return 0;", 1),
        ],
    )
    def test_loads_left(self, body, loads):
        text = f"""
        #include <errno.h>
        #include <setjmp.h>
        #include <stdio.h>
        #include <stdlib.h>
        #include <string.h>
        static int own; static const int table[] = {{4, 5, 6}}; static const char text[] = "ab";
        jmp_buf again; void unknown(void);
        static void touch(int *p) {{ *p = 9; }}
        int f(int *p, int *q, int c) {{ {body} }}"""
        assert count(after(text, CLEAN + ",forward,dce"), "load") == loads

    def test_an_address_is_another_in_the_next_iteration(self):
        text = """int f(int n) {
          int v[8] = {1, 2, 3, 4, 5, 6, 7, 8}, s = 0; v[n & 0] = 10;
          for (int i = 0; i < n; i++) { s += v[i]; v[i] = 100; }
          return s; }
        // run: f(3) == 15"""
        assert count(after(text, LOOPS + ",forward,dse"), "load", in_loops=True) == 1

    def test_a_load_moves_to_the_one_edge_that_needs_it(self):
        func = after("int f(int *p, int c) { if (c) *p = c; return *p; }", CLEAN + ",forward")
        (load,) = [instr for instr in func.instructions() if instr.opcode == "load"]
        assert load.block.terminator.opcode == "jmp" and count(func, "phi") == 1


@pytest.mark.parametrize(
    ("body", "stores"),
    [
        ("*p = 1; *p = 2;", 1),
        ("*p = 1; if (c) *p = 2; else *p = 3;", 2),
        ("*p = 1; if (c) *p = 2;", 2),
        ("*p = 1; c = *q; *p = c;", 2),
        ("*p = 1; unknown(); *p = 2;", 2),
        ("*p = 1; if (c) __builtin_trap(); *p = 2;", 2),
        ("*(long *)p = c; p[0] = 1; p[1] = 2;", 2),
        ("*(long *)p = c; p[0] = 1;", 2),
        ("*p = 1; free(p);", 0),
        ("int v[4]; v[c] = 1; unknown();", 0),
        ("int v[4]; keep(v); v[c] = 1;", 0),
        ("int v[4]; keep(v); v[c] = 1; unknown();", 1),
        ("for (int i = 0; i < c; i++) p[i] = 0; p[c] = 1;", 2),
        ("*(volatile int *)p = 1; *(volatile int *)p = 2;", 2),
    ],
)
def test_stores_left(body, stores):
    text = f"void free(void *), unknown(void), keep(int *); void f(int *p, int *q, int c) {{ {body} }}"
    assert count(after(text, CLEAN + ",dse"), "store") == stores


class TestHoisting:
    @pytest.mark.parametrize(
        ("body", "opcode", "left"),
        [
            ("s += *p;", "load", 0),
            ("if (i & 1) s += *p;", "load", 1),  # p may be null
            ("if (i & 1) s += shared;", "load", 0),
            ("if (i & 1) s += table[d];", "load", 1),
            ("q[i] = *p;", "load", 1),
            ("q[i] = own;", "load", 0),
            ("s += peek(i); s += *p;", "load", 1),  # the call may never return
            ("s += n / d;", "sdiv", 0),
            ("if (d) s += n / d;", "sdiv", 1),
            ("if (i & 1) s += n / 7;", "sdiv", 0),
            ("s += strlen((char *)p);", "call", 0),
            ("q[i] = strlen((char *)p);", "call", 1),
            ("*p += i;", "load", 0),
            ("*p += i;", "store", 0),
            ("*p += q[i];", "store", 1),
            ("if (i & 1) shared += i;", "load", 0),
            ("if (i & 1) shared += i;", "store", 1),  # no path may gain a write
            ("s += *(volatile int *)p;", "load", 1),
        ],
    )
    def test_left_in_the_loop(self, body, opcode, left):
        text = f"""unsigned long strlen(const char *); int shared, table[4]; static int own;
        void set(int x) {{ own = x; }}
        static int peek(int i) {{ if (i == 9) __builtin_trap(); return i; }}
        int f(int *p, int *q, int n, int d) {{
          int s = 0; for (int i = 0; i < n; i++) {{ {body} }} return s; }}"""
        assert count(after(text, LOOPS + ",hoist"), opcode, in_loops=True) == left

    @pytest.mark.parametrize("passes", [CLEAN, LOOPS])
    def test_a_loop_that_never_runs_reads_and_divides_nothing(self, passes):
        text = """int f(int n) { int *p = (int *)(long)n, s = 0;
          for (int i = 0; i < n; i++) *p += s / n; return s; }
        // run: f(0) == 0"""
        assert count(after(text, passes + ",hoist"), "sdiv") == 1


class TestRanges:
    @pytest.mark.parametrize("passes", [CLEAN, LOOPS])
    @pytest.mark.parametrize(
        ("loop", "index", "checks"),
        [
            ("for (int i = 0; i < 8; i++)", "i", 0),
            ("for (int i = 0; i < 9; i++)", "i", 1),
            ("for (int i = 0; i < n; i++)", "i", 1),
            ("if (n <= 8) for (int i = 0; i < n; i++)", "i", 0),
            ("if (n <= 9) for (int i = 0; i < n; i++)", "i", 1),
            ("for (int i = 7; i >= 0; i--)", "i", 0),
            ("for (int i = 1; i < 8; i++)", "i - 1", 0),
            ("for (int i = 0; i < 8; i++)", "i + 1", 1),
            ("for (int i = 0; i < 4; i++)", "2 * i + 1", 0),
            ("for (unsigned i = 0; i != 8; i++)", "i", 0),
            ("for (int j = 0; j < 8; j++) for (int i = 0; i <= j; i++)", "i", 0),
            ("for (int i = 0; i < n; i++)", "i % 8", 0),
            ("for (int i = n; i < 8; i++)", "i", 1),
        ],
    )
    def test_bounds_checks_left(self, loop, index, checks, passes):
        text = f"""void f(int *a, int n) {{
          {loop} {{ if ((unsigned)({index}) >= 8) __builtin_trap(); a[i] = 0; }} }}"""
        assert count(after(text, passes + ",ranges"), "trap") == checks

    @pytest.mark.parametrize(
        ("body", "opcode", "left"),
        [
            ("if (a < b) return a <= b ? 1 : a / b; return 0;", "sdiv", 0),
            ("if (a < b) return (unsigned)a < b ? 1 : a / b; return 0;", "sdiv", 1),
            ("return a >= 0 ? a % 10 : 0;", "srem", 0),
            ("return a >= -1 ? a % 10 : 0;", "srem", 1),
            ("double x = a, y = b; return __builtin_sqrt(x * x + y * y);", "call", 0),
            ("double x = a, y = b; return __builtin_sqrt(x * x + x * y);", "call", 1),
        ],
    )
    def test_what_a_branch_or_a_square_implies(self, body, opcode, left):
        assert count(after(f"int f(int a, int b) {{ {body} }}", CLEAN + ",ranges"), opcode) == left

    def test_a_counter_is_extended_with_zeros(self):
        text = "void f(int *a, int n) { for (int i = 0; i < n; i++) a[i] = a[n]; }"
        func = after(text, LOOPS + ",unsign")
        assert (count(func, "zext"), count(func, "sext")) == (1, 1)


class TestWidening:
    HALF_WRITTEN = """
    struct Pair { low: i8, high: i8 }
    func @f(%x: i8) -> i8 {
      local $pair: Pair
    entry:
      place_write $pair.low, %x
      %low = place_read $pair.low
      %high = place_read $pair.high
      %never = eq %x, 0
      %chosen = select %never, %high, %low
      ret %chosen
    }
    ; run: f(7) == 7"""

    def test_an_integer_load_poisons_a_result_that_a_byte_load_keeps(self):
        right, wrong = (
            irnb.optimize(irnb.parse(self.HALF_WRITTEN), p) for p in ("widen-loads", "widen-loads-wrongly")
        )
        assert ": b16 = load" in str(right) and ": i16 = load" in str(wrong)
        assert count(after(self.HALF_WRITTEN, "widen-loads", "ir"), "load") == 1
        assert irnb.run(right, "f", 7).value == 7
        assert irnb.run(wrong, "f", 7).value is irnb.POISON

    @pytest.mark.parametrize(
        ("body", "loads"),
        [
            ("return p[0] * p[1] * p[2] * p[3];", 1),
            ("return p[0] * p[2];", 2),
            ("int a = p[0]; *q = 1; return a * p[1];", 2),
            ("int a = p[0]; p[2] = 1; return a * p[1];", 1),
            ("int a = p[0]; unknown(); return a * p[1];", 2),
        ],
    )
    def test_loads_left(self, body, loads):
        text = f"void unknown(void); int f(char *p, char *q) {{ {body} }}"
        assert count(after(text, CLEAN + ",widen-loads"), "load") == loads

    @pytest.mark.parametrize(
        "body",
        [
            "return p[0] | p[1] << 8 | p[2] << 16 | (unsigned)p[3] << 24;",
            "return p[0] + (p[1] << 8);",
            "unsigned char a = p[0], b = p[1]; p[4] = a; p[5] = b; return 0;",
            "p[0] = x >> 24; p[1] = x >> 16; p[2] = x >> 8; p[3] = x; return 0;",
            "p[0] = 1; p[1] = 2; p[2] = 3; p[3] = 4; return 0;",
        ],
    )
    @pytest.mark.parametrize("target", ["x86_64", "aarch64"])
    def test_what_o2_merges_saves_instructions(self, body, target):
        module = irnb.parse(f"unsigned f(unsigned char *p, unsigned x) {{ {body} }}", "c", target=target)
        seen = []
        for passes in (CLEAN, CLEAN + ",merge-accesses,dce"):
            data = bytearray(b"\x81\x92\xa3\xb4\xc5\xd6")
            result = irnb.run(irnb.optimize(module, passes), "f", data, 0x11223344, target=target)
            seen.append((result.instructions, result.value, data))
        assert seen[1][0] < seen[0][0] and seen[1][1:] == seen[0][1:]
