/* Numbers of many 64-bit words: Fibonacci numbers, factorials, products and decimal digits. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { WORDS = 64 };
typedef struct { int size; uint64_t word[WORDS]; } Number;

static uint64_t add_words(uint64_t *sum, const uint64_t *a, const uint64_t *b, int size) {
    uint64_t carry = 0;
    for (int i = 0; i < size; i++) {
        uint64_t partial = a[i] + carry;
        carry = partial < carry;
        sum[i] = partial + b[i];
        carry += sum[i] < partial;
    }
    return carry;
}

static uint64_t subtract_words(uint64_t *difference, const uint64_t *a, const uint64_t *b, int size) {
    uint64_t borrow = 0;
    for (int i = 0; i < size; i++) {
        uint64_t x = a[i], y = b[i];
        difference[i] = x - y - borrow;
        borrow = x < y || (x == y && borrow);
    }
    return borrow;
}

/* Adds a times factor to sum, and gives the word that is carried out. */
static uint64_t add_product(uint64_t *sum, const uint64_t *a, int size, uint64_t factor) {
    uint64_t carry = 0;
    for (int i = 0; i < size; i++) {
        unsigned __int128 wide = (unsigned __int128)a[i] * factor + sum[i] + carry;
        sum[i] = (uint64_t)wide;
        carry = (uint64_t)(wide >> 64);
    }
    return carry;
}

static void trim(Number *n) {
    while (n->size && !n->word[n->size - 1]) n->size--;
}

/* The words beyond a number's size are zero. */
static void add(Number *sum, const Number *other) {
    if (sum->size < other->size) sum->size = other->size;
    if (add_words(sum->word, sum->word, other->word, sum->size)) sum->word[sum->size++] = 1;
}

static void subtract(Number *n, const Number *smaller) {
    subtract_words(n->word, n->word, smaller->word, n->size);
    trim(n);
}

static Number multiply(const Number *a, const Number *b) {
    Number product = {a->size + b->size, {0}};
    for (int i = 0; i < b->size; i++)
        product.word[a->size + i] = add_product(product.word + i, a->word, a->size, b->word[i]);
    trim(&product);
    return product;
}

static uint32_t divide(Number *n, uint32_t divisor) {
    uint64_t rest = 0;
    for (int i = n->size - 1; i >= 0; i--) {
        uint64_t high = rest << 32 | n->word[i] >> 32;
        uint64_t low = high % divisor << 32 | (uint32_t)n->word[i];
        n->word[i] = high / divisor << 32 | low / divisor;
        rest = low % divisor;
    }
    trim(n);
    return (uint32_t)rest;
}

static unsigned digit_sum(Number n) {
    unsigned sum = 0;
    while (n.size)
        for (uint32_t digits = divide(&n, 1000000000); digits; digits /= 10) sum += digits % 10;
    return sum;
}

int main(int argc, char **argv) {
    int rounds = argc > 1 ? atoi(argv[1]) : 3;
    unsigned total = 0;
    for (int round = 0; round < rounds; round++) {
        Number a = {0, {0}}, b = {1, {1}}, factorial = {1, {1}};
        for (int i = 0; i < 600 + round % 50; i++) add(&a, &b), add(&b, &a);
        for (uint64_t i = 2; i < 150; i++) factorial = multiply(&factorial, &(Number){1, {i}});
        Number product = multiply(&b, &factorial);
        for (int i = 0; i < 40; i++) {
            Number square = multiply(&a, &a);
            subtract(&product, &square);
            a.word[0] += (uint64_t)i;
        }
        total = total * 7 + digit_sum(product);
    }
    printf("%u\n", total);
    return 0;
}
