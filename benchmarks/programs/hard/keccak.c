/* The hash SHA3-256 of FIPS 202: 25 live words of 64 bits, with rotations. Kept out of tuning. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { RATE = 136, ROUNDS = 24 };
static const int offsets[25] = {0, 1, 62, 28, 27, 36, 44, 6, 55, 20, 3, 10, 43, 25, 39, 41, 45, 15, 21, 8, 18, 2, 61, 56, 14};
static uint64_t round_constants[ROUNDS];

static uint64_t rotate(uint64_t x, int by) { return x << by | x >> (-by & 63); }

static void make_constants(void) {
    unsigned shift_register = 1;
    for (int round = 0; round < ROUNDS; round++)
        for (int j = 0; j < 7; j++) {
            round_constants[round] |= (uint64_t)(shift_register & 1) << ((1 << j) - 1);
            shift_register = shift_register << 1 ^ (shift_register & 0x80 ? 0x171 : 0);
        }
}

static void permute(uint64_t *a) {
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t parity[5], b[25];
        for (int x = 0; x < 5; x++) parity[x] = a[x] ^ a[x + 5] ^ a[x + 10] ^ a[x + 15] ^ a[x + 20];
        for (int x = 0; x < 5; x++) {
            uint64_t d = parity[(x + 4) % 5] ^ rotate(parity[(x + 1) % 5], 1);
            for (int y = 0; y < 5; y++) b[y + 5 * ((2 * x + 3 * y) % 5)] = rotate(a[x + 5 * y] ^ d, offsets[x + 5 * y]);
        }
        for (int y = 0; y < 25; y += 5)
            for (int x = 0; x < 5; x++) a[y + x] = b[y + x] ^ (~b[y + (x + 1) % 5] & b[y + (x + 2) % 5]);
        a[0] ^= round_constants[round];
    }
}

static void sha3(uint8_t *digest, const uint8_t *bytes, size_t size) {
    uint64_t state[25] = {0};
    size_t at = 0;
    for (size_t i = 0; i < size; i++) {
        state[at / 8] ^= (uint64_t)bytes[i] << 8 * (at % 8);
        if (++at == RATE) permute(state), at = 0;
    }
    state[at / 8] ^= (uint64_t)6 << 8 * (at % 8);
    state[RATE / 8 - 1] ^= (uint64_t)1 << 63;
    permute(state);
    for (int i = 0; i < 32; i++) digest[i] = (uint8_t)(state[i / 8] >> 8 * (i % 8));
}

int main(int argc, char **argv) {
    static uint8_t message[2000];
    int rounds = argc > 1 ? atoi(argv[1]) : 2;
    make_constants();
    for (size_t i = 0; i < sizeof message; i++) message[i] = (uint8_t)(i * i >> 3);
    for (int round = 0; round < rounds; round++) sha3(message, message, sizeof message);
    for (int i = 0; i < 32; i++) printf("%02x", message[i]);
    printf("\n");
    return 0;
}
