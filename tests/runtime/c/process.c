/* Signals, the environment, the clocks and the calendar. */
#include "show.h"
#include <fenv.h>
#include <limits.h>
#include <locale.h>
#include <malloc.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

static sigjmp_buf escape;
static void note(int number) { printf("signal %d\n", number); }
static void leave(int number) { siglongjmp(escape, number); }
static void farewell(void) { puts("quick"), fflush(stdout); }
static void informed(int number, siginfo_t *information, void *context) {
  printf("informed %d %d\n", information->si_signo, information->si_pid == getpid());
  raise(SIGUSR1), puts("that one waits");
}

static void signals(void) {
  SHOW(signal(0, note)), SHOW(signal(65, note)), SHOW(signal(SIGKILL, note)), SHOW(signal(SIGUSR1, SIG_ERR)), SHOW(raise(99)), SHOW(raise(0));
  SHOW(signal(SIGUSR1, SIG_IGN)), SHOW(raise(SIGUSR1)), SHOW(signal(SIGUSR1, note)), SHOW(raise(SIGUSR1)), SHOW(kill(getpid(), SIGUSR1));
  SHOW(raise(SIGCHLD)), SHOW(sysv_signal(SIGTERM, note)), SHOW(raise(SIGTERM)), SHOW(signal(SIGTERM, SIG_DFL));
  struct sigaction action = {.sa_sigaction = informed, .sa_flags = SA_SIGINFO}, old;
  SHOW(sigemptyset(&action.sa_mask)), SHOW(sigaddset(&action.sa_mask, SIGUSR1)), SHOW(sigaddset(&action.sa_mask, 0));
  SHOW(sigaction(SIGUSR2, &action, 0)), SHOW(sigaction(SIGUSR2, 0, &old)), SHOW(old.sa_sigaction == informed);
  SHOW(old.sa_flags & SA_SIGINFO), SHOW(sigismember(&old.sa_mask, SIGUSR1)), SHOW(sigaction(SIGSTOP, &action, 0)), SHOW(raise(SIGUSR2));
  sigset_t set;
  SHOW(sigprocmask(9, &action.sa_mask, 0)), SHOW(sigprocmask(SIG_BLOCK, &action.sa_mask, 0)), SHOW(raise(SIGUSR1)), SHOW(raise(SIGUSR1));
  SHOW(sigpending(&set)), SHOW(sigismember(&set, SIGUSR1)), SHOW(sigprocmask(SIG_UNBLOCK, &set, 0));
  signal(SIGINT, leave), signal(SIGABRT, leave);
  static int times;
  printf("sigsetjmp %d\n", sigsetjmp(escape, 1));
  if (++times < 3) raise(SIGINT);
  if (times == 3) abort();
}

static void environment(void) {
  static char entry[] = "IRNB_B=2";
  SHOW(setenv("", "x", 1)), SHOW(setenv("A=B", "x", 1)), SHOW(unsetenv("A=B")), SHOW(unsetenv("IRNB_NONE")), SHOW(clearenv());
  SHOW(setenv("IRNB_A", "1", 0)), SHOW(setenv("IRNB_A", "2", 0)), TEXT(getenv("IRNB_A")), SHOW(putenv(entry)), entry[7] = '3';
  SHOW(setenv("IRNB_A", "", 1)), MADE(getenv("IRNB")), MADE(getenv(""));
  for (char **each = environ; *each; each++) puts(*each);
  SHOW(unsetenv("IRNB_B")), MADE(getenv("IRNB_B")), MADE(setlocale(99, "C")), QUIET(printf("%d\n", !setlocale(LC_ALL, "xx_YY")));
  TEXT(setlocale(LC_ALL, "")), TEXT(setlocale(LC_TIME, "C")), TEXT(localeconv()->decimal_point), SHOW(localeconv()->frac_digits == CHAR_MAX);
}

static void calendar(void) {
  char b[200];
  struct timespec bad = {0, 1000000000};
  struct rusage usage;
  SHOW(clock() < CLOCKS_PER_SEC / 2), SHOW(nanosleep(&bad, 0)), SHOW(clock_gettime(99, &bad)), SHOW(timespec_get(&bad, 9));
  SHOW(getrusage(RUSAGE_SELF, &usage)), SHOW(usage.ru_utime.tv_sec), SHOW(getrusage(9, &usage));
  setenv("TZ", "UTC0", 1), tzset(), errno = 0;
  time_t when = 1000000000;
  TEXT(localtime(&when)->tm_zone), TEXT(gmtime(&when)->tm_zone), TEXT(ctime(&when)), TEXT(ctime_r(&when, b));
  struct tm t = *gmtime(&when);
  t.tm_gmtoff = -19800, t.tm_zone = "Here";
  SHOW(strftime(b, 200, "%z|%_z|%-z|%8z|%_8z|%08z|%Z|%#Z|%Ea|%OY|%Ez|%5|%", &t)), TEXT(b), SHOW(strftime(b, 4, "%Y", &t));
  t.tm_isdst = -1, t.tm_zone = 0, t.tm_hour = 30, t.tm_mon = 14, t.tm_wday = 9, t.tm_min = -4;
  SHOW(strftime(b, 200, "[%z|%Z|%I|%p|%b|%a|%M]", &t)), TEXT(b), TEXT(asctime(&t)), t.tm_year = 99999, MADE(asctime_r(&t, b));
  t.tm_year = 100, t.tm_isdst = 1, SHOW(mktime(&t)), TEXT(asctime(&t)), SHOW(t.tm_isdst), TEXT(t.tm_zone);
  t.tm_year = INT_MAX, t.tm_mon = 12, SHOW(mktime(&t)), t.tm_year = 200, SHOW(timegm(&t));
}

int main(void) {
  char b[32];
  signals(), environment(), calendar();
  SHOW((long)memalign(48, 1) & 63), SHOW(strerror_r(-1, b, 9) == b), TEXT(b), TEXT(strerror_r(2, b, 9)), SHOW(strxfrm(b, "abcdef", 3));
  SHOW(fegetround() == FE_TONEAREST), SHOW(fesetround(FE_TONEAREST)), SHOW(fesetround(1) != 0), SHOW(feclearexcept(FE_ALL_EXCEPT));
  fenv_t saved;
  SHOW(feraiseexcept(FE_INVALID)), SHOW(fetestexcept(FE_ALL_EXCEPT)), SHOW(feholdexcept(&saved)), SHOW(fetestexcept(FE_ALL_EXCEPT));
  SHOW(feupdateenv(&saved)), SHOW(fetestexcept(FE_INVALID)), SHOW(fesetenv(FE_DFL_ENV)), SHOW(fetestexcept(FE_INVALID));
  at_quick_exit(farewell), quick_exit(4);
}
