#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum kind { EMPTY, SMALL, LARGE };
struct point { int x, y; };
struct node { struct point at; enum kind kind; struct node *next; };

int calls;
static double weights[4] = {0.5, 1.5, 2.5, 3.5};

static int square(int v) {
    calls++;
    return v * v;
}

static struct node *push(struct node *head, int x, int y) {
    struct node *n = malloc(sizeof *n);
    n->at.x = x;
    n->at.y = y;
    n->kind = x > 2 ? LARGE : SMALL;
    n->next = head;
    return n;
}

int distance(struct point a, struct point b) {
    static int asked;
    asked++;
    return square(a.x - b.x) + square(a.y - b.y);
}

unsigned long long mix(const int *xs, int n) {
    unsigned long long a = 1, b = 2, c = 3, d = 4, e = 5, f = 6;
    for (int i = 0; i < n; i++) {
        int t = xs[i];
        a += t * b;
        b ^= a + c;
        c += d * t;
        d ^= e + c;
        e += f ^ t;
        f += a >> 3;
    }
    return a + b + c + d + e + f;
}

int main(void) {
    char name[16];
    strcpy(name, "points");
    struct node *list = NULL;
    int *table = malloc(40 * sizeof *table);
    for (int i = 0; i < 40; i++)
        table[i] = i % 7;
    for (int i = 0; i < 5; i++)
        list = push(list, i, 2 * i);
    struct point origin = {1, 1};
    double total = 0;
    for (struct node *p = list; p; p = p->next) {
        int d = distance(p->at, origin);
        total += d * weights[p->at.x % 4];
    }
    printf("%s %.1f %llu %d\n", name, total, mix(table, 40), calls);
    free(table);
    return 0;
}
