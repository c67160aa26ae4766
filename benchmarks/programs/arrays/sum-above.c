/* 32 bits into 64: the sum of what exceeds a threshold. */
#include "harness.h"

KERNEL int64_t sum_above(const int32_t *a, const int32_t *end, int32_t threshold) {
    int64_t sum = 0;
    for (; a < end; a++)
        if (*a > threshold) sum += *a;
    return sum;
}

int main(int argc, char **argv) {
    int rounds = atoi(argv[1]), n = length;
    int32_t *a = random_bytes(4 * n);
    uint64_t total = 0;
    for (int round = 0; round < rounds; round++) total += sum_above(a, a + n, round);
    printf("%llu\n", (unsigned long long)total);
    return 0;
}
