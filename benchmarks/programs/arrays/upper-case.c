/* 8 bits: a pointer loop with a condition. */
#include "harness.h"

KERNEL void upper_case(char *out, const char *in, const char *end) {
    while (in != end) {
        char c = *in++;
        if (c >= 'a' && c <= 'z') c -= 32;
        *out++ = c;
    }
}

int main(int argc, char **argv) {
    int rounds = atoi(argv[1]), n = length;
    char *a = random_bytes(n), *b = random_bytes(n);
    for (int round = 0; round < rounds; round++) upper_case(a, b, b + n);
    printf("%u\n", checksum(a, n * sizeof *a));
    return 0;
}
