/* Print a call with its result and errno. A pointer is shown only as null or not. */
#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void show(const char *call, long long result) { printf("%s = %lld, errno %d\n", call, result, errno), errno = 0; }
static void text(const char *call, const char *result) { printf("%s = [%s], errno %d\n", call, result, errno), errno = 0; }
static void flags(FILE *file) { printf("  eof %d, error %d\n", feof(file), ferror(file)); }
#define SHOW(call) show(#call, (long)(call))
#define MADE(call) show(#call, (call) != 0)
#define TEXT(call) text(#call, call)
#define ON(file, call) (SHOW(call), flags(file))
/* For a call that may change errno although it succeeds. */
#define QUIET(call) ((call), errno = 0)
