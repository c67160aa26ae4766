/* The CRC-32 of zlib and Ethernet, a bit at a time. */

static unsigned shift(unsigned crc, unsigned polynomial) {
    return crc & 1 ? (crc >> 1) ^ polynomial : crc >> 1;
}

static unsigned add_byte(unsigned crc, unsigned char byte, int bits) {
    crc ^= byte;
    for (int bit = 0; bit < bits; bit++)
        crc = shift(crc, 0xedb88320);
    return crc;
}

unsigned crc32(void) {
    const char *text = "The quick brown fox jumps over the lazy dog";
    unsigned crc = ~0u;
    while (*text)
        crc = add_byte(crc, *text++, 8);
    return ~crc;
}
// run: crc32() == 0x414fa339
