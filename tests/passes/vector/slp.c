// passes: O2

// The loads come before the stores, so the arrays may overlap. One product has its operands swapped.
// check-label: func @scale
// check: <4 x f32> = load
// check: fmul
// check-not: fmul
__attribute__((noinline)) void scale(float *a, const float *b, float k) {
    float w = b[0] * k, x = k * b[1], y = b[2] * k, z = b[3] * k;
    a[0] = w, a[1] = x, a[2] = y, a[3] = z;
}

// Each store may change what the next load reads.
// check-label: func @ripple
// check-not: x i32>
__attribute__((noinline)) void ripple(int *a, const int *b) {
    a[0] = b[0] + 1, a[1] = b[1] + 1, a[2] = b[2] + 1, a[3] = b[3] + 1;
}

// check-label: func @dot
// check: reduce_add
int dot(const int *a, const int *b) {
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3] + a[4] * b[4] + a[5] * b[5] + a[6] * b[6] + a[7] * b[7] + 5;
}

float try_scale(float k) {
    float a[5] = {1, 2, 3, 4, 5};
    scale(a + 1, a, k);
    return a[4];
}

int try_ripple(int first) {
    int a[5] = {first};
    ripple(a + 1, a);
    return a[4];
}
// run: try_scale(3.0) == 12.0
// run: try_ripple(10) == 14
// run: dot([1, 2, 3, 4, 5, 6, 7, 8], [8, 7, 6, 5, 4, 3, 2, -1]) == 109
