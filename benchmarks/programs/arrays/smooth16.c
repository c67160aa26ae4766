/* 16 bits: a three-point stencil. */
#include "harness.h"

KERNEL void smooth(uint16_t *out, const uint16_t *in, int n) {
    for (int i = 1; i < n - 1; i++) out[i] = (in[i - 1] + 2 * in[i] + in[i + 1]) >> 2;
}

int main(int argc, char **argv) {
    int rounds = atoi(argv[1]), n = length;
    uint16_t *a = random_bytes(2 * n), *b = random_bytes(2 * n);
    for (int round = 0; round < rounds; round++) smooth(a, b, n), smooth(b, a, n);
    printf("%u\n", checksum(a, n * sizeof *a));
    return 0;
}
