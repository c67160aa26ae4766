/* 64 bits: shifts and exclusive ors in place, with a sum. */
#include "harness.h"

KERNEL uint64_t mix(uint64_t *state, long n) {
    uint64_t sum = 0;
    for (long i = 0; i < n; i++) {
        uint64_t x = state[i];
        x ^= x << 13;
        x ^= x >> 7;
        state[i] = x ^= x << 17;
        sum += x;
    }
    return sum;
}

int main(int argc, char **argv) {
    int rounds = atoi(argv[1]), n = length;
    uint64_t *a = random_bytes(8 * n), total = 0;
    for (int round = 0; round < rounds; round++) total += mix(a, n);
    printf("%llu\n", (unsigned long long)total);
    return 0;
}
