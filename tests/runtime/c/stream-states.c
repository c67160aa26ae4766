/* What each call leaves in a stream: its flags, its position and its buffer. */
#include "show.h"
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static long size_of(const char *name) {
  struct stat status;
  return stat(name, &status) ? -1 : status.st_size;
}

int main(void) {
  char b[64] = "", *line = 0;
  size_t room = 0;
  int n;
  fpos_t place;
  MADE(fopen("f", "q")), MADE(fopen("", "w")), MADE(fopen(".", "w")), MADE(fopen("f", "r+"));
  FILE *f = fopen(".", "r"), *g;
  ON(f, fgetc(f)), SHOW(fclose(f));
  f = fopen("f", "w");
  MADE(fopen("f", "wx")), QUIET(fputs("one\ntwo\nend", f)), SHOW(size_of("f")), SHOW(ftell(f)), SHOW(fflush(f)), SHOW(size_of("f"));
  ON(f, fgetc(f)), clearerr(f), ON(f, fread(b, 1, 1, f)), clearerr(f), ON(f, fscanf(f, "%d", &n)), clearerr(f);
  ON(f, fgets(b, 9, f) != 0), clearerr(f), ON(f, getline(&line, &room, f)), SHOW(fclose(f));
  f = fopen("f", "r");
  ON(f, fputc('x', f)), clearerr(f), ON(f, fputs("x", f)), clearerr(f), ON(f, fwrite("x", 1, 1, f)), clearerr(f);
  ON(f, fprintf(f, "%s", "")), ON(f, getline(&line, &room, f)), rewind(f), ON(f, fwrite("x", 0, 1, f)), ON(f, fread(b, 0, 1, f));
  SHOW(fgetc(f)), SHOW(lseek(fileno(f), 0, SEEK_CUR)), SHOW(fflush(f)), SHOW(lseek(fileno(f), 0, SEEK_CUR));
  SHOW(ungetc('Q', f)), SHOW(ftell(f)), SHOW(ungetc(EOF, f)), TEXT(fgets(b, 3, f)), TEXT(fgets(b, 1, f)), MADE(fgets(b, 0, f));
  SHOW(fgetpos(f, &place)), SHOW(getline(0, &room, f)), SHOW(getline(&line, &room, f)), SHOW(getdelim(&line, &room, 'e', f));
  ON(f, fread(b, 1, 2, f)), ON(f, fgetc(f)), ON(f, ungetc('z', f)), SHOW(fgetc(f)), ON(f, fsetpos(f, &place)), SHOW(ftell(f));
  ON(f, fread(b, 4, 9, f)), ON(f, fseek(f, -1, SEEK_SET)), ON(f, fseek(f, 0, 7)), ON(f, fseek(f, -3, SEEK_END)), TEXT(fgets(b, 9, f)), flags(f);
  g = fopen("f", "a");
  SHOW(ftell(g)), QUIET(fputs("7", g)), SHOW(fseek(g, 0, SEEK_SET)), SHOW(fputs("8", g)), SHOW(ftell(g)), SHOW(fflush(0));
  ON(f, fgetc(f)), clearerr(f), ON(f, fscanf(f, "%d", &n)), SHOW(n), SHOW(fclose(g)), SHOW(fclose(f));
  f = fopen("f", "a+");
  SHOW(ftell(f)), SHOW(fgetc(f)), SHOW(fseek(f, 0, SEEK_CUR)), SHOW(fputc('9', f)), SHOW(ftell(f));
  n = fileno(f), SHOW(freopen("f", "r+", f) == f), SHOW(fileno(f) == n), SHOW(fgetc(f)), SHOW(fputc('N', f)), rewind(f), TEXT(fgets(b, 9, f));
  SHOW(freopen(0, "r", f) == f), SHOW(fgetc(f)), MADE(freopen("none", "r", f)), SHOW(close(n));

  n = open("f", O_RDONLY);
  MADE(fdopen(77, "r")), MADE(fdopen(n, "w")), MADE(fdopen(n, "z")), lseek(n, 4, SEEK_SET), f = fdopen(n, "r");
  TEXT(fgets(b, 9, f)), SHOW(close(n)), SHOW(fclose(f));
  f = fopen("f", "w"), SHOW(setvbuf(f, 0, 9, 0)), QUIET(setvbuf(f, 0, _IOLBF, 0)), QUIET(fputs("a\nb", f)), SHOW(size_of("f"));
  SHOW(setvbuf(f, 0, _IONBF, 0)), SHOW(fputs("c", f)), SHOW(size_of("f")), SHOW(fclose(f)), SHOW(remove("f"));
  if ((f = fopen("/dev/full", "w"))) QUIET(fputs("x", f)), ON(f, fflush(f)), fputs("y", f), SHOW(fclose(f));
  SHOW(fseek(stdin, 0, SEEK_SET)), SHOW(ftell(stdin)), SHOW(fileno(stdin)), SHOW(fileno(stderr));
  QUIET(tmpnam(b)), SHOW(strncmp(b, "/tmp/", 5)), SHOW(fclose(fopen(b, "wx"))), SHOW(remove(b));

  f = fmemopen(strcpy(b, "12 34"), 4, "r");
  SHOW(fileno(f)), SHOW(fscanf(f, "%*d %d", &n)), SHOW(n), flags(f), SHOW(fseek(f, 5, SEEK_SET)), SHOW(fseek(f, -1, SEEK_END)), SHOW(ftell(f)), fclose(f);
  b[12] = 0, f = fmemopen(memset(b, '.', 12), 8, "w"), SHOW(fputs("abc", f)), TEXT(b), SHOW(fflush(f)), TEXT(b), SHOW(fputs("defgh", f)), SHOW(fclose(f)), TEXT(b);
  f = fmemopen(b, 4, "w"), SHOW(fputs("too long", f)), SHOW(fflush(f) + (errno = 0)), flags(f), fclose(f), TEXT(b);
  f = fmemopen(strcpy(b, "ab"), 9, "a"), SHOW(ftell(f)), fputs("cd", f), fclose(f), TEXT(b);
  f = fmemopen(0, 9, "w+"), fputs("xyz", f), rewind(f), TEXT(fgets(b, 9, f)), fclose(f), MADE(fmemopen(b, 9, "?"));
  f = open_memstream(&line, &room), SHOW(fflush(f)), SHOW(room), fprintf(f, "%9000d", 1), SHOW(fflush(f)), SHOW(room), SHOW(strlen(line));
  fseek(f, 2, SEEK_SET), fputs("x", f), fclose(f), SHOW(room), TEXT(line);

  FILE *errors = stderr, *input = stdin;
  stderr = stdout, errno = EDOM, perror("moved"), perror(""), stderr = errors, errno = 0;
  stdin = fmemopen("5 6", 3, "r"), SHOW(scanf("%d", &n)), SHOW(getchar()), stdin = input;
  fclose(stdout);
  n = printf("gone");
  fprintf(stderr, "%d %d\n", n, errno);
}
