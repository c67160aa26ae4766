/* More values live across setjmp than there are registers, and more still on the way to longjmp.
   If those shared stack slots, or the frame were given up in a tail call, the first would be lost. */
#include <setjmp.h>
#include <stdio.h>

static jmp_buf outer, inner;
volatile long long source[24] = {3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8, 9, 7, 9, 3, 2, 3, 8, 4, 6, 2, 6, 4};
volatile long long sink;

#define EACH(f) f(0) f(1) f(2) f(3) f(4) f(5) f(6) f(7) f(8) f(9) f(10) f(11) f(12) f(13) f(14) f(15) \
    f(16) f(17) f(18) f(19) f(20) f(21) f(22) f(23)
#define KEEP(n) long long kept##n = source[n] * (n + seed); double real##n = source[n] / 4.0;
#define LATER(n) long long later##n = source[n] - 1000; double fresh##n = source[n] * 99.0;
#define SPEND(n) sink = later##n; sink = fresh##n;
#define CHECK(n) hash = hash * 3 + kept##n + (long long)(4 * real##n);

__attribute__((noinline)) static void disturb(void) { sink++; }

__attribute__((noinline)) static long long jump(jmp_buf to, int depth) {
    volatile char fill[200];
    for (int i = 0; i < 200; i++) fill[i] = -1;
    if (depth) return jump(to, depth - 1) + fill[depth];
    longjmp(to, 7);
}

static long long pressed(long long seed) {
    EACH(KEEP)
    if (setjmp(outer)) {
        long long hash = 0;
        EACH(CHECK)
        return hash;
    }
    EACH(LATER)
    disturb();
    EACH(SPEND)
    return jump(outer, 3);
}

static int retries(void) {
    volatile int tries = 0, sum = 0;
    int code = setjmp(inner);
    sum += code;
    if (++tries < 5) jump(inner, tries);
    return 100 * tries + sum;
}

static int arrays_apart(int n) {
    {
        volatile int before[8];
        for (int i = 0; i < 8; i++) before[i] = n + i;
        if (setjmp(inner)) return before[0] + before[7];
        int sized[n];
        for (int i = 0; i < n; i++) sized[i] = -i;
        sink = sized[n / 2];
        jump(inner, 1);
    }
    return -1;
}

int main(void) {
    for (int seed = 1; seed < 3; seed++) printf("%lld\n", pressed(seed));
    printf("%d %d\n", retries(), arrays_apart(source[5]));
    return 0;
}
