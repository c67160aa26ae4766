/* 16 bits: samples scaled and clipped. */
#include "harness.h"

KERNEL void amplify(int16_t *out, const int16_t *in, int gain, int n) {
    while (n--) {
        int sample = *in++ * gain >> 8;
        if (sample > 32767) sample = 32767;
        else if (sample < -32768) sample = -32768;
        *out++ = sample;
    }
}

int main(int argc, char **argv) {
    int rounds = atoi(argv[1]), n = length;
    int16_t *a = random_bytes(2 * n), *b = random_bytes(2 * n);
    for (int round = 0; round < rounds; round++) amplify(a, b, 300 + round % 64, n);
    printf("%u\n", checksum(a, n * sizeof *a));
    return 0;
}
