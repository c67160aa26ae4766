// Transpose a matrix, which reads along rows and writes along columns.
#include <stdio.h>
#include <stdlib.h>

static int from[500][500], to[500][500];

int main(int argc, char **argv) {
    int rounds = atoi(argv[1]);
    for (int i = 0; i < 500; i++)
        for (int j = 0; j < 500; j++) from[i][j] = i * j;
    for (int round = 0; round < rounds; round++)
        for (int i = 0; i < 500; i++)
            for (int j = 0; j < 500; j++) to[j][i] += from[i][j] + round;
    printf("%d\n", to[rounds % 500][7]);
}
