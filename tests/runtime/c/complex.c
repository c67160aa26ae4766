/* complex.h, which each ABI calls in its own way. */
#include <complex.h>
#include <stdio.h>

#define BOTH(name, ...) show(#name, name(z, ##__VA_ARGS__), name##f(z, ##__VA_ARGS__))
static void show(const char *name, double complex wide, float complex narrow) {
  printf("%s %.9g %.9g %.4g %.4g\n", name, creal(wide), cimag(wide), crealf(narrow), cimagf(narrow));
}

int main(void) {
  volatile double parts[][2] = {{0.5, -1.25}, {-4, 0.0}, {-4, -0.0}};
  for (int i = 0; i < 3; i++) {
    double complex z = __builtin_complex(parts[i][0], parts[i][1]);
    BOTH(cexp), BOTH(clog), BOTH(csqrt), BOTH(csin), BOTH(ccos), BOTH(ctan), BOTH(csinh), BOTH(ccosh), BOTH(ctanh);
    BOTH(casin), BOTH(cacos), BOTH(catan), BOTH(casinh), BOTH(cacosh), BOTH(catanh), BOTH(cproj), BOTH(conj);
    BOTH(cabs), BOTH(carg), BOTH(cpow, 0.25 + 2 * I);
  }
}
