/* 32 bits: integers converted to floats, and scaled. Kept out of tuning. */
#include "harness.h"

KERNEL void convert(float *out, const int32_t *in, float scale, float bias, int n) {
    for (int i = 0; i < n; i++) out[i] = (in[i] >> 8) * scale + bias;
}

int main(int argc, char **argv) {
    int rounds = atoi(argv[1]), n = length;
    float *a = malloc(4 * n);
    int32_t *b = random_bytes(4 * n);
    for (int round = 0; round < rounds; round++) convert(a, b, 0.125f, round % 7, n);
    printf("%u\n", checksum(a, n * sizeof *a));
    return 0;
}
