// Digits, written as people write C.
#include <stdio.h>
#define BASE \
    10

static const char *name = "digit sum";

int digits(int n) {
    int sum = 0;  /* so far */
    for (; n > 0; n -= 1 + (n - 1 - n / BASE))
        sum += n % BASE;
    printf("%s = %d%c", name, sum, '\n');
    return sum;
}
// run: digits(1984) == 22
