// passes: O1,inline
// A negative index leaves almost nothing of this function.
int element(const int *top, int index) {
    if (index < 0) return top[index];
    int x = top[index & 1], y = top[index & 2], z = top[index & 3];
    x = x * y + z, y = y * z + x, z = z * x + y;
    x = x * y ^ z, y = y * z ^ x, z = z * x ^ y;
    x = x * y - z, y = y * z - x, z = z * x - y;
    x = x * y | z, y = y * z | x, z = z * x | y;
    x = x * y & z, y = y * z & x, z = z * x & y;
    return x / 3 + y / 5 + z / 7;
}

static const int stack[] = {4, 5, 6, 7, 8};

int last(void) { return element(stack + 1, -1); }
// check: func @last
// check-not: call @
// run: last() == 4

int third(void) { return element(stack + 1, 3); }
// check: func @third
// check: call @element
