/* 64 bits: one set joined with the difference of two others. Kept out of tuning. */
#include "harness.h"

KERNEL int propagate(uint64_t *in, const uint64_t *out, const uint64_t *killed, int words) {
    uint64_t changed = 0;
    for (int i = 0; i < words; i++) {
        uint64_t next = in[i] | (out[i] & ~killed[i]);
        changed |= next ^ in[i];
        in[i] = next;
    }
    return changed != 0;
}

int main(int argc, char **argv) {
    int rounds = atoi(argv[1]), n = length;
    uint64_t *a = random_bytes(8 * n), *b = random_bytes(8 * n), *c = random_bytes(8 * n), total = 0;
    for (int round = 0; round < rounds; round++) total += propagate(a, b, c, n / 2), b[round % n] += round;
    printf("%llu\n", (unsigned long long)total);
    return 0;
}
