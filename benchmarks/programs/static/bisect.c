// Look up random keys in a sorted array, whose middle elements stay in the cache.
#include <stdio.h>
#include <stdlib.h>

static unsigned keys[200000];

int main(int argc, char **argv) {
    unsigned state = 1, sum = 0;
    for (int i = 0; i < 200000; i++) keys[i] = 20000u * i;
    for (int n = atoi(argv[1]); n > 0; n--) {
        state = state * 1103515245 + 12345;
        unsigned low = 0, high = 200000;
        while (low < high) {
            unsigned middle = (low + high) / 2;
            if (keys[middle] < state) low = middle + 1;
            else high = middle;
        }
        sum += low;
    }
    printf("%u\n", sum);
}
