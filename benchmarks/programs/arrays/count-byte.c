/* 8 bits: how many bytes have a value. */
#include "harness.h"

KERNEL int count(const uint8_t *text, size_t n, uint8_t wanted) {
    int found = 0;
    for (size_t i = 0; i < n; i++)
        if (text[i] == wanted) found++;
    return found;
}

int main(int argc, char **argv) {
    int rounds = atoi(argv[1]), n = length;
    uint8_t *a = random_bytes(n);
    uint64_t total = 0;
    for (int round = 0; round < rounds; round++) total += count(a, n, round);
    printf("%llu\n", (unsigned long long)total);
    return 0;
}
