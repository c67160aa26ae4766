/* Powers modulo the prime 2^255 - 19, by Montgomery's multiplication of 32-bit words. Kept out of tuning. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WORDS = 8 };
typedef struct { uint32_t modulus[WORDS], inverse, one[WORDS]; int size; } Field;

/* Takes the modulus off x, whose word above the last is `top`, if x is not less than it. */
static void reduce(uint32_t *x, uint32_t top, const uint32_t *modulus, int size) {
    uint32_t less[WORDS], borrow = 0;
    for (int i = 0; i < size; i++) {
        uint64_t difference = (uint64_t)x[i] - modulus[i] - borrow;
        less[i] = (uint32_t)difference;
        borrow = (uint32_t)(difference >> 32) & 1;
    }
    if (top || !borrow)
        for (int i = 0; i < size; i++) x[i] = less[i];
}

static void add(const Field *f, uint32_t *sum, const uint32_t *a, const uint32_t *b) {
    uint64_t carry = 0;
    for (int i = 0; i < f->size; i++, carry >>= 32) sum[i] = (uint32_t)(carry += (uint64_t)a[i] + b[i]);
    reduce(sum, (uint32_t)carry, f->modulus, f->size);
}

static void multiply(const Field *f, uint32_t *product, const uint32_t *a, const uint32_t *b) {
    uint32_t t[WORDS + 2] = {0};
    int size = f->size;
    for (int i = 0; i < size; i++) {
        uint64_t carry = 0;
        for (int j = 0; j < size; j++, carry >>= 32) t[j] = (uint32_t)(carry += (uint64_t)a[j] * b[i] + t[j]);
        t[size] = (uint32_t)(carry += t[size]);
        t[size + 1] = (uint32_t)(carry >> 32);
        uint32_t factor = t[0] * f->inverse;
        carry = ((uint64_t)factor * f->modulus[0] + t[0]) >> 32;
        for (int j = 1; j < size; j++, carry >>= 32) t[j - 1] = (uint32_t)(carry += (uint64_t)factor * f->modulus[j] + t[j]);
        t[size - 1] = (uint32_t)(carry += t[size]);
        t[size] = t[size + 1] + (uint32_t)(carry >> 32);
    }
    reduce(t, t[size], f->modulus, size);
    memcpy(product, t, sizeof *t * (size_t)size);
}

static void power(const Field *f, uint32_t *result, const uint32_t *base, const uint32_t *exponent) {
    memcpy(result, f->one, sizeof f->one);
    for (int bit = 32 * f->size - 1; bit >= 0; bit--) {
        multiply(f, result, result, result);
        if (exponent[bit / 32] >> bit % 32 & 1) multiply(f, result, result, base);
    }
}

static void set_up(Field *f, const uint32_t *modulus, int size) {
    *f = (Field){.inverse = 1, .one = {1}, .size = size};
    memcpy(f->modulus, modulus, sizeof *modulus * (size_t)size);
    for (int i = 0; i < 5; i++) f->inverse *= 2 - modulus[0] * f->inverse;
    f->inverse = -f->inverse;
    for (int i = 0; i < 32 * size; i++) add(f, f->one, f->one, f->one);
}

int main(int argc, char **argv) {
    static const uint32_t prime[WORDS] = {0xffffffed, ~0u, ~0u, ~0u, ~0u, ~0u, ~0u, 0x7fffffff};
    int rounds = argc > 1 ? atoi(argv[1]) : 1;
    uint32_t x[WORDS], y[WORDS], exponent[WORDS], plain_one[WORDS] = {1};
    Field field;
    set_up(&field, prime, WORDS);
    add(&field, x, field.one, field.one);
    for (int i = 0; i < WORDS; i++) exponent[i] = 0x9e3779b9u * (uint32_t)(i + 1);
    for (int round = 0; round < rounds; round++) {
        power(&field, y, x, exponent);
        add(&field, x, y, field.one);
    }
    multiply(&field, x, x, plain_one);
    for (int i = WORDS - 1; i >= 0; i--) printf("%08x", (unsigned)x[i]);
    printf("\n");
    return 0;
}
