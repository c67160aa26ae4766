#include <stdbool.h>
#include <stdlib.h>

struct flags { unsigned low : 3; int high : 5; bool on; };
union number { int whole; unsigned char bytes[4]; };
unsigned char grid[2][3] = {{1, 2, 3}, {250, 251, 252}};

static int compare(const void *a, const void *b) {
    int left = *(const int *)a, right = *(const int *)b;
    return left - right;
}

static long factorial(int n) {
    long below = 1;
    if (n > 1)
        below = factorial(n - 1);
    return n * below;
}

static int gcd(int a, int b) {
    if (b == 0)
        return a;
    return gcd(b, a % b);
}

int swaps(int n) {
    int a = 1, b = 2;
    unsigned big = 4000000000u;
    for (int i = 0; i < n; i++) {
        int old = a;
        a = b + i;
        b = old;
        for (int j = 0; j < 2; j++) {
            float a = 0.5f * j;
            big += (unsigned)(a * 4);
            grid[j][i % 3] += old;
        }
    }
    int kept = a;
    a = 0;
    return kept * b + a + (int)(big % 7);
}

int main(void) {
    struct flags f = {5, -3, true};
    union number u = {0x01020304};
    int xs[3] = {30, 10, 20};
    int *middle = &xs[1];
    *middle += f.high;
    qsort(xs, 3, sizeof *xs, compare);
    int length = xs[0] - 5;
    short row[length];
    row[0] = row[1] = -7;
    f.low = (unsigned)factorial(3) + u.bytes[3];
    return swaps(4) + gcd(12, 18) + row[1] + f.low == 0;
}
