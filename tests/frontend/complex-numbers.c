/* Products and quotients of complex numbers, which clang leaves to library functions. */
#include <complex.h>
#include <math.h>
#include <stdio.h>

static unsigned hash;

static void note(double x) {
    union { double real; unsigned long long bits; } as = {x != x ? 42 : x};
    hash = (hash >> 7 | hash << 25) * 16777619 + (unsigned)(as.bits >> 32) + (unsigned)as.bits;
}

int main(void) {
    static const double parts[] = {-0.0, 2.5, -INFINITY, NAN};
    for (int i = 0; i < 256; i++) {
        double complex z = __builtin_complex(parts[i & 3], parts[i >> 2 & 3]);
        double complex w = __builtin_complex(parts[i >> 4 & 3], parts[i >> 6]);
        double complex product = z * w, quotient = z / w;
        note(creal(product)), note(cimag(product)), note(creal(quotient)), note(cimag(quotient));
        if (i % 64 == 63)
            printf("%08x\n", hash);
    }
    volatile double big = 1e300;
    double complex z = (1 + 2 * I) * big / ((3 - 7 * I) * big);
    float complex small = z, narrow = small * small / (small + 1);
    printf("%a %a %a %a\n", creal(z), cimag(z), cabs(z), carg(z));
    printf("%a %a %a\n", crealf(narrow), cimagf(narrow), cabsf(narrow));
    return 0;
}
