/* Integers of more than 64 bits: __int128, bitfields that span 8 bytes, and the i65 to i67 that
   clang makes when it sums a loop in closed form. */
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>

typedef unsigned __int128 u128;
typedef __int128 i128;
#define NOINLINE __attribute__((noinline))

static void show(const char *what, u128 x) {
    printf("%s %016llx%016llx\n", what, (unsigned long long)(x >> 64), (unsigned long long)x);
}

NOINLINE uint64_t sum_of_squares(uint64_t n) {
    uint64_t sum = 0;
    for (uint64_t i = 0; i < n; i++) sum += i * i;
    return sum;
}

NOINLINE int64_t sum_of_cubes(int64_t n) {
    int64_t sum = 0;
    for (int64_t i = 1; i <= n; i++) sum += i * i * i;
    return sum;
}

NOINLINE uint64_t power_mod(uint64_t base, uint64_t power, uint64_t modulus) {
    uint64_t result = 1;
    for (; power; power >>= 1, base = (u128)base * base % modulus)
        if (power & 1) result = (u128)result * base % modulus;
    return result;
}

NOINLINE u128 factorial(int n) { return n ? n * factorial(n - 1) : 1; }

/* The pairs fall on an odd register, on the last one, and on the stack. */
NOINLINE i128 spread(int a, i128 b, int c, int d, i128 e, int f, int g, i128 h) {
    return a + 3 * b + 5 * c + 7 * d + 11 * e + 13 * f + 17 * g + 19 * h;
}

NOINLINE i128 total(int count, ...) {
    va_list list;
    va_start(list, count);
    i128 sum = 0;
    while (count--) {
        sum = sum * 3 + va_arg(list, i128);
        sum += va_arg(list, int);
    }
    va_end(list);
    return sum;
}

NOINLINE int which(u128 x) {
    switch (x) {
    case 1: return 1;
    case (u128)1 << 64: return 2;
    case ((u128)1 << 64) + 1: return 3;
    default: return 0;
    }
}

struct mixed { char tag; i128 value; const char *name; short tail; };
struct mixed table[] = {{1, -5, "minus five", 7}, {2, (i128)1 << 100, "big", 9}};

struct __attribute__((packed)) run { uint64_t a : 61, b : 62; int64_t c : 63; unsigned d : 13; };
struct run bits = {1, 2, -3, 4};

volatile int hundred = 100;

int main(void) {
    int n = hundred;
    printf("%llu %lld\n", (unsigned long long)sum_of_squares(n), (long long)sum_of_cubes(n));
    printf("%llu\n", (unsigned long long)power_mod(n + 3, 0xfedcba, 0xffffffffffffffc5));
    u128 big = factorial(n / 3);
    show("33!", big);
    show("quotient", big / factorial(n / 4));
    show("remainder", big % (factorial(n / 4) + 1));
    show("signed", -(i128)big / 1000000007);
    show("signed remainder", -(i128)big % -((i128)n << 70));
    for (int count = n - 100; count < 128; count += 21) {
        show("shl", big << count);
        show("sar", -(i128)big >> count);
    }
    printf("%a %a %a\n", (double)big, (double)-(i128)big, (float)(big + n));
    show("from double", (u128)(1e28 * n));
    show("from float", (i128)(-1e10f * n));
    show("spread", spread(1, big >> 9, 2, 3, -(i128)(big >> 11), 4, 5, (i128)n << 64));
    show("total", total(4, (i128)big >> 9, 1, (i128)-n, 2, (i128)n << 64, 3, (i128)7, 4));
    printf("%d %d %d %d\n", which(n / 100), which((u128)(n / 100) << 64), which(((u128)1 << 64) + n / 100), which(n));
    for (int i = 0; i < n / 50; i++) {
        table[i].value *= table[i].tail;
        show(table[i].name, table[i].value);
    }
    bits.b += (uint64_t)n << 54;
    bits.c *= n;
    bits.d -= n;
    printf("%llx %llx %lld %d\n", (unsigned long long)bits.a, (unsigned long long)bits.b, (long long)bits.c, bits.d);
    u128 product;
    printf("%d", __builtin_mul_overflow(big, (u128)n / 4, &product));
    printf(" %d\n", __builtin_mul_overflow(big, (u128)n, &product));
    show("wrapped", product);
    return 0;
}
