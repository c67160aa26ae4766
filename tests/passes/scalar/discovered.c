// passes: O2
unsigned long long turn(unsigned long long x, unsigned n) { return x << n | x >> (-n & 63); }
// check: rotl
// check-not: lshr
unsigned back(unsigned x, unsigned n) { return x >> n | x << (-n & 31); }
// check: rotr
// check-not: shl
int is_minus(signed char c) { return c == -3; }
// check: @is_minus
// check-not: sext
int is_odd(int flags) { return (flags & 1) != 0; }
// check: @is_odd
// check-not: zext
// run: is_odd(-3) == 1
// run: is_odd(6) == 0
// run: turn(0x8000000000000001, 4) == 24
// run: turn(5, 0) == 5
// run: back(3, 1) == 0x80000001
// run: is_minus(-3) == 1
// run: is_minus(3) == 0
