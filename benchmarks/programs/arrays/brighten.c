/* 8 bits: a saturating sum, through int. */
#include "harness.h"

KERNEL void brighten(uint8_t *out, const uint8_t *in, const uint8_t *light, int n) {
    for (int i = 0; i < n; i++) {
        int sum = in[i] + (light[i] >> 2);
        out[i] = sum > 255 ? 255 : sum;
    }
}

int main(int argc, char **argv) {
    int rounds = atoi(argv[1]), n = length;
    uint8_t *a = random_bytes(n), *b = random_bytes(n), *c = random_bytes(n);
    for (int round = 0; round < rounds; round++) brighten(a, b, c, n);
    printf("%u\n", checksum(a, n * sizeof *a));
    return 0;
}
