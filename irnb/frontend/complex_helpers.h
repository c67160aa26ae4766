/* What clang calls for complex numbers. It is added to a program that needs it, with NEED_name
   defined for each function. Infinities and NaNs come out as Annex G of the C standard says. */

#define IRNB_HELPER __attribute__((weak))
#define IRNB_UNIT(x) __builtin_copysign(__builtin_isinf(x) ? 1 : 0, x)
#define IRNB_INFINITE(x, y) (__builtin_isinf(x) || __builtin_isinf(y))
#define IRNB_FINITE(x, y) (__builtin_isfinite(x) && __builtin_isfinite(y))
#define IRNB_NUMBER(x) (x == x ? x : __builtin_copysign(0, x))

/* Where the plain product is NaN in both parts although something is infinite, only directions count. */
#define IRNB_PRODUCT(name, T)                                                                  \
    IRNB_HELPER _Complex T name(T a, T b, T c, T d) {                                          \
        T x = a * c - b * d, y = a * d + b * c;                                                \
        int left = IRNB_INFINITE(a, b), right = IRNB_INFINITE(c, d);                           \
        int overflows = IRNB_INFINITE(a * c, b * d) || IRNB_INFINITE(a * d, b * c);            \
        if (x != x && y != y && (left || right || overflows)) {                                \
            a = left ? IRNB_UNIT(a) : IRNB_NUMBER(a), b = left ? IRNB_UNIT(b) : IRNB_NUMBER(b);   \
            c = right ? IRNB_UNIT(c) : IRNB_NUMBER(c), d = right ? IRNB_UNIT(d) : IRNB_NUMBER(d); \
            x = __builtin_inf() * (a * c - b * d), y = __builtin_inf() * (a * d + b * c);      \
        }                                                                                      \
        return __builtin_complex(x, y);                                                        \
    }

#ifdef NEED___muldc3
IRNB_PRODUCT(__muldc3, double)
#endif
#ifdef NEED___mulsc3
IRNB_PRODUCT(__mulsc3, float)
#endif

#if defined NEED___divdc3 || defined NEED___divsc3
/* Smith's method, which divides by the larger part of the divisor so that no square overflows. */
IRNB_HELPER _Complex double __divdc3(double a, double b, double c, double d) {
    if (__builtin_fabs(c) > 0x1p1022 || __builtin_fabs(d) > 0x1p1022)
        a /= 2, b /= 2, c /= 2, d /= 2;
    int steep = __builtin_fabs(c) < __builtin_fabs(d);
    double ratio = steep ? c / d : d / c, scale = steep ? c * ratio + d : d * ratio + c;
    double x = (steep ? a * ratio + b : b * ratio + a) / scale;
    double y = (steep ? b * ratio - a : b - a * ratio) / scale;
    if (x != x && y != y) {
        if (c == 0 && d == 0) {
            double huge = __builtin_copysign(__builtin_inf(), c);
            x = huge * a, y = huge * b;
        } else if (IRNB_INFINITE(a, b) && IRNB_FINITE(c, d)) {
            a = IRNB_UNIT(a), b = IRNB_UNIT(b);
            x = __builtin_inf() * (a * c + b * d), y = __builtin_inf() * (b * c - a * d);
        } else if (IRNB_FINITE(a, b) && IRNB_INFINITE(c, d)) {
            c = IRNB_UNIT(c), d = IRNB_UNIT(d);
            x = 0 * (a * c + b * d), y = 0 * (b * c - a * d);
        }
    }
    return __builtin_complex(x, y);
}
#endif

#ifdef NEED___divsc3
IRNB_HELPER _Complex float __divsc3(float a, float b, float c, float d) {
    return __divdc3(a, b, c, d);
}
#endif

#ifdef NEED_cabs
IRNB_HELPER double cabs(_Complex double z) { return __builtin_hypot(__real__ z, __imag__ z); }
#endif
#ifdef NEED_cabsf
IRNB_HELPER float cabsf(_Complex float z) { return __builtin_hypotf(__real__ z, __imag__ z); }
#endif
#ifdef NEED_carg
IRNB_HELPER double carg(_Complex double z) { return __builtin_atan2(__imag__ z, __real__ z); }
#endif
#ifdef NEED_cargf
IRNB_HELPER float cargf(_Complex float z) { return __builtin_atan2f(__imag__ z, __real__ z); }
#endif
