// Follow a shuffled list, so that each load waits for the one before.
#include <stdio.h>
#include <stdlib.h>

static struct node { struct node *next; long value; } nodes[1 << 13];

int main(int argc, char **argv) {
    long sum = 0;
    for (unsigned i = 0; i < 1 << 13; i++) nodes[i] = (struct node){&nodes[(i * 1229 + 351) % (1 << 13)], i};
    struct node *at = nodes;
    for (int n = atoi(argv[1]); n > 0; n--, at = at->next) sum += at->value % 7;
    printf("%ld\n", sum);
}
