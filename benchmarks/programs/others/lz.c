/* Compresses text by matching against a hash of recent positions, and expands it again. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SIZE = 20000, SLOTS = 4096, LONGEST = 130 };

static size_t pack(const uint8_t *in, size_t size, uint8_t *out) {
    uint16_t recent[SLOTS] = {0};
    uint8_t *start = out;
    for (size_t at = 0; at < size;) {
        size_t length = 0, from = 0;
        if (at + 3 <= size) {
            uint32_t slot = (uint32_t)(in[at] << 16 | in[at + 1] << 8 | in[at + 2]) * 2654435761u >> 20;
            from = recent[slot];
            recent[slot] = (uint16_t)at;
            while (from < at && length < LONGEST && at + length < size && in[from + length] == in[at + length])
                length++;
        }
        if (length < 3) {
            *out++ = in[at++];
            continue;
        }
        *out++ = (uint8_t)(128 + length - 3);
        *out++ = (uint8_t)(from >> 8);
        *out++ = (uint8_t)from;
        at += length;
    }
    return (size_t)(out - start);
}

static void unpack(const uint8_t *in, size_t size, uint8_t *out) {
    const uint8_t *end = in + size, *start = out;
    while (in < end) {
        int code = *in++;
        if (code < 128) {
            *out++ = (uint8_t)code;
            continue;
        }
        const uint8_t *from = start + (in[0] << 8 | in[1]);
        in += 2;
        for (int left = code - 128 + 3; left > 0; left--)
            *out++ = *from++;
    }
}

int main(int argc, char **argv) {
    static const char *const words[] = {"the ", "block ", "of ", "a ", "register ", "loop ", "phi ", "is\n"};
    static uint8_t text[SIZE + 16], packed[SIZE], unpacked[SIZE];
    int rounds = argc > 1 ? atoi(argv[1]) : 2;
    uint32_t seed = 3;
    for (size_t at = 0; at < SIZE;) {
        seed = seed * 1664525u + 1013904223u;
        for (const char *c = words[seed >> 29]; *c; c++)
            text[at++] = (uint8_t)*c;
    }
    size_t total = 0;
    for (int round = 0; round < rounds; round++) {
        text[round * 31 % SIZE] = (uint8_t)('A' + round % 26);
        size_t size = pack(text, SIZE, packed);
        unpack(packed, size, unpacked);
        if (memcmp(text, unpacked, SIZE)) return 1;
        total += size;
    }
    printf("%zu bytes\n", total);
    return 0;
}
