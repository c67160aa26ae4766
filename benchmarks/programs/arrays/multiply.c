/* 32 bits: the inner loop of a matrix product. */
#include "harness.h"

KERNEL void multiply(uint32_t *c, const uint32_t *a, const uint32_t *b, int size) {
    for (int i = 0; i < size; i++)
        for (int k = 0; k < size; k++) {
            uint32_t factor = a[i * size + k];
            for (int j = 0; j < size; j++) c[i * size + j] += factor * b[k * size + j];
        }
}

int main(int argc, char **argv) {
    int rounds = atoi(argv[1]), n = length;
    uint32_t *a = random_bytes(4 * n), *b = random_bytes(4 * n), *c = random_bytes(4 * n);
    for (int round = 0; round < rounds; round++) multiply(c, a, b, n / 45);
    printf("%u\n", checksum(c, n * sizeof *c));
    return 0;
}
