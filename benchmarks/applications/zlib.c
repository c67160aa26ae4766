/* Compress data at three levels and expand it again, with zlib, whose sources benchmarks/projects.py fetches. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include "zlib.h"

enum { SIZE = 60000 };
static unsigned char data[SIZE + 100], packed[2 * SIZE], unpacked[SIZE];

static unsigned next(unsigned below) {
    static unsigned seed = 1;
    seed = seed * 1664525u + 1013904223u;
    return (seed >> 12) % below;
}

/* Something to time: prose, in which a few of 512 words are common and most are rare. */
static void write_prose(void) {
    static char words[512][12];
    for (int word = 0; word < 512; word++)
        for (int letter = 0, length = 2 + next(8); letter < length; letter++)
            words[word][letter] = "etaoinshrdlucmfwypvbgk"[next(1 + next(22))];
    for (int at = 0; at < SIZE;) {
        for (const char *c = words[next(1 + next(1 + next(512)))]; *c; c++) data[at++] = *c;
        data[at++] = next(12) ? ' ' : '\n';
    }
}

/* Other data, from which to take a profile: records of a counter, a reading that drifts, and a label. */
static void write_records(void) {
    static const char labels[4][9] = {"pressure", "humidity", "altitude", "velocity"};
    for (unsigned at = 0, reading = 30000; at < SIZE; at += 12, reading += next(9) - 4) {
        data[at] = at / 12, data[at + 1] = at / 12 >> 8, data[at + 2] = reading, data[at + 3] = reading >> 8;
        memcpy(data + at + 4, labels[next(4)], 8);
    }
}

int main(int argc, char **argv) {
    static const int levels[] = {6, 1, 9};
    int rounds = argc > 1 ? atoi(argv[1]) : 1;
    uLong total = 0, sum = 0;
    argc > 2 ? write_records() : write_prose();
    for (int round = 0; round < rounds; round++) {
        uLongf size = sizeof packed, expanded = SIZE;
        if (compress2(packed, &size, data, SIZE, levels[round % 3]) != Z_OK) return 1;
        for (int reader = 0; reader < 4; reader++)
            if (uncompress(unpacked, &expanded, packed, size) != Z_OK || memcmp(data, unpacked, SIZE)) return 1;
        sum = crc32(sum, packed, size);
        total += size;
        data[sum % SIZE] ^= 1;
    }
    printf("after %d rounds: %lu bytes, checksum %08lx\n", rounds, total, sum);
    return 0;
}
