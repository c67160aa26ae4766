/* A Fibonacci number, from the powers of a matrix. */

typedef struct {
    int size;
    long cell[4][4];
} Matrix;

static void multiply(Matrix *product, const Matrix *a, const Matrix *b) {
    product->size = a->size;
    for (int i = 0; i < a->size; i++)
        for (int j = 0; j < a->size; j++) {
            long sum = 0;
            for (int k = 0; k < a->size; k++)
                sum += a->cell[i][k] * b->cell[k][j];
            product->cell[i][j] = sum;
        }
}

long fibonacci(int n) {
    Matrix step = {2, {{1, 1}, {1, 0}}}, powers[2] = {{2, {{1, 0}, {0, 1}}}};
    for (int i = 0; i < n; i++)
        multiply(&powers[(i + 1) % 2], &powers[i % 2], &step);
    return powers[n % 2].cell[0][1];
}
// run: fibonacci(40) == 102334155
