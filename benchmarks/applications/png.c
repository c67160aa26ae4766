/* Write a picture as a PNG in memory and read it back, with the headers of Debian's libstb-dev. */
#define STBI_NO_SIMD
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_WRITE_IMPLEMENTATION
#include <stb/stb_image.h>
#include <stb/stb_image_write.h>
#include <stdio.h>

enum { WIDTH = 96, HEIGHT = 64, CHANNELS = 4 };
static unsigned char picture[HEIGHT][WIDTH][CHANNELS];

static unsigned checksum(const unsigned char *bytes, int count) {
    unsigned sum = 2166136261u;
    while (count--) sum = (sum ^ *bytes++) * 16777619u;
    return sum;
}

static unsigned char file[1 << 20];
static int file_size;

static void append(void *context, void *bytes, int count) {
    memcpy(file + file_size, bytes, count);
    file_size += count;
}

/* Something to time: the picture goes through PNG and JPEG again and again, changing as it goes. */
static unsigned go_round(int rounds) {
    unsigned sum = 0;
    for (int round = 0; round < 2 * rounds; round++) {
        int width, height, channels;
        file_size = 0;
        if (round % 2) stbi_write_jpg_to_func(append, 0, WIDTH, HEIGHT, CHANNELS, picture, 95);
        else stbi_write_png_to_func(append, 0, WIDTH, HEIGHT, CHANNELS, picture, 0);
        unsigned char *read = stbi_load_from_memory(file, file_size, &width, &height, &channels, CHANNELS);
        sum += checksum(read + round % sizeof picture / 2, 256);
        picture[round % HEIGHT][round % WIDTH][0] ^= sum;
        stbi_image_free(read);
    }
    return sum;
}

/* Rings to time, or grainy squares from which to take a profile. */
static int sample(int x, int y, int c, int is_training) {
    if (is_training) return (x / 8 + y / 8) % 3 * 40 * c + (x * 73 + y * 151 + x * y) % 11;
    return c == 3 ? 255 - y : (x * x + y * y) >> c ^ x;
}

int main(int argc, char **argv) {
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++)
            for (int c = 0; c < CHANNELS; c++) picture[y][x][c] = sample(x, y, c, argc > 2);
    int size, width, height, channels;
    unsigned char *png = stbi_write_png_to_mem(&picture[0][0][0], 0, WIDTH, HEIGHT, CHANNELS, &size);
    printf("wrote %d bytes, checksum %08x\n", size, checksum(png, size));
    unsigned char *read = stbi_load_from_memory(png, size, &width, &height, &channels, 0);
    if (!read) return puts(stbi_failure_reason()), 1;
    printf("read %d x %d x %d, checksum %08x, %s\n", width, height, channels, checksum(read, sizeof picture),
           memcmp(read, picture, sizeof picture) ? "different" : "the same");
    printf("cut short: %s\n", stbi_load_from_memory(png, size / 2, &width, &height, &channels, 0) ? "read" : "refused");
    if (argc > 1) printf("after %s rounds: %08x\n", argv[1], go_round(atoi(argv[1])));
    return 0;
}
