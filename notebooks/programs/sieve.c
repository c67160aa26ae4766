/* The primes below a limit, by the sieve of Eratosthenes on an array of bits. */

static int is_marked(const unsigned *bits, unsigned n) { return bits[n / 32] >> n % 32 & 1; }

static void mark(unsigned *bits, unsigned n) { bits[n / 32] |= 1u << n % 32; }

int primes(unsigned limit) {
    unsigned composite[32] = {0};
    int count = 0;
    for (unsigned n = 2; n < limit; n++) {
        if (is_marked(composite, n))
            continue;
        count++;
        for (unsigned multiple = n * n; multiple < limit; multiple += n)
            mark(composite, multiple);
    }
    return count;
}
// run: primes(500) == 95
