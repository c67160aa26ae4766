// Multiply matrices in the textbook order, which goes down the columns of one.
#include <stdio.h>
#include <stdlib.h>

static double a[96][96], b[96][96], c[96][96];

int main(int argc, char **argv) {
    int rounds = atoi(argv[1]);
    for (int i = 0; i < 96; i++)
        for (int j = 0; j < 96; j++) a[i][j] = i + j, b[i][j] = i - j;
    for (int round = 0; round < rounds; round++)
        for (int i = 0; i < 96; i++)
            for (int j = 0; j < 96; j++)
                for (int k = 0; k < 96; k++) c[i][j] += a[i][k] * b[k][j];
    printf("%g\n", c[rounds % 96][7]);
}
