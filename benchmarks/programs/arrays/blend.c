/* 8 bits: two images mixed by a third. Kept out of tuning. */
#include "harness.h"

KERNEL void blend(uint8_t *out, const uint8_t *front, const uint8_t *alpha, unsigned n) {
    for (unsigned i = 0; i < n; i++) out[i] = (front[i] * alpha[i] + out[i] * (255 - alpha[i])) >> 8;
}

int main(int argc, char **argv) {
    int rounds = atoi(argv[1]), n = length;
    uint8_t *a = random_bytes(n), *b = random_bytes(n), *c = random_bytes(n);
    for (int round = 0; round < rounds; round++) blend(a, b, c, n);
    printf("%u\n", checksum(a, n * sizeof *a));
    return 0;
}
