"""What the vectorizers say of each loop, and that generated loops keep their results."""

import pytest

import irnb
from benchmarks.generated_loops import mismatches

EACH = "for (int i = 0; i < n; i++)"
# A loop, and a part of the sentence about it.
LOOPS = [
    (f"{EACH} a[i] = b[i] + 1;", "was vectorized, 16 and then 4 iterations at a time, after a check"),
    (f"{EACH} a[i] += 1;", "at a time: an iteration costs"),
    (f"{EACH} a[i + 4] = a[i] + 1;", "was vectorized, 4 iterations at a time:"),
    (f"{EACH} a[i + 1] = a[i] * a[i + 1];", "not vectorized"),
    (f"{EACH} if (b[i] > s) s = b[i];", "was vectorized"),
    ("for (int i = 0; i < v->n; i++) v->data[i] *= 3;", "was vectorized"),
    (f"{EACH} {{ int now = b[i]; a[i] = now - s; s = now; }}", "was vectorized"),
    (f"{EACH} if (b[i]) a[i] = 1;", "is made only under a condition, but a vector store writes every lane"),
    (f"{EACH} a[i] = a[i] ? b[i] : 0;", "is made only under a condition, and might fault"),
    (f"{EACH} a[i] = b[i] ? n / b[i] : 0;", "might trap"),
    (f"{EACH} a[2 * i] = i;", "leaves gaps"),
    (f"{EACH} s += a[b[i]];", "does not move by a constant step"),
    (f"{EACH} s = s * 31 + b[i];", "needs `s` from the one before"),
    (f"{EACH} a[i] = s += b[i];", "the running value of `s`"),
    (f"{EACH} if (a[i] == 7) return i;", "can leave it in the middle"),
    (f"{EACH} a[i] = other();", "it calls @other"),
    (f"{EACH} ((volatile int *)a)[i] = i;", "is volatile"),
    ("do s++; while (a[s]);", "cannot be computed before it starts"),
    (f"{EACH} a[i] /= b[i];", "would cost"),
]
HEAD = "struct V { int *data; int n; }; int other(void);"
TEXT = "\n".join(
    [
        HEAD,
        *(
            f"int f{k}(int *a, int *b, struct V *v, int n, int s) {{ {c} return s; }}"
            for k, (c, _) in enumerate(LOOPS)
        ),
    ]
)


def test_each_loop_gets_a_sentence_at_its_line():
    remarks = irnb.trace(irnb.parse(TEXT, "c")).remarks
    assert [remark.location.line for remark in remarks] == list(range(2, 2 + len(LOOPS)))
    for remark, (loop, words) in zip(remarks, LOOPS, strict=True):
        assert words in remark.reason, loop
        assert remark.done == ("not vectorized" not in remark.reason)


def test_32_bit_x86_is_left_alone():
    (remark,) = irnb.trace(irnb.parse("\n".join(TEXT.splitlines()[:2]), "c", target="x86")).remarks
    assert remark.reason == "The loop was not vectorized: the target has no vector registers."


def test_a_second_run_leaves_the_remainder_loop_alone():
    once = irnb.optimize(irnb.parse("\n".join(TEXT.splitlines()[:2]), "c"))
    assert [remark.done for remark in irnb.trace(once, "vectorize").remarks] == [False] * 3


def test_a_decision_cannot_break_a_dependence():
    module = irnb.optimize(
        irnb.parse("\n".join(TEXT.splitlines()[0:4:3]), "c"), "O1,rotate,fold,simplify-cfg"
    )
    with pytest.raises(irnb.Error, match="give some of 4, 2"):
        irnb.optimize(module, irnb.pipeline("lower-places,vectorize", vectorize=lambda loop: 8))


def test_a_float_sum_keeps_its_order_unless_a_flag_frees_it():
    text = "float f(float *a, int n) { float s = 0; for (int i = 0; i < n; i++) s += a[i] / 3; return s; }"
    strict, free = (irnb.parse(text, "c", cflags=flags) for flags in ("", "-ffast-math"))
    numbers = [3e8, 3.0, -3e8, 3.0] * 9
    assert (
        irnb.run(irnb.optimize(strict), "f", numbers, 36).value
        == irnb.run(strict, "f", numbers, 36).value
        == 1
    )
    assert "reduce_fadd" in str(irnb.optimize(free))
    assert irnb.run(irnb.optimize(free), "f", [3.0 * n for n in range(37)], 37).value == sum(range(37))


def test_generated_loops_over_overlapping_arrays():
    assert list(mismatches(seed=1, loops=4, targets=["aarch64"], longest=20)) == []
