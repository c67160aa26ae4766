/* 64-bit floats: a five-point stencil in a nest. */
#include "harness.h"

KERNEL void relax(double *out, const double *in, int size) {
    for (int y = 1; y < size - 1; y++)
        for (int x = 1; x < size - 1; x++) {
            int at = y * size + x;
            out[at] = 0.25 * (in[at - 1] + in[at + 1] + in[at - size] + in[at + size]);
        }
}

int main(int argc, char **argv) {
    int rounds = atoi(argv[1]), n = length;
    double *a = malloc(8 * n), *b = malloc(8 * n);
    for (int i = 0; i < n; i++) a[i] = b[i] = 1 + i % 23;
    for (int round = 0; round < rounds; round++) relax(a, b, n / 45), relax(b, a, n / 45);
    printf("%u\n", checksum(a, n * sizeof *a));
    return 0;
}
