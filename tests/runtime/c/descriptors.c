/* Names and descriptors, with what goes wrong. */
#include "show.h"
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

int main(void) {
  char b[300] = "";
  struct stat s, t;
  SHOW(open("", O_RDONLY)), SHOW(open("no/file", O_WRONLY | O_CREAT, 0644)), SHOW(open("none", O_WRONLY));
  int d = open("a", O_RDWR | O_CREAT | O_EXCL, 0600), e;
  SHOW(d > 2), SHOW(open("a", O_RDWR | O_CREAT | O_EXCL, 0600)), SHOW(open("a/b", O_RDONLY)), SHOW(open("a/", O_RDONLY));
  SHOW(open("a", O_RDONLY | O_DIRECTORY)), SHOW(open(".", O_WRONLY)), SHOW(open("new/", O_WRONLY | O_CREAT, 0600));
  SHOW(open("no/../a", O_RDONLY)), memset(b, 'x', 299), SHOW(open(b, O_RDONLY)), memset(b, 0, 299);
  SHOW(write(d, "hello", 5)), SHOW(lseek(d, -9, SEEK_CUR)), SHOW(lseek(d, 0, 9)), SHOW(lseek(d, 3, SEEK_END));
  SHOW(read(d, b, 9)), SHOW(write(d, "", 0)), SHOW(lseek(d, 0, SEEK_END)), SHOW(pwrite(d, "!", 1, 7));
  SHOW(pread(d, b, 20, 1)), TEXT(b), SHOW(pread(d, b, 1, -1)), SHOW(pread(0, b, 1, 0)), SHOW(lseek(0, 0, SEEK_CUR));
  SHOW(fstat(d, &s)), SHOW(s.st_size), SHOW(s.st_mode), SHOW(s.st_nlink), SHOW(s.st_mtime > 1000000000);
  SHOW(stat("./a", &t)), SHOW(s.st_ino == t.st_ino), SHOW(lstat(".", &t)), SHOW(S_ISDIR(t.st_mode)), SHOW(s.st_ino == t.st_ino);
  struct stat64 large;
  SHOW(stat64("a", &large)), SHOW(large.st_size), SHOW(large.st_mode), SHOW(large.st_mtime == s.st_mtime);
  SHOW(stat("none", &s)), SHOW(fstat(77, &s)), SHOW(stat("/tmp", &s)), SHOW(S_ISDIR(s.st_mode));
  SHOW((e = dup(d)) == d + 1), SHOW(lseek(e, 2, SEEK_SET)), SHOW(lseek(d, 0, SEEK_CUR)), SHOW(close(e)), SHOW(close(e));
  SHOW(dup(77)), SHOW(dup2(d, -1)), SHOW(dup2(d, 50)), SHOW(fcntl(50, F_GETFL) & O_ACCMODE), SHOW(fcntl(d, F_DUPFD, 50));
  SHOW(fcntl(d, F_SETFD, FD_CLOEXEC)), SHOW(fcntl(d, F_GETFD)), SHOW(fcntl(d, F_SETFL, O_APPEND)), SHOW(write(d, "+", 1));
  SHOW(lseek(d, 0, SEEK_CUR)), SHOW(ftruncate(d, 3)), SHOW(ftruncate(d, -1)), SHOW(fsync(d)), SHOW(isatty(d)), SHOW(isatty(77));
  e = open("a", O_RDONLY);
  SHOW(write(e, "x", 1)), SHOW(ftruncate(e, 0)), SHOW(read(1, b, 1)), SHOW(write(-1, b, 1)), SHOW(dprintf(e, "x")), SHOW(dprintf(d, "%d", 42));
  char *view = mmap(0, 5, PROT_READ, MAP_PRIVATE, e, 0);
  TEXT(view), SHOW(munmap(view, 5)), SHOW(mmap(0, 5, PROT_WRITE, MAP_SHARED, e, 0) == MAP_FAILED);
  SHOW(unlink("a")), SHOW(unlink("a")), SHOW(read(e, b, 9)), SHOW(close(e)), SHOW(access("a", F_OK));

  SHOW(mkdir("d", 0755)), SHOW(mkdir("d", 0755)), SHOW(mkdir("no/y", 0755)), SHOW(close(creat("d/f", 0644)));
  SHOW(access("d/f", R_OK | W_OK)), SHOW(access("d/f", X_OK)), SHOW(access("d", 64)), SHOW(read(open("d", O_RDONLY), b, 1));
  SHOW(rmdir("d")), SHOW(rmdir("d/f")), SHOW(rmdir(".")), SHOW(unlink("d")), SHOW(remove("d")), SHOW(close(creat("g", 0644)));
  SHOW(rename("g", "d")), SHOW(rename("d", "g")), SHOW(rename("d", "d/e")), SHOW(rename("none", "g")), SHOW(rename("g", "no/g"));
  SHOW(rename("g", "g")), SHOW(rename("d", "e")), SHOW(access("e/f", F_OK)), SHOW(access("d/f", F_OK)), SHOW(rename("g", "e/f"));
  SHOW(remove("e/../e//f")), QUIET(e = remove("e")), SHOW(e), MADE(getcwd(b, 1)), MADE(getcwd(b, 0)), MADE(getcwd(0, 0));
  SHOW(mkstemp(strcpy(b, "tXXX"))), SHOW(mkstemp(strcpy(b, "tXXXXXX")) > 2), SHOW(unlink(b));
  MADE(mkdtemp(strcpy(b, "/tmp/tXXXXXX"))), SHOW(rmdir(b));
  SHOW(write(open("/dev/null", O_WRONLY), "abc", 3)), SHOW(read(open("/dev/null", O_RDONLY), b, 3)), SHOW(read(open("/dev/zero", O_RDONLY), b, 3));

  int anonymous = MAP_PRIVATE | MAP_ANONYMOUS;
  char *pages = mmap(0, 5000, PROT_READ | PROT_WRITE, anonymous, -1, 0);
  SHOW((long)pages & 4095), SHOW(pages[8191]), SHOW(munmap(pages + 1, 1)), SHOW(munmap(pages, 0)), SHOW(munmap(pages, 1));
  SHOW(pages[4096] = 7), SHOW(munmap(pages + 4096, 4096)), SHOW(mmap(0, 0, PROT_READ, anonymous, -1, 0) == MAP_FAILED);
  SHOW(mmap(0, 1, PROT_READ, MAP_ANONYMOUS, -1, 0) == MAP_FAILED), SHOW(mmap(0, 1, PROT_READ, MAP_PRIVATE, 77, 0) == MAP_FAILED);

  fflush(stdout);
  int console = dup(1);
  dup2(e = open("captured", O_RDWR | O_CREAT | O_TRUNC, 0600), 1), printf("caught"), fflush(stdout), dup2(console, 1);
  SHOW(lseek(e, 0, SEEK_CUR)), SHOW(unlink("captured"));
  fflush(stdout), printf("buffered "), write(1, "direct ", 7), fflush(stdout), printf("lost");
  _exit(5);
}
