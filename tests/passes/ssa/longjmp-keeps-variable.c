// A variable keeps its value across a longjmp. In SSA `kept` would be `fresh`, which the second
// iteration overwrites.
// passes: O1
// passes: O2
#include <setjmp.h>

static jmp_buf back;

int f(int n) {
  for (int kept;; n = 0) {
    int fresh = 2 * n;
    if (!fresh) longjmp(back, 1);
    kept = fresh;
    if (setjmp(back)) return kept;
  }
}
// run: f(4) == 8
