// Count random numbers in a table of four times the first level's size.
#include <stdio.h>
#include <stdlib.h>

static unsigned counts[1 << 15];

int main(int argc, char **argv) {
    unsigned state = 1;
    for (int n = atoi(argv[1]); n > 0; n--) {
        state = state * 1103515245 + 12345;
        counts[state >> 17]++;
    }
    printf("%u\n", counts[state >> 17]);
}
