/* Callbacks, setjmp and exit, alone and inside each other. */
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct entry { int key; const char *name; char padding[3]; };
static jmp_buf escape;
static int comparisons, depth;

static int by_key(const void *a, const void *b) {
  comparisons++;
  return ((struct entry *)a)->key - ((struct entry *)b)->key;
}
static int by_value(const void *a, const void *b) { return *(int *)a < *(int *)b ? -1 : *(int *)a > *(int *)b; }
static int nested(const void *a, const void *b) {
  int pair[2] = {*(int *)a, *(int *)b};
  if (++depth < 1500) qsort(pair, 2, sizeof(int), nested);
  return by_value(a, b);
}
static int leaving(const void *a, const void *b) { longjmp(escape, *(int *)a + *(int *)b); }
static int catching(const void *a, const void *b) {
  int pair[2] = {1, 2};
  if (!setjmp(escape)) qsort(pair, 2, sizeof(int), leaving);
  return by_value(b, a);
}
static double dive(int n, double x) {
  char room[n + 1];
  memset(room, n, sizeof room);
  if (!n) longjmp(escape, 0);
  return dive(n - 1, x * 2) + x + room[0];
}
static int *alive;
static void third(void) { puts("registered while leaving"); }
static void second(void) { printf("second sees %d\n", *alive), atexit(third); }
static void first(void) { puts("first"); }

int main(int argc, char **argv) {
  static const char *names[] = {"a", "b", "c", "d", "e", "f", "g"};
  struct entry entries[50];
  for (int i = 0; i < 50; i++) entries[i] = (struct entry){i * 37 % 11, names[i % 7]};
  qsort(entries, 50, sizeof *entries, by_key);
  for (int i = 0; i < 50; i++) printf("%d%s ", entries[i].key, entries[i].name);
  for (struct entry key = {-1}; key.key < 12; key.key++) {
    struct entry *found = bsearch(&key, entries, 50, sizeof key, by_key);
    printf("%d ", found ? found->key : -1);
  }
  char words[3][8] = {"pear", "apple", "fig"};
  qsort(words, 3, 8, (int (*)(const void *, const void *))strcmp);
  printf("%s %s %s\n", words[0], words[1], words[2]);

  int numbers[] = {5, -2, 9, 0};
  qsort(numbers, 4, sizeof(int), nested);
  printf("%d %d %d\n", numbers[0], numbers[3], depth > 1499);
  qsort(numbers, 4, sizeof(int), catching);
  printf("%d %d\n", numbers[0], numbers[3]);

  double kept = argc * 1.5;
  long also = strlen(argv[1]) * 3;
  for (volatile int round = 0; round < 3; round++) {
    int got = setjmp(escape);
    if (!got) dive(20, kept + also);
    printf("%d %g %ld\n", got, kept, also);
  }
  static int lasting = 8;
  int local = 7;
  alive = argc > 2 ? &lasting : &local;
  atexit(first), atexit(second);
  if (argc > 2) return 5;
  exit(4);
}
