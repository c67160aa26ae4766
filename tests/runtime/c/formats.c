/* printf and scanf, numbers from text, and the calendar. */
#define _GNU_SOURCE
#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#define COUNT(a) (int)(sizeof a / sizeof *a)

static const char *flags[] = {"", "-", "+", " ", "#", "0", "+0", "-#", "#0", "- 0"};
static const char *amounts[] = {"", "9", ".0", ".3", "12.5", "3.20"};
static const long long integers[] = {0, 1, -1, 200, -40000, LLONG_MIN};
static const double reals[] = {0.0, -0.0, 0.5, 2.5, -1234.5678, 1e-5, 999999.5, 1.999999999, 1e21, 5e-324, INFINITY, -NAN};

static void twice(const char *format, ...) {
  char buffer[200];
  va_list first, second;
  va_start(first, format);
  va_copy(second, first);
  int needed = vsnprintf(buffer, 20, format, first);
  printf("%d %s|", needed, buffer);
  vfprintf(stdout, format, second);
}

static int parse(const char *text, const char *format, ...) {
  va_list list;
  va_start(list, format);
  return vsscanf(text, format, list);
}

static void calendar(void) {
  time_t moments[] = {0, -1, 951782400, 4102444799, -11676096000};
  char text[100];
  for (int i = 0; i < COUNT(moments); i++) {
    struct tm tm = *gmtime(&moments[i]);
    strftime(text, sizeof text, "%Y-%m-%d %T %a %b %j %U %Z %z %c %%", &tm);
    printf("%s %s", text, asctime(&tm));
    tm.tm_mon += 25, tm.tm_mday -= 400;
    time_t moved = timegm(&tm);
    printf("%ld %d %d %g\n", moved, tm.tm_wday, tm.tm_mon, difftime(moved, moments[i]));
  }
  struct timespec before, after;
  clock_gettime(CLOCK_MONOTONIC, &before);
  nanosleep(&(struct timespec){0, 2000000}, NULL);
  clock_gettime(CLOCK_MONOTONIC, &after);
  printf("%d %d\n", (after.tv_sec - before.tv_sec) * 1000000000 + after.tv_nsec - before.tv_nsec >= 2000000, time(NULL) > 1600000000);
}

int main(void) {
  char format[32], a[40], b[40], *end;
  static const char *int_kinds[] = {"lld", "llu", "llo", "llx", "llX"}, *narrow[] = {"hhd", "hu", "i", "x"};
  for (int f = 0; f < COUNT(flags); f++)
    for (int w = 0; w < COUNT(amounts); w++) {
      for (int i = 0; i < COUNT(integers); i++) {
        sprintf(format, "[%%%s%s%s]", flags[f], amounts[w], int_kinds[(f + w + i) % 5]);
        printf(format, integers[i]);
        sprintf(format, "[%%%s%s%s]", flags[f], amounts[w], narrow[(f + w + i) % 4]);
        printf(format, (int)integers[i]);
      }
      for (int i = 0; i < COUNT(reals); i++)
        for (int k = (f + i) % 2; k < 8; k += 2) {
          if (i == 6 && strchr(flags[f], '#') && k / 2 == 2) continue; /* glibc drops the zeros of %#g here */
          sprintf(format, "[%%%s%s%c]", flags[f], amounts[w], "fFeEgGaA"[k]);
          printf(format, reals[i]);
        }
      puts("");
    }
  int n;
  signed char small;
  printf("[%*d][%-*d][%*d][%.*f][%.*s][%5c][%-5c]%n%%%hhn\n", 5, 1, 5, 2, -5, 3, -1, 0.5, 2, "abc", 'x', 'y', &n, &small);
  printf("%d %d [%10.2s][%-6s][%p][%p][%ls][%lc]\n", n, small, "abc", "é", (void *)0, (void *)0x10, L"wide", 'w');
  printf("[%+p][% 8p]\n", (void *)0x10, (void *)0x10);
  printf("%2$s %1$*3$d %2$s\n", 7, "second", 4);
  printf("%zu %td %jd %" PRIx64 " %.60f %.0f\n", sizeof a, a - (a + 1), INTMAX_MAX, UINT64_MAX, 0.1, DBL_MAX);
  printf("%d %d\n", snprintf(NULL, 0, "%d", 12345), snprintf(a, 1, "abc"));
  twice("%d %g %s %d %d %d %d %lld %g %g %g %g %g %g %g %g %g %c\n", 1, 2., "3", 4, 5, 6, 7, 8LL << 32, 9., 10., 11., 12., 13., 14., 15., 16., 17., 'z');

  static const char *texts[] = {"", "  42abc", "-0x1F", "0x", "0777", "089", "+", "zz", "9223372036854775807", "9223372036854775808",
    "-9223372036854775809", "18446744073709551616", "-1", "1e5", "1e", "1e+", ".5", ".", "0x1.8p3", "0x.p1", "INFINITY", "-infin", "nan(1)x",
    "1e400", "1e-400", "1e-310", "0x1p-1074", "0e999999", "1.00000005960464477539062500000000001", "1.000000059604644775390625", "3.5e38", "1e-46"};
  for (int i = 0; i < COUNT(texts); i++) {
    static const int bases[] = {0, 10, 16, 36, 2};
    for (int k = 0; k < COUNT(bases); k++) {
      errno = 0;
      long value = strtol(texts[i], &end, bases[k]);
      printf("%ld/%td/%d ", value, end - texts[i], errno);
      errno = 0;
      unsigned long long other = strtoull(texts[i], &end, bases[k]);
      printf("%llu/%d ", other, errno);
    }
    errno = 0;
    double wide = strtod(texts[i], &end);
    printf("%a/%td/%d ", wide, end - texts[i], errno);
    errno = 0;
    float single = strtof(texts[i], NULL);
    printf("%a/%d ", single, errno);
    printf("%d\n", atoi(texts[i]));
  }

  int x = 0, y = 0, z = 0;
  double d = 0;
  float s = 0;
  short h = 0;
#define SCAN(...) (n = sscanf(__VA_ARGS__), printf("%d: %d %d %d %g %g %d '%s' '%s'\n", n, x, y, z, d, s, h, a, b))
  memset(a, 0, sizeof a), memset(b, 0, sizeof b);
  SCAN("12 0x1f 017", "%d %i %i", &x, &y, &z);
  SCAN("", "%d", &x);
  SCAN("   ", "%s", a);
  SCAN("x", "%d", &x);
  SCAN("123456", "%2d%*1d%hd%n", &x, &h, &z);
  SCAN("1.5e3,-2.25;ff", "%lf,%f;%x", &d, &s, &x);
  SCAN("key = some value\n", "%[a-z] = %[^\n]", a, b);
  SCAN("a]-b c", "%[]a-]%3c", a, b);
  SCAN("100ergs", "%f%s", &s, a);
  SCAN("50% off", "%d%% %2s", &x, a);
  SCAN("7 ; 8", "%d,%d", &x, &y);
  SCAN("-1 4294967297", "%u %d", &x, &y);
  SCAN("5", "%d %d", &x, &y);
  n = parse("3 4.5 w", "%d %lf %s", &x, &d, a);
  printf("%d %d %g %s\n", n, x, d, a);
  calendar();
}
