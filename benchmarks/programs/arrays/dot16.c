/* 16 bits: a dot product, summed in 32. */
#include "harness.h"

KERNEL uint32_t dot(const int16_t *a, const int16_t *b, int n) {
    uint32_t sum = 0;
    for (int i = 0; i < n; i++) sum += a[i] * b[i];
    return sum;
}

int main(int argc, char **argv) {
    int rounds = atoi(argv[1]), n = length;
    int16_t *a = random_bytes(2 * n), *b = random_bytes(2 * n);
    uint64_t total = 0;
    for (int round = 0; round < rounds; round++) total += dot(a, b, n), a[round % n]++;
    printf("%llu\n", (unsigned long long)total);
    return 0;
}
