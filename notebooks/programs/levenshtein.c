/* The edit distance between two words, keeping one row of the table. */

static int least(int a, int b) { return a < b ? a : b; }

static int distance(const char *a, int rows, const char *b, int columns) {
    int row[32];
    for (int j = 0; j <= columns; j++)
        row[j] = j;
    for (int i = 0; i < rows; i++) {
        int diagonal = row[0]++;
        for (int j = 0; j < columns; j++) {
            int above = row[j + 1];
            row[j + 1] = least(least(above, row[j]) + 1, diagonal + (a[i] != b[j]));
            diagonal = above;
        }
    }
    return row[columns];
}

int levenshtein(void) { return distance("kitten and intention", 20, "sitting and execution", 21); }
// run: levenshtein() == 8
