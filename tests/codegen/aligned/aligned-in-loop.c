/* Arguments in memory, while the stack pointer moves: for their own alignment, or for an array. */
#include <stdint.h>
#include <stdio.h>
struct line { _Alignas(64) int v[40]; };
struct large { int v[50]; };
__attribute__((noinline)) int aligned(int n, struct line a, struct large b, struct line c) {
  volatile uintptr_t addresses = (uintptr_t)&a | (uintptr_t)&c;
  return n + a.v[39] + b.v[49] * 10 + c.v[0] * 100 + (int)(addresses % 64) * 1000;
}
__attribute__((noinline)) int plain(struct large b) { return b.v[0] + b.v[49]; }
__attribute__((noinline)) void with_arrays(struct large *b, int count) {
  for (int i = 1; i < count; i++) {
    volatile char shift[i * 100];
    shift[0] = b->v[0] = i;
    printf("%d\n", plain(*b) + shift[0]);
  }
}
int main(void) {
  static struct line a = {{[0] = 3, [39] = 1}};
  static struct large b = {{[49] = 2}};
  volatile int count = 5;
  for (int i = 1; i < count; i++) {
    volatile char shift[i * 16];
    shift[0] = i;
    printf("%d\n", aligned(shift[0], a, b, a));
  }
  with_arrays(&b, count);
}
