/* string.h, ctype.h, math.h, the heap and random numbers. */
#define _GNU_SOURCE
#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define COUNT(a) (int)(sizeof a / sizeof *a)

static int sign(int x) { return (x > 0) - (x < 0); }
static long at(const void *found, const void *start) { return found ? (char *)found - (char *)start : -1; }

static void strings(void) {
  static char long_a[700], long_b[700];
  memset(long_a, 'a', 699), memset(long_b, 'a', 699), long_b[511] = 'b';
  const char *texts[] = {"", "a", "ab", "Ab", "banana, and\tso on", "\xff", long_a, long_b};
  for (int i = 0; i < COUNT(texts); i++)
    for (int j = 0; j < COUNT(texts); j++) {
      const char *a = texts[i], *b = texts[j];
      printf("%d %d %d %d %d ", sign(strcmp(a, b)), sign(strncmp(a, b, 1)), sign(strncmp(a, b, 511)), sign(strcasecmp(a, b)),
             sign(memcmp(a, b, strnlen(a, strlen(b)))));
      printf("%ld %ld %ld %ld %ld ", at(strstr(a, b), a), at(strchr(a, *b), a), at(strrchr(a, *b), a), at(strpbrk(a, b), a), at(strchr(a, 'b'), a));
      printf("%zu %zu %ld %ld\n", strspn(a, b), strcspn(a, b), at(memchr(a, *b, strlen(a)), a), at(strcasestr(a, b), a));
    }
  char buffer[32], *rest, *token;
  memset(buffer, 'x', sizeof buffer);
  strncpy(buffer, "abc", 6);
  fwrite(buffer, 1, 8, stdout);
  printf("%ld ", at(stpcpy(buffer, "0123456789"), buffer));
  memmove(buffer + 2, buffer, 5), memmove(buffer + 5, buffer + 6, 3);
  puts(strncat(strcat(buffer, "-+"), "uvw", 2));
  printf("%ld\n", at(memccpy(buffer, "ab:cd", ':', 5), buffer));
  strcpy(buffer, ",,a,b;;c");
  for (token = strtok(buffer, ",;"); token; token = strtok(NULL, ",;")) printf("<%s>", token);
  rest = strcpy(buffer, ",a,,b");
  while ((token = strsep(&rest, ","))) printf("<%s>", token);
  token = strndup("hello", 3);
  printf("%s %s %s\n", token, strerror(ERANGE), strerror(9999));
  free(token);
}

static void classes(void) {
  int (*tests[])(int) = {isalnum, isalpha, isblank, iscntrl, isdigit, isgraph, islower, isprint, ispunct, isspace, isupper, isxdigit};
  for (int c = -1; c < 256; c++) {
    for (int k = 0; k < COUNT(tests); k++) putchar('0' + !!tests[k](c));
    printf(" %x %d %d %d %d\n", (*__ctype_b_loc())[c], tolower(c), toupper(c), (*__ctype_tolower_loc())[c], (*__ctype_toupper_loc())[c]);
  }
}

static void maths(void) {
  double (*unary[])(double) = {sin, tan, acos, exp, log, log1p, cbrt, lgamma, tgamma, floor, round, rint, trunc, sinh, erf};
  float (*single[])(float) = {sinf, cosf, expf, logf, ceilf, rintf};
  double (*binary[])(double, double) = {pow, atan2, hypot, fmod, remainder, fdim, nextafter, copysign};
  static volatile double values[] = {0.0, -0.5, 2.5, -3.0, 1000.0, INFINITY};
  for (int i = 0; i < COUNT(values); i++) {
    double x = values[i], part, sine, cosine;
    int exponent;
    for (int k = 0; k < COUNT(unary); k++) {
      errno = 0;
      double y = unary[k](x);
      printf("%a/%d ", isnan(y) ? 0 : y, errno);
    }
    for (int k = 0; k < COUNT(single); k++) printf("%a ", fabsf(single[k](x)));
    for (int k = 0; k < COUNT(binary); k++) printf("%a ", fabs(binary[k](x, values[(i + k) % COUNT(values)])));
    if (isinf(x)) continue;
    double fraction = frexp(x, &exponent), rest = modf(x, &part);
    sincos(x, &sine, &cosine);
    printf("%g %d %g %g %a %a %g %ld %lld %a\n", fraction, exponent, rest, part, sine, cosine, ldexp(x, -3), lround(x), llrint(x), fmaf(x, 0.1f, 1e-9f));
  }
}

static void heap(void) {
  char **table = calloc(2, sizeof *table);
  printf("%d ", !table[1]);
  table[0] = strdup("kept");
  for (size_t n = 3; n < 5000; n *= 3) free(malloc(n)), table = realloc(table, n * sizeof *table);
  void *aligned = aligned_alloc(4096, 100), *volatile huge = malloc(SIZE_MAX / 2);
  printf("%s %d %d %d ", table[0], (int)((uintptr_t)aligned % 4096), !huge, errno == ENOMEM);
  free(aligned);
  printf("%d %d\n", posix_memalign(&aligned, 64, 1), posix_memalign(&aligned, 3, 1));
  volatile int seven = -7;
  div_t small = div(seven, 2);
  long step = 1L << (8 * sizeof(long) - 8);
  ldiv_t large = ldiv(seven * step - 1, step);
  lldiv_t larger = lldiv(seven * (1LL << 40) - 1, 1LL << 40);
  printf("%lld %lld\n", larger.quot, larger.rem);
  printf("%d %d %ld %ld %d\n", small.quot, small.rem, large.quot, large.rem + huge, abs(seven));
}

static void chance(void) {
  unsigned seeds[] = {0, 42, 4000000000u}, state = 7;
  printf("%d %.17g\n", rand(), drand48());
  for (int i = 0; i < COUNT(seeds); i++) {
    srand(seeds[i]), srand48(seeds[i]);
    for (int k = 0; k < 40; k++) printf("%d %d ", rand(), rand_r(&state));
    printf("%ld ", lrand48());
    printf("%ld\n", mrand48());
  }
}

int main(void) { strings(), classes(), maths(), heap(), chance(); }
