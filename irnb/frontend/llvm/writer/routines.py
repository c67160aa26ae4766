"""Stand-ins for the library functions that LLVM's code calls by name.

LLVM compiles `llvm.memcpy` to a call of `memcpy`, and `frem` to one of `fmod`. Where a module
defines such a name itself, its instructions call one of these instead.
"""

from __future__ import annotations

from string import Template
from typing import Final

_MOVE: Final = Template("""\
define internal void $name(ptr %to, ptr %from, $size %count) "no-builtins" {
entry:
  %forwards = icmp ult ptr %to, %from
  %last = sub $size %count, 1
  br label %test
test:
  %done = phi $size [ 0, %entry ], [ %next, %step ]
  %more = icmp ult $size %done, %count
  br i1 %more, label %step, label %end
step:
  %mirrored = sub $size %last, %done
  %index = select i1 %forwards, $size %done, $size %mirrored
  %source = getelementptr i8, ptr %from, $size %index
  %target = getelementptr i8, ptr %to, $size %index
  %byte = load volatile $byte, ptr %source
  store volatile $byte %byte, ptr %target
  %next = add $size %done, 1
  br label %test
end:
  ret void
}""")

_FILL: Final = Template("""\
define internal void $name(ptr %to, i8 %byte, $size %count) "no-builtins" {
entry:
  br label %test
test:
  %done = phi $size [ 0, %entry ], [ %next, %step ]
  %more = icmp ult $size %done, %count
  br i1 %more, label %step, label %end
step:
  %target = getelementptr i8, ptr %to, $size %done
  store volatile i8 %byte, ptr %target
  %next = add $size %done, 1
  br label %test
end:
  ret void
}""")

# Long division in binary. Each subtraction is of numbers within a factor of two, so it is exact.
_REMAINDER: Final = Template("""\
define internal double $name(double %x, double %y) "no-builtins" {
entry:
  %x.bits = bitcast double %x to i64
  %y.bits = bitcast double %y to i64
  %sign = and i64 %x.bits, -9223372036854775808
  %dividend.bits = xor i64 %x.bits, %sign
  %divisor.bits = and i64 %y.bits, 9223372036854775807
  %dividend = bitcast i64 %dividend.bits to double
  %divisor = bitcast i64 %divisor.bits to double
  %finite = fcmp olt double %dividend, 0x7FF0000000000000
  %positive = fcmp ogt double %divisor, 0.0
  %defined = and i1 %finite, %positive
  br i1 %defined, label %grow, label %undefined
grow:
  %multiple = phi double [ %divisor, %entry ], [ %twice, %grow ]
  %twice = fadd double %multiple, %multiple
  %fits = fcmp ole double %twice, %dividend
  br i1 %fits, label %grow, label %shrink
shrink:
  %part = phi double [ %multiple, %grow ], [ %half, %shrink ]
  %rest = phi double [ %dividend, %grow ], [ %left, %shrink ]
  %goes = fcmp oge double %rest, %part
  %less = fsub double %rest, %part
  %left = select i1 %goes, double %less, double %rest
  %half = fmul double %part, 0.5
  %more = fcmp ogt double %part, %divisor
  br i1 %more, label %shrink, label %end
end:
  %left.bits = bitcast double %left to i64
  %signed = or i64 %left.bits, %sign
  %result = bitcast i64 %signed to double
  ret double %result
undefined:
  ret double 0x7FF8000000000000
}""")

ROUTINES: Final = {"memmove": _MOVE, "memset": _FILL, "fmod": _REMAINDER}
