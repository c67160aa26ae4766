/* Filters a small picture. The general routines are always called with constant sizes and options. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { WIDTH = 48, HEIGHT = 32 };

static int clamp(int x, int low, int high) { return x < low ? low : x > high ? high : x; }

static void convolve(uint8_t *out, const uint8_t *in, int width, int height, const int *kernel, int size,
                     int divisor, int absolute) {
    int margin = size / 2;
    for (int y = margin; y < height - margin; y++)
        for (int x = margin; x < width - margin; x++) {
            int sum = 0;
            for (int row = 0; row < size; row++)
                for (int column = 0; column < size; column++)
                    sum += kernel[row * size + column] * in[(y + row - margin) * width + x + column - margin];
            if (absolute && sum < 0) sum = -sum;
            out[y * width + x] = (uint8_t)clamp(sum / divisor, 0, 255);
        }
}

/* Shrinks the picture by the greatest or the mean value of each square. */
void pool(uint8_t *out, const uint8_t *in, int width, int height, int size, int greatest) {
    for (int y = 0; y < height / size; y++)
        for (int x = 0; x < width / size; x++) {
            int value = 0;
            for (int row = 0; row < size; row++)
                for (int column = 0; column < size; column++) {
                    int pixel = in[(y * size + row) * width + x * size + column];
                    if (!greatest) value += pixel;
                    else if (pixel > value) value = pixel;
                }
            out[y * (width / size) + x] = (uint8_t)(greatest ? value : value / (size * size));
        }
}

static uint32_t checksum(uint32_t sum, const uint8_t *bytes, int count) {
    for (int i = 0; i < count; i++) sum = sum * 33 + bytes[i];
    return sum;
}

int main(int argc, char **argv) {
    static const int blur[9] = {1, 2, 1, 2, 4, 2, 1, 2, 1}, edges[9] = {-1, 0, 1, -2, 0, 2, -1, 0, 1};
    static uint8_t picture[WIDTH * HEIGHT], smooth[WIDTH * HEIGHT], outline[WIDTH * HEIGHT], small[WIDTH * HEIGHT / 4];
    int rounds = argc > 1 ? atoi(argv[1]) : 3, sharpen[9] = {0, -1, 0, -1, 5, -1, 0, -1, 0};
    uint32_t sum = 0;
    for (int i = 0; i < WIDTH * HEIGHT; i++) picture[i] = (uint8_t)(i * i / 7);
    for (int round = 0; round < rounds; round++) {
        sharpen[4] = 5 + round % 2;
        convolve(smooth, picture, WIDTH, HEIGHT, blur, 3, 16, 0);
        convolve(outline, smooth, WIDTH, HEIGHT, edges, 3, 2, 1);
        convolve(picture, outline, WIDTH, HEIGHT, sharpen, 3, 1, 0);
        pool(small, picture, WIDTH, HEIGHT, 2, 1);
        sum = checksum(sum, small, WIDTH * HEIGHT / 4);
        pool(small, smooth, WIDTH, HEIGHT, 4, 0);
        sum = checksum(sum, small, WIDTH * HEIGHT / 16);
        picture[sum % (WIDTH * HEIGHT)] ^= (uint8_t)sum;
    }
    printf("%08x\n", (unsigned)sum);
    return 0;
}
