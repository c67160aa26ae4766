/* Numbers, formats and strings at the edges of what they take. */
#include "show.h"
#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <strings.h>

#define REAL(call) (value = (call), printf("%s = %a, errno %d\n", #call, isnan(value) ? NAN : value, errno), errno = 0)
#define FORMAT(...) (SHOW(snprintf(b, sizeof b, __VA_ARGS__)), TEXT(b))

int main(void) {
  char b[99] = "", *end, *rest;
  volatile double value, zero = 0, huge = 1e308;
  int m, n;
  const char *integers[] = {"", " ", "+", "-0", "0x", "0xg", "08", "0b1", "z", " \v-12x", "+-1", "2147483648", "-9223372036854775808",
                            "9223372036854775808", "-18446744073709551615", "18446744073709551616"};
  for (int i = 0; i < 16; i++)
    for (const char *base = "\1\2\12\20\44\45"; ; base++) {
      end = 0;
      long long a = strtoll(integers[i], &end, *base), c = (m = errno, errno = 0, strtoul(integers[i], 0, *base));
      n = errno, printf("%lld %d %lld %d %d %d\n", a, m, c, n, end ? (int)(end - integers[i]) : -1, atoi(integers[i])), errno = 0;
      if (!*base) break;
    }
  const char *reals[] = {".", "-.e1", "1e", "1e+", "0x", "0x.p1", "0x1p", "infinit", "-INFINITY", "nan(", "nan(1)x", "1e309", "1e-400", "4.9e-324",
                         "2.2250738585072012e-308", "0x1p-1074", "0x1.8p-1074", "1e99999999999999999999", "0e99999999999999999999",
                         "0x1p-99999999999999999999", "3.4028235677973366e38", "1.17549433e-38", "7e-46", "1_0"};
  for (int i = 0; i < 24; i++) REAL(strtod(reals[i], &end)), SHOW(end - reals[i]), REAL(strtof(reals[i], 0));

  FORMAT("%5%|%-5c|%05s|%.0d|%+.0d|%#.0o|%#x|% u|%hhd|%hu", 'c', "s", 0, 0, 0, 0, 1, 200, -1);
  FORMAT("%010f|%-+8F|% e|%#.0f|%#g|%#.0e|%g|%g", INFINITY, NAN, -0.0, 1.0, 100.0, 2.5, 1e-5, 999999.5);
  FORMAT("%.0a|%.1a|%#a|%020a|%A|%.20a", 1.5, 1.03125, 1.0, -0.1, 5e-324, 0.0);
  FORMAT("%*d|%.*f|%-*.*s|%'d|%Id", -4, 1, -1, 0.5, 4, 1, "ab", 1234567, 5), FORMAT("%2$s %1$*3$d %2$.1s", 1, "two", 3);
  FORMAT("%p|%8p|%.3s|%C|%S|%#B", (void *)0, (void *)16, (char *)0, 'w', L"ide", 5), SHOW(snprintf(0, 0, "%c", 0));
  errno = ENOENT, snprintf(b, 99, "%.7m|%9.2m"), TEXT(b);
  SHOW(sscanf("", "%n", &n)), SHOW(sscanf("", "x")), SHOW(sscanf(" ", " %d", &n)), SHOW(sscanf("1", "%*d %d", &n)), SHOW(sscanf("1", "%d %d", &m, &n));
  SHOW(sscanf("-", "%d", &n)), SHOW(sscanf("99999999999999999999", "%d", &n)), SHOW(n), SHOW(sscanf(" %1", "%%%d", &n)), SHOW(sscanf("a", "%2c", b));
  SHOW(sscanf("]-a^", "%[]a-]%n", b, &n)), SHOW(n), SHOW(sscanf("ab", "%1ms", &rest)), TEXT(rest), SHOW(sscanf("1e999", "%*f"));

  REAL(sqrt(zero - 1)), REAL(log(zero)), REAL(log(zero - 1)), REAL(exp(huge)), REAL(exp(-huge)), REAL(pow(zero, -1)), REAL(pow(zero - 8, 0.5));
  REAL(fmod(1, zero)), REAL(fmod(INFINITY, 1 + zero)), REAL(remainder(1, zero)), REAL(acos(2 + zero)), REAL(atanh(1 + zero)), REAL(tgamma(zero));
  REAL(sin(huge * 10)), REAL(ldexp(1 + zero, 9999)), REAL(scalbln(1 + zero, LONG_MIN)), REAL(hypot(huge * 1.7, huge * 1.7)), REAL(nextafter(zero, 1));
  REAL(sqrtf(zero - 1)), REAL(fmodf(1, zero)), REAL(expf(100 + zero)), REAL(frexp(zero, &n)), SHOW(ilogb(zero)), SHOW(ilogb(NAN + zero)), SHOW(lround(zero - 2.5));

  SHOW(strspn("", "")), SHOW(strcspn("abc", "")), MADE(strstr("", "")), MADE(strchr("a", 256 + 'a')), MADE(strrchr("", 0)), MADE(memchr("a", 'a', 0));
  SHOW(strncmp("a", "b", 0)), SHOW(strcmp("\xff", "a") > 0), SHOW(strcasecmp("[", "a") < 0), SHOW(strcoll("B", "a") < 0), MADE(memmem("", 0, "", 0));
  MADE(strtok_r(strcpy(b, ",,"), ",", &rest)), MADE(strtok_r(0, ",", &rest)), MADE(memccpy(b, "abc", 'z', 3)), TEXT(strndup("ab", 9)), TEXT(strerror(41));
  SHOW(toupper(EOF)), SHOW(tolower(-100)), SHOW(toupper(300)), SHOW(isalpha(EOF)), SHOW(isspace(0x85)), SHOW(ffs(INT_MIN)), SHOW(div(-7, 2).rem), SHOW(lldiv(7, -2).quot);
  volatile size_t vast = SIZE_MAX;
  void *volatile block = malloc(1);
  MADE(block = realloc(block, 0)), MADE(block = malloc(0)), MADE(block = malloc(vast)), MADE(block = calloc(vast / 2, 4)), MADE(block = reallocarray(0, vast, 2));
  MADE(block = realloc(malloc(1), vast)), SHOW(posix_memalign((void **)&rest, 3, 1)), MADE(bsearch(b, b, 0, 1, 0));
  srand(0), SHOW(rand()), srand(UINT_MAX), SHOW(rand()), srand(INT_MAX), SHOW(rand()), srand48(-1), SHOW(mrand48());
}
