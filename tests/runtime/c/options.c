/* Random command lines through getopt and getopt_long; then streams that are opened again. */
#include <arpa/inet.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#ifndef CASES
#define CASES 150
#endif
#define PICK(list) list[rand() % (sizeof list / sizeof *list)]

static char *words[] = {"-a", "-ab", "-b", "-bx", "-c", "-cy", "-ac", "-z", "-aza", "-:", "-", "--", "file", "other", "",
                        "--verbose", "--ver", "--verb=1", "--version", "--size", "--size=3", "--si=", "--colour",
                        "--colo=red", "--nothing=1"};
static const char *letters[] = {"ab:c::", "ab:c::", "+ab:c::", "-ab:c::", ":ab:c::", "+:ab:"};
static int flag;
static const struct option table[] = {{"verbose", no_argument, &flag, 7},   {"version", no_argument, 0, 'V'},
                                      {"size", required_argument, 0, 's'},  {"colour", optional_argument, 0, 'C'},
                                      {"color", optional_argument, 0, 'C'}, {0}};

int main(void) {
  printf("%d %d %d\n", optind, opterr, optopt);
  for (int n = 0; n < CASES; n++) {
    char *argv[8] = {"tool"};
    int argc = 1 + rand() % 7, is_long = rand() % 2, option, found = -1;
    const char *known = PICK(letters);
    for (int i = 1; i < argc; i++) printf("%s ", argv[i] = PICK(words));
    optind = flag = 0, opterr = rand() % 4;
    do {
      option = is_long ? getopt_long(argc, argv, known, table, &found) : getopt(argc, argv, known);
      printf("[%d %s %d %d %d %d]", option, optarg ? optarg : "none", optind, optopt, found, flag);
    } while (option != -1);
    for (int i = 1; i < argc; i++) printf(" %s", argv[i]);
    printf(" (%s)\n", known);
  }
  printf("%x %x %x\n", htonl(0x81020384), ntohs(0x8182), ntohl(htonl(7)));

  int number = 0;
  FILE *file = fopen("first", "w");
  fputs("12 34", file);
  fprintf(stderr, "%d", freopen("first", "r", file) == file && fgetc(file) == '1');
  fprintf(stderr, "%d", freopen("first", "r", stdin) == stdin && scanf("%d", &number) == 1 && getchar() == ' ');
  fprintf(stderr, "%d", freopen("second", "w", stdout) == stdout && printf("%d\n", number + 1) == 3);
  fclose(stdout);
  fprintf(stderr, "%d", freopen("second", "r", stdin) && scanf("%d", &number) == 1);
  fprintf(stderr, "%d", !freopen("missing", "r", file));
  return number;
}
