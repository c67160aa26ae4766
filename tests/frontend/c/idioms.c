/* Plain C that clang's optimizer turns into intrinsics, and builtins that are intrinsics already. */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NOINLINE __attribute__((noinline))
NOINLINE uint32_t add_saturating(uint32_t a, uint32_t b) { return a + b < a ? UINT32_MAX : a + b; }
NOINLINE uint32_t sub_saturating(uint32_t a, uint32_t b) { return a > b ? a - b : 0; }
NOINLINE int16_t clamp_sum(int16_t a, int16_t b) { int s = a + b; return s > 32767 ? 32767 : s < -32768 ? -32768 : s; }
NOINLINE int three_way(int a, int b) { return (a > b) - (a < b); }
NOINLINE uint32_t funnel(uint32_t a, uint32_t b, unsigned n) { return n ? a << n | b >> (32 - n) : a; }
NOINLINE uint64_t straddle(uint64_t a, uint64_t b) { return a << 13 | b >> 51; }
NOINLINE uint8_t mirrored(uint8_t x) {
    x = x >> 4 | x << 4;
    x = (x & 0xcc) >> 2 | (x & 0x33) << 2;
    return (x & 0xaa) >> 1 | (x & 0x55) << 1;
}
NOINLINE int ones(uint64_t x) { int n = 0; for (; x; x &= x - 1) n++; return n; }
NOINLINE int length(uint32_t x) { int n = 0; for (; x; x >>= 1) n++; return n; }
NOINLINE int too_large(uint64_t a, uint64_t b) { return a && a * b / a != b; }
NOINLINE int is_vowel(char c) { return c == 'a' || c == 'e' || c == 'i' || c == 'o' || c == 'u'; }
NOINLINE void slide(int *p, int n) { for (int i = 0; i < n; i++) p[i] = p[i + 1]; }
NOINLINE int same(const void *a, const void *b, size_t n) { return !memcmp(a, b, n); }
struct rgb { uint8_t r, g, b; };
NOINLINE struct rgb darker(struct rgb c) { return (struct rgb){c.b / 2, c.g / 2, c.r / 2}; }

NOINLINE int aligned_room(int n) {
    _Alignas(128) volatile char fixed[5];
    volatile char *volatile sized = __builtin_alloca_with_align(n, 8 * 512), *volatile seen = fixed;
    sized[n - 1] = fixed[4] = 3;
    return (uintptr_t)seen % 128 + (uintptr_t)sized % 512 + sized[n - 1] + fixed[4];
}

volatile uint32_t words[] = {0, 1, 0x7fff, 0x80000000, 0xfedcba98};
volatile double reals[] = {0.0, -0.0, 2.5, -3.5, 1e-310, 1e300, INFINITY, -INFINITY, NAN};

int main(void) {
    for (int i = 0; i < 5; i++) {
        uint32_t a = words[i], b = words[(i + 3) % 5];
        printf("%x %x %d %d %x ", add_saturating(a, b), sub_saturating(a, b), clamp_sum(a, a), three_way(a, b), funnel(a, b, 7 * i));
        printf("%llx %x %d %d ", (unsigned long long)straddle(a, -(uint64_t)b), mirrored(a), ones(a), length(a));
        printf("%d %d %lld\n", too_large((uint64_t)a << 20, b), is_vowel('a' + 2 * i), llabs((int)a) + __builtin_expect(labs(i), 0) - i);
    }
    for (int i = 0; i < 9; i++) {
        double x = reals[i];
        float y = x;
        printf("%d%d%d%d%d ", !!isnan(x), !!isinf(x), !!isfinite(y), !!isnormal(x), !!signbit(y));
        printf("%d %g %g %g", fpclassify(x) == FP_SUBNORMAL, copysign(2, x), fmax(x, 1), fminf(y, 1));
        if (isfinite(x)) printf(" %g %g %g %g %g %g", floor(x), ceilf(y), trunc(x), round(x), rint(x), sqrt(fabs(x)));
        if (fabs(x) < 10) printf(" %ld %g %g %g", lround(x), fma(x, x, 1), ldexp(x, i), __builtin_powi(x, 3));
        printf("\n");
    }
    int row[] = {1, 2, 3, 4, 5, 6};
    slide(row, 4 + words[1]);
    __builtin_prefetch(row);
    if (row[0] < 0) __builtin_unreachable();
    struct rgb c = darker((struct rgb){200, 100, 50 + words[1]});
    printf("%d %d %d, %d %d %d, ", row[0], row[4], same(row + 4, row + 5, 4 * words[1]), c.r, c.g, c.b);
    printf("%d\n", aligned_room(9 + words[1]));
    return 0;
}
