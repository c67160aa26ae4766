"""Public functions give the same results on many threads as on one.

The threads run in a fresh process, so that they also race to import modules and to fill tables.
"""

import gc
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import irnb

ROOT = Path(__file__).parents[1]
TARGETS = ("x86_64", "aarch64", "x86")
C = "struct P {{ int a[{n}]; }}; int f(int x) {{ struct P p = {{{{x}}}}; return p.a[0] * {n} + x / 7; }}"
PLACE = "fn f(x: i64) -> i64 {{ {open}x * {n}{close} }}"


def compiling(n, shared):
    target = TARGETS[n % 3]
    module = irnb.optimize(irnb.parse(C.format(n=n + 2), "c", target=target))
    executable = irnb.compile(module, target)
    return executable.code, executable.asm, executable.run("f", 100).value, irnb.run(module, "f", 100).value


def sharing(n, shared):
    code = irnb.compile(irnb.trace(shared).module, TARGETS[n % 3]).code
    texts = [irnb.dump(shared, format_) for format_ in ("ir", "sea", "llvm")]
    return code, texts, irnb.run(shared, "gcd", 48, n).value, irnb.verify(shared)


def nesting(n, shared):
    return str(irnb.parse(PLACE.format(n=n, open="(" * 190, close=")" * 190), "place"))


def proving(n, shared):
    rule = irnb.rule(f"mul(x: i8, {n + 3}) => shl(x, 2)")
    pair = [irnb.parse(f"func @f(%x: i8) -> i8 {{\nentry:\n %y = mul %x, {k}\n ret %y\n}}") for k in (n, 3)]
    return rule.verdict.status, irnb.equivalent(*pair).status


def drawing(n, shared):
    ax = irnb.draw(irnb.optimize(shared, f"O{n % 3}")["gcd"])
    return len(ax.figure.axes), [(text.get_text(), text.get_position()) for text in ax.texts]


def simulating(n, shared):
    kernel = irnb.gpu.load(ROOT / "tests/gpu/kernels/saxpy.kernel")
    result = irnb.gpu.run(kernel, {"a": n, "x": range(8), "y": range(8)}, 1, target="aarch64")
    return irnb.gpu.wgsl.emit_optimized(kernel), list(result.buffers["y"])


def main():
    shared = irnb.load(ROOT / "tests/programs/gcd.ir")
    kinds = (compiling, sharing, nesting, proving, drawing, simulating)
    jobs = [(kind, n) for kind in kinds for n in range(4)] + [
        (kind, n) for n in range(4, 8) for kind in kinds
    ]
    sys.setswitchinterval(1e-4)
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(lambda job: job[0](job[1], shared), jobs))
    for (kind, n), result in zip(jobs, together, strict=True):
        assert result == kind(n, shared), f"{kind.__name__}({n})"
    assert gc.isenabled()


def test_eight_threads_agree_with_one():
    done = subprocess.run(
        [sys.executable, "-m", "tests.test_threads"], cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


if __name__ == "__main__":
    main()
