/* The standard streams, and files. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(void) {
  char buffer[16] = "", *line = NULL;
  size_t room = 0;
  int count, value, sum = 0;
  if (scanf("%d", &count) != 1) return 1;
  while (count-- && scanf("%d", &value) == 1) sum += value;
  printf("%d %d\n", sum, getchar());
  ungetc('#', stdin);
  printf("[%s]", fgets(buffer, 6, stdin));
  printf("[%s]", fgets(buffer, sizeof buffer, stdin));
  while ((count = getline(&line, &room, stdin)) > 0) printf("%d:%s", count, line);
  printf("\n%d %d\n", feof(stdin), getc_unlocked(stdin));
  fprintf(stderr, "to %s\n", "stderr");
  putc_unlocked('!', stdout);
  fflush(stdout);
  write(1, "raw\n", 4);

  if (!fopen("absent.txt", "r")) perror("absent.txt");
  FILE *file = fopen("notes.txt", "w");
  fprintf(file, "12 %s\n", "monkeys");
  printf("%d ", fgetc(file));
  printf("%d\n", ferror(file));
  fclose(file);
  file = fopen("notes.txt", "a");
  fputs("more", file);
  fclose(file);
  rename("notes.txt", "kept.txt");
  file = fopen("kept.txt", "r+b");
  count = fscanf(file, "%d %s", &value, buffer);
  printf("%d %d %s %ld\n", count, value, buffer, ftell(file));
  fseek(file, 2, SEEK_END);
  fwrite("end", 1, 3, file);
  fseek(file, 9, SEEK_END);
  fputs("", file);
  rewind(file);
  while ((count = fread(buffer, 2, 4, file))) fwrite(buffer, 2, count, stdout);
  printf(" %d ", feof(file));
  printf("%d\n", fseek(file, -99, SEEK_CUR));
  fclose(file);
  printf("%d ", remove("kept.txt"));
  printf("%d\n", remove("kept.txt"));
  return 3;
}
