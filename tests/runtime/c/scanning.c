/* Random, mostly malformed, numbers and words through each conversion of scanf. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef CASES
#define CASES 400
#endif
#define PICK(list) list[rand() % (sizeof list / sizeof *list)]

static const char *pieces[] = {"0", "0", "1", "7", "9", "25", "x", "X", "0x", "0x", "f", "e", "E", "p", ".", ".",
                               "-", "+", " ", "\n", "i", "inf", "INF", "in", "ity", "n", "nan", "na", "(", ")",
                               "(nil)", "%", ",", "z"};
static const char *conversions[] = {"d", "i", "u", "o", "x", "p", "lf", "lf", "lf", "f", "s", "c", "[0-9.]", "[^,]"};
static const char *widths[] = {"", "", "", "", "1", "2", "3", "5"};
static const char *befores[] = {"", "", "", "", " ", "%%", ",", "%*d", "%*c", "%*f"};

int main(void) {
  for (int n = 0; n < CASES; n++) {
    char text[64] = "", format[32];
    unsigned char value[64] = {0};
    int used = -1;
    for (int count = rand() % 6; count > 0; count--) strcat(text, PICK(pieces));
    const char *before = PICK(befores), *width = PICK(widths), *conversion = PICK(conversions);
    sprintf(format, "%s%%%s%s%%n", before, width, conversion);
    FILE *file = tmpfile();
    fputs(text, file);
    rewind(file);
    int assigned = fscanf(file, format, value, &used);
    for (char *c = text; (c = strchr(c, '\n'));) *c = '~';
    printf("'%s' '%s': %d, used %d, at %ld, eof %d, %llx\n", format, text, assigned, used, ftell(file),
           !!feof(file), *(unsigned long long *)value);
    fclose(file);
  }
}
