/* The hash BLAKE2s of RFC 7693: sixteen live words, with additions and rotations. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct { uint32_t h[8]; uint64_t length; uint8_t block[64]; size_t filled; } Hash;

static const uint32_t initial[8] = {0x6A09E667, 0xBB67AE85, 0x3C6EF372, 0xA54FF53A,
                                    0x510E527F, 0x9B05688C, 0x1F83D9AB, 0x5BE0CD19};
static const uint8_t sigma[10][16] = {
    {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}, {14, 10, 4, 8, 9, 15, 13, 6, 1, 12, 0, 2, 11, 7, 5, 3},
    {11, 8, 12, 0, 5, 2, 15, 13, 10, 14, 3, 6, 7, 1, 9, 4}, {7, 9, 3, 1, 13, 12, 11, 14, 2, 6, 5, 10, 4, 0, 15, 8},
    {9, 0, 5, 7, 2, 4, 10, 15, 14, 1, 11, 12, 6, 8, 3, 13}, {2, 12, 6, 10, 0, 11, 8, 3, 4, 13, 7, 5, 15, 14, 1, 9},
    {12, 5, 1, 15, 14, 13, 4, 10, 0, 7, 6, 3, 9, 2, 8, 11}, {13, 11, 7, 14, 12, 1, 3, 9, 5, 0, 15, 4, 8, 6, 2, 10},
    {6, 15, 14, 9, 11, 3, 0, 8, 12, 2, 13, 7, 1, 4, 10, 5}, {10, 2, 8, 4, 7, 6, 1, 5, 15, 11, 9, 14, 3, 12, 13, 0}};

static uint32_t rotate(uint32_t x, int by) { return x >> by | x << (32 - by); }

static uint32_t little_endian(const uint8_t *p) {
    return (uint32_t)p[0] | (uint32_t)p[1] << 8 | (uint32_t)p[2] << 16 | (uint32_t)p[3] << 24;
}

static inline void mix(uint32_t *v, int a, int b, int c, int d, uint32_t x, uint32_t y) {
    v[a] += v[b] + x, v[d] = rotate(v[d] ^ v[a], 16);
    v[c] += v[d], v[b] = rotate(v[b] ^ v[c], 12);
    v[a] += v[b] + y, v[d] = rotate(v[d] ^ v[a], 8);
    v[c] += v[d], v[b] = rotate(v[b] ^ v[c], 7);
}

static void compress(Hash *hash, int is_last) {
    uint32_t v[16], m[16];
    for (int i = 0; i < 16; i++) m[i] = little_endian(hash->block + 4 * i);
    for (int i = 0; i < 8; i++) v[i] = hash->h[i], v[i + 8] = initial[i];
    v[12] ^= (uint32_t)hash->length;
    v[13] ^= (uint32_t)(hash->length >> 32);
    if (is_last) v[14] = ~v[14];
    for (int round = 0; round < 10; round++) {
        const uint8_t *s = sigma[round];
        mix(v, 0, 4, 8, 12, m[s[0]], m[s[1]]);
        mix(v, 1, 5, 9, 13, m[s[2]], m[s[3]]);
        mix(v, 2, 6, 10, 14, m[s[4]], m[s[5]]);
        mix(v, 3, 7, 11, 15, m[s[6]], m[s[7]]);
        mix(v, 0, 5, 10, 15, m[s[8]], m[s[9]]);
        mix(v, 1, 6, 11, 12, m[s[10]], m[s[11]]);
        mix(v, 2, 7, 8, 13, m[s[12]], m[s[13]]);
        mix(v, 3, 4, 9, 14, m[s[14]], m[s[15]]);
    }
    for (int i = 0; i < 8; i++) hash->h[i] ^= v[i] ^ v[i + 8];
}

static void start(Hash *hash) {
    memcpy(hash->h, initial, sizeof initial);
    hash->h[0] ^= 0x01010020;
    hash->length = hash->filled = 0;
}

static void update(Hash *hash, const uint8_t *bytes, size_t size) {
    while (size) {
        if (hash->filled == 64) compress(hash, 0), hash->filled = 0;
        size_t part = size < 64 - hash->filled ? size : 64 - hash->filled;
        memcpy(hash->block + hash->filled, bytes, part);
        hash->filled += part, hash->length += part, bytes += part, size -= part;
    }
}

static void finish(Hash *hash, uint8_t *digest) {
    memset(hash->block + hash->filled, 0, 64 - hash->filled);
    compress(hash, 1);
    for (int i = 0; i < 32; i++) digest[i] = (uint8_t)(hash->h[i / 4] >> 8 * (i % 4));
}

int main(int argc, char **argv) {
    static uint8_t message[4000];
    int rounds = argc > 1 ? atoi(argv[1]) : 8;
    for (size_t i = 0; i < sizeof message; i++) message[i] = (uint8_t)(i * i >> 3);
    for (int round = 0; round < rounds; round++) {
        Hash hash;
        start(&hash);
        update(&hash, message, sizeof message);
        finish(&hash, message);
    }
    for (int i = 0; i < 32; i++) printf("%02x", message[i]);
    printf("\n");
    return 0;
}
