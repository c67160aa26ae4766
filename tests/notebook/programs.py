"""Programs that several tests of the views use."""

from pathlib import Path

PARTICLES = (Path(__file__).parent / "explorer" / "particles.c").read_text()
HOSTILE = "<script>window.hacked=1</script><img src=x onerror=\"window.hacked=1\">$x$ & 'q'"
HOSTILE_QUOTED = HOSTILE.replace('"', '\\"')

WITH_HOSTILE_NAMES = f"""\
const @text = "{HOSTILE_QUOTED}"
extern func @puts(ptr) -> i32
func @"<b>$f$"(%"<i>$n$": i32) -> i32 {{  ; {HOSTILE}
"<u>$entry$":
  %"</script>" = add %"<i>$n$", 0
  %done = eq %"</script>", 0
  br %done, "<!--", "$$"
"<!--":
  call @puts(@text)
  ret 1
"$$":
  ret %"</script>"
}}
; run: "<b>$f$"(0) == 1
"""

FOLDS = """\
func @f(%x: i32, %n: i32) -> i32 {
entry:
  %same = add %x, 0
  %unused = mul %x, %x
  %positive = sgt %n, 0
  br %positive, divide, done
divide:
  %quotient = sdiv %same, %n
  ret %quotient
done:
  ret %same
}
func @g(%x: i32) -> i32 {
entry:
  %y = call @f(%x, 2)
  ret %y
}
; run: f(12, 4) == 3
"""


def many_values(count):
    """`count` values that are all live at once."""
    lines = [f"  %v{n} = mul %x, {2 * n + 11}" for n in range(count)] + ["  %s0 = copy %x"]
    lines += [f"  %s{n + 1} = xor %s{n}, %v{n}" for n in range(count)]
    return "\n".join(
        ["func @f(%x: i64) -> i64 {", "entry:", *lines, f"  ret %s{count}", "}", "; run: f(3)", ""]
    )


def chain_of_loops(loops, work):
    """One function of `loops` loops, each with three blocks and `work` + 7 instructions that mostly stay."""
    lines = ["func @f(%x: i64, %n: i64) -> i64 {", "entry:", "  %i = copy %n", "  jmp head0"]
    for k in range(loops):
        lines += [f"head{k}:", f"  %more{k} = sgt %i, 0", f"  br %more{k}, body{k}, after{k}", f"body{k}:"]
        steps = ("%t = lshr %x, {}", "%x = xor %x, %t", "%x = add %x, %i", "%x = mul %x, 10{}1")
        lines += ["  " + steps[n % 4].format(n + 1) for n in range(work)]
        lines += ["  %i = sub %i, 1", f"  jmp head{k}", f"after{k}:", "  %i = and %x, 3", "  %x = add %x, 0"]
        lines.append(f"  jmp head{k + 1}")
    return "\n".join([*lines, f"head{loops}:", "  ret %x", "}", "; run: f(1, 2)", ""])
