/* A radix-2 Fourier transform and its inverse: small structs of floats, passed by value. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { SIZE = 1024 };
typedef struct { double re, im; } complex_t;

static complex_t times(complex_t a, complex_t b) {
    return (complex_t){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

static void transform(complex_t *x, double sign) {
    for (int i = 1, j = 0; i < SIZE; i++) {
        int bit = SIZE >> 1;
        for (; j & bit; bit >>= 1)
            j ^= bit;
        j |= bit;
        if (i < j) {
            complex_t t = x[i];
            x[i] = x[j], x[j] = t;
        }
    }
    complex_t root = {-1, 0};
    for (int half = 1; half < SIZE; half *= 2) {
        for (int start = 0; start < SIZE; start += 2 * half) {
            complex_t w = {1, 0};
            for (int k = start; k < start + half; k++) {
                complex_t even = x[k], odd = times(x[k + half], w);
                x[k] = (complex_t){even.re + odd.re, even.im + odd.im};
                x[k + half] = (complex_t){even.re - odd.re, even.im - odd.im};
                w = times(w, root);
            }
        }
        root = (complex_t){sqrt((1 + root.re) / 2), sign * sqrt((1 - root.re) / 2)};
    }
}

int main(int argc, char **argv) {
    int rounds = argc > 1 ? atoi(argv[1]) : 3;
    static complex_t x[SIZE];
    for (int i = 0; i < SIZE; i++)
        x[i].re = i % 17 - 8;
    for (int round = 0; round < rounds; round++) {
        transform(x, 1);
        transform(x, -1);
        for (int i = 0; i < SIZE; i++)
            x[i].re /= SIZE, x[i].im /= SIZE;
    }
    printf("%.4f %.4f\n", x[5].re, x[1000].re);
    return 0;
}
