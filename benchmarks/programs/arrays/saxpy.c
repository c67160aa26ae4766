/* 32-bit floats: y = a * x + y, on arrays that may overlap. */
#include "harness.h"

KERNEL void saxpy(float *y, const float *x, float a, size_t n) {
    for (size_t i = 0; i < n; i++) y[i] += a * x[i];
}

int main(int argc, char **argv) {
    int rounds = atoi(argv[1]), n = length;
    float *x = malloc(4 * n), *y = malloc(4 * n);
    for (int i = 0; i < n; i++) x[i] = i % 17, y[i] = i % 5;
    for (int round = 0; round < rounds; round++) saxpy(y, x, round & 1 ? 0.5f : -0.25f, n);
    printf("%u\n", checksum(y, n * sizeof *y));
    return 0;
}
