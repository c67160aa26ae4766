/* On AArch64, a 32-aligned struct of doubles is aligned to only 16 on the stack. Try both halves of 32. */
#include <stdarg.h>
#include <stdio.h>
struct quad { _Alignas(32) double x; double y, z, w; };
__attribute__((noinline)) double last(int n, ...) {
  va_list list;
  va_start(list, n);
  while (n--) va_arg(list, double);
  struct quad q = va_arg(list, struct quad);
  va_end(list);
  return q.x * 10 + q.w;
}
int main(void) {
  struct quad q = {4, 0, 0, 2};
  printf("%g\n", last(8, 1., 2., 3., 4., 5., 6., 7., 8., q));
  printf("%g\n", last(9, 1., 2., 3., 4., 5., 6., 7., 8., 9., q));
}
