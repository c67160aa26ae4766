/* Random but valid sequences of calls on a stream, in each mode and with each kind of buffer. */
#include "show.h"

static int below(int limit) { return rand() % limit; }

int main(void) {
  static char b[6000];
  static const char *modes[] = {"r", "w", "a", "r+", "w+", "a+"}, *formats[] = {"%d", " %3s", "%[0-5]", "%2c", "%x,"};
  for (int trial = 0; trial < 24; trial++) {
    FILE *f = fopen("walk", "w");
    for (int n = below(2) ? below(9) : 900; n; n--) fprintf(f, "%d", below(9999)), fputc(" \n,"[below(3)], f);
    fclose(f), f = fopen("walk", modes[trial % 6]);
    if (below(2)) setvbuf(f, 0, below(3), 0);
    for (int step = 0, was_writing = 0; step < 25; step++) {
      int kind = below(10), size = below(4) ? below(9) : below(5000), writes = kind >= 7;
      long result = 0;
      if (writes != was_writing) fseek(f, 0, SEEK_CUR);
      was_writing = writes, memset(b, 0, 9), errno = 0;
      switch (kind) {
        case 0: result = fgetc(f); break;
        case 1: result = fread(b, 1, size, f); break;
        case 2: result = fgets(b, size, f) != 0; break;
        case 3: result = fscanf(f, formats[below(5)], b); break;
        case 4: result = ungetc(fgetc(f), f); break;
        case 5: size -= below(9), result = fseek(f, size, below(3)); break;
        case 6: clearerr(f); break;
        case 7: result = fputc('7', f); break;
        case 8: result = fwrite(memset(b, '8', size), 1, size, f); break;
        case 9: result = fprintf(f, "%d\n", size); break;
      }
      int error = errno;
      printf("%d.%d: %d gave %ld %d, errno %d, at %ld, %d %d\n", trial, step, kind, result, b[0], error, ftell(f), feof(f), ferror(f));
    }
    fclose(f), f = fopen("walk", "r"), fseek(f, 0, SEEK_END), printf("%ld\n", ftell(f)), fclose(f);
  }
  return remove("walk");
}
