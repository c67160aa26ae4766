/* What the array loops share. Each program runs its kernel as many times as its argument says,
   on arrays that fit in the first-level cache, and prints a checksum. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define KERNEL __attribute__((noinline))

/* Volatile, so that no compiler knows how long the arrays are. */
static volatile int length = 2003;
static uint32_t seed = 1;

static inline uint32_t random32(void) {
    seed = seed * 1664525u + 1013904223u;
    return seed ^ seed >> 15;
}

static KERNEL void *random_bytes(size_t size) {
    uint32_t *words = malloc(size + 4);
    for (size_t i = 0; i <= size / 4; i++) words[i] = random32();
    return words;
}

static KERNEL uint32_t checksum(const void *data, size_t size) {
    const uint32_t *words = data;
    uint32_t sum = 0;
    for (size_t i = 0; i < size / 4; i++) sum = (sum << 5 | sum >> 27) + words[i];
    return sum;
}
