// passes: O2
unsigned long long turn(unsigned long long x, unsigned n) { return x << n | x >> (-n & 63); }
// check: rotl
// check-not: lshr
unsigned back(unsigned x, unsigned n) { return x >> n | x << (-n & 31); }
// check: rotr
// check-not: shl
unsigned majority(unsigned a, unsigned b, unsigned c) { return (a & b) ^ (a & c) ^ (b & c); }
// check: = and
// check: = and
// check-not: = and
int is_minus(signed char c) { return c == -3; }
// check: @is_minus
// check-not: sext
// run: turn(0x8000000000000001, 4) == 24
// run: turn(5, 0) == 5
// run: back(3, 1) == 0x80000001
// run: majority(12, 10, 6) == 14
// run: is_minus(-3) == 1
// run: is_minus(3) == 0
