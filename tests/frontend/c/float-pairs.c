/* Structs of floats, which x86_64 passes as <2 x float> and AArch64 as arrays. */
#include <stdarg.h>
#include <stdio.h>

#define NOINLINE __attribute__((noinline))
typedef struct { float x, y; } Two;
typedef struct { float x, y, z; } Three;
typedef struct { Two low, high; } Box;
typedef struct { float x, y; int id; } Tagged;
typedef union { Two two; long long raw; double real; } Either;

NOINLINE Two add(Two a, Two b) { return (Two){a.x + b.x, a.y + b.y}; }
NOINLINE Two swap(Two a) { return (Two){a.y, a.x}; }
NOINLINE Two negated(Two a) { return (Two){-a.x, -a.y}; }
NOINLINE Two both(float x) { return (Two){x, x}; }
NOINLINE Two lesser(Two a, Two b) { return a.x < a.y && b.x < b.y ? a : b; }
NOINLINE float dot(Two a, Two b) { return a.x * b.x + a.y * b.y; }
NOINLINE Two only_x(float x) { Two half; half.x = x; return half; }
NOINLINE Three cross(Three a, Three b) {
    return (Three){a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}
NOINLINE Box grown(Box box, float by) { return (Box){add(box.low, both(-by)), add(box.high, both(by))}; }
NOINLINE Tagged renamed(Tagged t) { t.id++; t.y *= 2; return t; }
NOINLINE long long raw(Two a) { Either e = {.two = a}; return e.raw; }
NOINLINE Two walk(Two at, Two step, int steps) {
    while (steps--) at = steps & 1 ? add(at, step) : swap(at);
    return at;
}
NOINLINE float crowd(Three a, Three b, Three c, Two d, Box e, Two f, float g) {
    return a.x + 2 * b.y + 3 * c.z + 4 * d.y + 5 * e.high.x + 6 * f.x + 7 * f.y + 8 * g;
}
NOINLINE float listed(int count, ...) {
    va_list list;
    va_start(list, count);
    float sum = 0;
    while (count--) {
        Three each = va_arg(list, Three);
        sum = 2 * sum + each.x + each.y * each.z;
    }
    va_end(list);
    return sum;
}
NOINLINE float _Complex rotated(float _Complex z) { return __builtin_complex(-__imag__ z, __real__ z); }

/* At -O2 these view the pair as eight bytes, and load four floats for the sake of one. */
Three corners[3] = {{1, 2, 3}, {4, 5, 6}, {7, 8, 9}};
NOINLINE Two nudged(Two a, int by) {
    union { Two two; unsigned char bytes[8]; } view = {swap(a)};
    view.bytes[2] += by;
    view.two = swap(view.two);
    return (Two){view.two.x + view.bytes[3], view.two.y};
}
NOINLINE Two beside(float y) { return (Two){corners[0].y, y}; }

volatile float one = 1;

int main(void) {
    Two a = {one, 2}, b = {0.5f, -3 * one};
    Three u = {one, 2, 3}, v = {-4, 5 * one, 0.25f};
    Two c = add(swap(a), negated(b)), d = walk(a, b, 7), e = lesser(a, b);
    Three w = cross(u, v);
    Box box = grown((Box){a, b}, 1.5f);
    Tagged t = renamed((Tagged){one, 4, 41});
    printf("%g %g, %g %g, %g %g, %g %g\n", c.x, c.y, d.x, d.y, e.x, e.y, dot(a, b), only_x(one).x);
    printf("%g %g %g, %g %g %g %g\n", w.x, w.y, w.z, box.low.x, box.low.y, box.high.x, box.high.y);
    printf("%g %g %d %llx\n", t.x, t.y, t.id, raw(b));
    printf("%g %g\n", crowd(u, v, w, a, box, b, one), listed(5, u, v, w, u, v));
    float _Complex z = rotated(__builtin_complex(a.x, a.y));
    printf("%g %g\n", __real__ z, __imag__ z);
    printf("%g %g %g\n", nudged(a, 3).x, nudged(b, one).y, beside(one).x);
    return 0;
}
