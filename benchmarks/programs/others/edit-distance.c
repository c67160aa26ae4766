/* Levenshtein distances between random words: dynamic programming with minima. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { LENGTH = 200 };

static int least(int a, int b) { return a < b ? a : b; }

static int distance(const char *a, const char *b) {
    int row[LENGTH + 1];
    for (int j = 0; j <= LENGTH; j++)
        row[j] = j;
    for (int i = 1; i <= LENGTH; i++) {
        int diagonal = row[0];
        row[0] = i;
        for (int j = 1; j <= LENGTH; j++) {
            int above = row[j];
            row[j] = least(least(above, row[j - 1]) + 1, diagonal + (a[i - 1] != b[j - 1]));
            diagonal = above;
        }
    }
    return row[LENGTH];
}

int main(int argc, char **argv) {
    int rounds = argc > 1 ? atoi(argv[1]) : 2;
    char words[2][LENGTH] = {{0}};
    uint32_t seed = 9;
    long total = 0;
    for (int round = 0; round < rounds; round++) {
        for (int i = 0; i < LENGTH; i++) {
            seed = seed * 1664525u + 1013904223u;
            words[round % 2][i] = (char)('a' + (seed >> 16) % 5);
        }
        total += distance(words[0], words[1]);
    }
    printf("%ld\n", total);
    return 0;
}
