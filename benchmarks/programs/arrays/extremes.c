/* 32 bits: a minimum and a maximum. */
#include "harness.h"

KERNEL uint32_t spread(const int32_t *a, int n) {
    int32_t low = INT32_MAX, high = INT32_MIN;
    for (int i = 0; i < n; i++) {
        if (a[i] < low) low = a[i];
        if (a[i] > high) high = a[i];
    }
    return (uint32_t)high - (uint32_t)low;
}

int main(int argc, char **argv) {
    int rounds = atoi(argv[1]), n = length;
    int32_t *a = random_bytes(4 * n);
    uint64_t total = 0;
    for (int round = 0; round < rounds; round++) total += spread(a, n), a[round % n] /= 2;
    printf("%llu\n", (unsigned long long)total);
    return 0;
}
