/* Counts the ways to place n queens: recursion and backtracking. */
#include <stdio.h>
#include <stdlib.h>

struct board {
    int size;
    char column[32], rising[64], falling[64];
};

static long place(struct board *b, int row) {
    if (row == b->size) return 1;
    long ways = 0;
    for (int c = 0; c < b->size; c++) {
        int up = row + c, down = row - c + b->size;
        if (b->column[c] || b->rising[up] || b->falling[down]) continue;
        b->column[c] = b->rising[up] = b->falling[down] = 1;
        ways += place(b, row + 1);
        b->column[c] = b->rising[up] = b->falling[down] = 0;
    }
    return ways;
}

int main(int argc, char **argv) {
    struct board b = {.size = argc > 1 ? atoi(argv[1]) : 9};
    if (b.size < 1 || b.size > 31) return 1;
    printf("%ld\n", place(&b, 0));
    return 0;
}
