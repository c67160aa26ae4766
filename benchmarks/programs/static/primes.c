// The sieve of Eratosthenes, on an array that memset fills.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char is_prime[300000];

int main(int argc, char **argv) {
    int count = 0;
    for (int round = atoi(argv[1]); round > 0; round--) {
        memset(is_prime, 1, sizeof is_prime);
        for (int p = 2; p < 300000; p++)
            if (is_prime[p]) {
                count++;
                for (int multiple = 2 * p; multiple < 300000; multiple += p) is_prime[multiple] = 0;
            }
    }
    printf("%d\n", count);
}
