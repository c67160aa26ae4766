#include <ctype.h>
#include <stdio.h>

#include "table.h"

/* Count each word of a file. Gives their number, or -1 if there is no such file. */
int tally(const char *path) {
    FILE *in = fopen(path, "r");
    if (!in)
        return -1;
    char word[32];
    int total = 0;
    fscanf(in, "%*[^A-Za-z]");
    while (fscanf(in, "%31[A-Za-z]%*[^A-Za-z]", word) == 1) {
        word[0] = tolower(word[0]);
        find(word)->count++;
        total++;
    }
    fclose(in);
    return total;
}

int main(int argc, char **argv) {
    int total = argc == 2 ? tally(argv[1]) : -1;
    if (total <= 0) {
        fprintf(stderr, "usage: words FILE\n");
        return 1;
    }
    printf("%d words\n", total);
    FILE *out = fopen("report.txt", "w");
    fprintf(out, "%s %d\n", most_common()->word, most_common()->count);
    return fclose(out);
}
