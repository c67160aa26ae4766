#include <stdio.h>
#include <stdlib.h>

struct item { int weight; int price; char tag[4]; };
struct cart { struct item *items; int count; long total; };

int tax = 7;

static int clamp(int v, int lo, int hi) {
    return v < lo ? lo : v > hi ? hi : v;
}

static void fill(struct cart *c, int n) {
    c->items = malloc(n * sizeof *c->items);
    c->count = n;
    for (int i = 0; i < n; i++) {
        c->items[i].weight = clamp(i * 5 % 17, 2, 12);
        c->items[i].price = 100 + i * 8;
        c->items[i].tag[0] = 'a' + i % 26;
        c->items[i].tag[1] = 0;
    }
}

__attribute__((noinline)) static long score(struct cart *c, int mode, int div) {
    long s = 0;
    for (int i = 0; i < c->count; i++) {
        if (mode == 1)
            s += c->items[i].price / div;
        else
            s += c->items[i].weight * tax;
    }
    return s;
}

unsigned churn(const struct cart *c, int rounds, int odd) {
    unsigned a = 1, b = 2, d = 3, e = 5, f = 7, g = 11;
    for (int r = 0; r < rounds; r++)
        for (int i = 0; i < c->count; i++) {
            a += c->items[i].weight ^ g;
            b ^= a << 3;
            if (odd) d += b >> 2;
            e ^= d + a;
            f += e * b;
            g ^= f >> 5;
        }
    return a + b + d + e + f + g;
}

static int ways(int n, int mod) {
    if (n < 2) return 1;
    return (ways(n - 1, mod) + 2 * ways(n - 2, mod)) % mod;
}

int main(void) {
    struct cart cart = {0};
    fill(&cart, 24);
    for (int k = 0; k < 3; k++)
        cart.total += score(&cart, 1, 4);
    cart.total += score(&cart, 0, 1);
    unsigned h = churn(&cart, 6, cart.total & 1);
    printf("total %ld, hash %u\n", cart.total, h);
    printf("%d\n", ways(cart.count / 3, 1000));
    free(cart.items);
    return 0;
}
