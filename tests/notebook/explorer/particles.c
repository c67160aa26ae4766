#include <stdio.h>

#define N 64

typedef struct { float x, y, vx, vy; } Particle;
typedef struct { int count; int limit; long total; } Stats;

static Particle world[N];
int scale = 3;

static int square(int v) {
    return v * v;
}

static int clamp(int v, int low, int high) {
    if (v < low) return low;
    if (v > high) return high;
    return v;
}

__attribute__((noinline)) void record(Stats *s, int value) {
    s->count++;
    s->total += clamp(value, 0, s->limit);
}

void stretch(int *out, const int *in, int n) {
    for (int i = 0; i < n; i++)
        out[i] = in[i] * scale;
}

int energy(const int *v, int n, const Stats *s) {
    int sum = 0;
    int unused = n * 7;
    for (int i = 0; i < n; i++) {
        int weight = s->limit / 4;
        sum += square(v[i]) * weight;
    }
    return sum;
}

static void advance(Particle *p, int n, float dt) {
    for (int i = 0; i < n; i++) {
        p[i].x += p[i].vx * dt;
        p[i].y += p[i].vy * dt;
        if (p[i].y < 0) p[i].vy = -p[i].vy;
    }
}

int main(void) {
    Stats stats = {0, 100, 0};
    int data[N], wide[N];
    for (int i = 0; i < N; i++) {
        data[i] = i * 8 % 13;
        world[i] = (Particle){i, 1, 0.5f, -0.25f};
    }
    stretch(wide, data, N);
    for (int t = 0; t < 10; t++) {
        advance(world, N, 0.5f);
        record(&stats, energy(wide, t, &stats));
    }
    printf("%d steps, total %ld\n", stats.count, stats.total);
    return 0;
}
