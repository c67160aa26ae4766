/* Wide characters, in both locales. */
#include "show.h"
#include <locale.h>
#include <time.h>
#include <wchar.h>
#include <wctype.h>

static void conversions(void) {
  char b[64] = "";
  wchar_t w[16] = {0}, one = 0;
  const char *source = "a\xc3\xa9z\xff";
  const wchar_t *wide = L"a\u20acz";
  mbstate_t state = {0};
  SHOW(MB_CUR_MAX), SHOW(mblen("", 1)), SHOW(mblen(0, 0)), SHOW(mbtowc(&one, "\xc3\xa9", 2)), SHOW(one), SHOW(mbtowc(&one, "\x80", 1));
  SHOW(wctomb(b, 0x20ac)), SHOW(wctomb(b, 0xd800)), SHOW(wctomb(b, 0)), SHOW((int)btowc(200)), SHOW(btowc('a')), SHOW(wctob(0xe9));
  SHOW(mbrtowc(&one, "\xe2\x82", 2, &state)), SHOW(mbsinit(&state)), SHOW(mbrtowc(&one, "\xac!", 2, &state)), SHOW(one), SHOW(mbrlen("a", 0, &state));
  SHOW(mbstowcs(0, "a\xc3\xa9", 0)), SHOW(mbstowcs(w, "abc", 2)), SHOW(mbstowcs(w, "a\xc3", 9)), SHOW(mbsrtowcs(w, &source, 9, &state)), SHOW(*source & 255);
  SHOW(wcstombs(0, wide, 0)), SHOW(wcstombs(b, wide, 3)), SHOW(wcsrtombs(b, &wide, 9, &state)), MADE(wide);
  SHOW(snprintf(b, 64, "<%5ls|%.2ls|%lc>", L"\u00e9", L"a\u00e9", 0x20ac)), TEXT(b);
  SHOW(iswalpha(0xe9) != 0), SHOW(iswupper(0x3a9) != 0), SHOW(iswspace(0xa0) != 0), SHOW(iswspace(0x2003) != 0), SHOW(iswpunct(0x20ac) != 0);
  SHOW(towupper(0xe9)), SHOW(towupper(0xdf)), SHOW(towlower(0x130)), SHOW((int)towlower(WEOF)), SHOW(iswdigit(0x660) != 0);
}

int main(void) {
  wchar_t w[40], *rest, *end;
  int n;
  SHOW(wcslen(wcscat(wcscpy(w, L"one, two"), L",x"))), SHOW(wcschr(w, 0) - w), SHOW(wcsrchr(w, ',') - w), SHOW(wcsstr(w, L"two") - w);
  SHOW(wcsspn(w, L"neo")), SHOW(wcscspn(w, L" ")), MADE(wcspbrk(w, L"?")), SHOW(wmemchr(w, 'e', 5) - w), SHOW(wcscmp(w, L"one") > 0);
  SHOW(wcsncmp(w, L"one", 3)), SHOW(wmemcmp(w, L"oz", 2) < 0), SHOW(wcscasecmp(L"AB", L"ab")), SHOW(wcsnlen(wcsdup(w), 4));
  for (wchar_t *token = wcstok(w, L", ", &rest); token; token = wcstok(0, L", ", &rest)) printf("[%ls]\n", token);
  wmemset(w, 'x', 9), wcsncpy(w, L"ab", 4), SHOW(w[3]), SHOW(w[4]), SHOW(wcslen(wcsncat(w, L"cdef", 2)));
  SHOW(wcstol(L" -0x1f\u20ac", &end, 0)), SHOW(*end), SHOW(wcstoul(L"99999999999999999999", 0, 10)), SHOW(wcstod(L"2.5e1", 0));
  SHOW(swprintf(w, 40, L"%5ls|%s|%d|%lc", L"\u20ac", "ab", 7, 0x3a9)), SHOW(w[4]), SHOW(swprintf(w, 3, L"%d", 1234) + (errno = 0));
  SHOW(swscanf(L"12 ab", L"%d %ls", &n, w)), SHOW(wcslen(w)), SHOW(sscanf("xyz", "%2ls", w)), SHOW(wcslen(w));
  SHOW(iswctype('a', wctype("lower")) != 0), SHOW(wctype("none")), SHOW(towctrans('a', wctrans("toupper")));
  SHOW(wcsftime(w, 40, L"%Y\u20ac", &(struct tm){.tm_year = 99})), SHOW(w[4]);
  conversions();
  QUIET(puts(setlocale(LC_CTYPE, "C.UTF-8"))), TEXT(setlocale(LC_ALL, 0));
  conversions();
  FILE *f = tmpfile();
  SHOW(fwide(f, 0)), SHOW(fwprintf(f, L"%3lc\n", 0xe9)), SHOW(fputwc(0x20ac, f)), SHOW(fwide(f, -1)), SHOW(fprintf(f, "no")), rewind(f);
  MADE(fgetws(w, 40, f)), SHOW(wcslen(w)), SHOW(ungetwc('q', f)), SHOW(fgetwc(f)), SHOW(fgetwc(f)), ON(f, (int)fgetwc(f));
  SHOW(wprintf(L"stdout is for bytes by now"));
}
