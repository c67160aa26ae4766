/* What clang calls for complex numbers. It is added to a program that needs it, with NEED_name
   defined for each function. Infinities and NaNs come out as Annex G of the C standard says. */

#define IRNB_HELPER __attribute__((weak, visibility("hidden")))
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

/* Where the quotient is NaN in both parts, the divisor may be zero, or one side infinite. */
#define IRNB_QUOTIENT(a, b, c, d, x, y)                                                        \
    if (x != x && y != y) {                                                                    \
        if (c == 0 && d == 0) {                                                                \
            x = __builtin_copysign(__builtin_inf(), c) * a;                                    \
            y = __builtin_copysign(__builtin_inf(), c) * b;                                    \
        } else if (IRNB_INFINITE(a, b) && IRNB_FINITE(c, d)) {                                 \
            a = IRNB_UNIT(a), b = IRNB_UNIT(b);                                                \
            x = __builtin_inf() * (a * c + b * d), y = __builtin_inf() * (b * c - a * d);      \
        } else if (IRNB_FINITE(a, b) && IRNB_INFINITE(c, d)) {                                 \
            c = IRNB_UNIT(c), d = IRNB_UNIT(d);                                                \
            x = 0 * (a * c + b * d), y = 0 * (b * c - a * d);                                  \
        }                                                                                      \
    }                                                                                          \
    return __builtin_complex(x, y)

#ifdef NEED___divdc3
/* Smith's method, which divides by the larger part of the divisor so that no square overflows. The
   scaling, and the other order for a ratio that underflows, follow Baudin and Smith, "A Robust Complex
   Division in Scilab". The thresholds are those of gcc 12, so that the results have the same bits. */
IRNB_HELPER _Complex double __divdc3(double a, double b, double c, double d) {
    const double huge = __DBL_MAX__ / 2, tiny = __DBL_MIN__, epsilon = __DBL_EPSILON__;
    const double scalable = huge * epsilon;
    int steep = __builtin_fabs(c) < __builtin_fabs(d);
    double larger = __builtin_fabs(steep ? d : c), re = __builtin_fabs(a), im = __builtin_fabs(b);
    int loses_bits = (re < tiny && im < scalable) || (im < tiny && re < scalable);
    double factor = 1;
    if (larger >= huge)
        factor = 0.5;
    else if (larger < epsilon || (loses_bits && larger < scalable))
        factor = 1 / epsilon;
    a *= factor, b *= factor, c *= factor, d *= factor;

    double small = steep ? c : d, large = steep ? d : c;
    double ratio = small / large, divisor = small * ratio + large;
    int is_normal = __builtin_fabs(ratio) > tiny;
    double a_ratio = is_normal ? a * ratio : small * (a / large);
    double b_ratio = is_normal ? b * ratio : small * (b / large);
    double x = (steep ? a_ratio + b : a + b_ratio) / divisor;
    double y = (steep ? b_ratio - a : b - a_ratio) / divisor;
    IRNB_QUOTIENT(a, b, c, d, x, y);
}
#endif

#ifdef NEED___divsc3
/* No product of two floats overflows or underflows a double, so the schoolbook formula will do. */
IRNB_HELPER _Complex float __divsc3(float a, float b, float c, float d) {
    double divisor = (double)c * c + (double)d * d;
    float x = ((double)a * c + (double)b * d) / divisor, y = ((double)b * c - (double)a * d) / divisor;
    IRNB_QUOTIENT(a, b, c, d, x, y);
}
#endif
