/* The ways to put n queens on a board so that none attacks another, by backtracking. */

static int is_safe(const int *columns, int row, int column) {
    for (int above = 0; above < row; above++) {
        int apart = columns[above] - column;
        if (apart == 0 || apart == row - above || apart == above - row)
            return 0;
    }
    return 1;
}

static int place(int *columns, int row, int n) {
    if (row == n)
        return 1;
    int ways = 0;
    for (int column = 0; column < n; column++)
        if (is_safe(columns, row, column)) {
            columns[row] = column;
            ways += place(columns, row + 1, n);
        }
    return ways;
}

int queens(int n) {
    int columns[16];
    return place(columns, 0, n);
}
// run: queens(5) == 10
