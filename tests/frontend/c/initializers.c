/* Globals that hold addresses, and all else that is settled before main starts. */
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

struct node { struct node *next; const char *name; int values[3]; };
extern struct node ring[3];
struct node ring[3] = {{&ring[1], "one", {1}}, {&ring[2], "skip two" + 5, {2, 20}}, {ring, "three", {3, 30, 300}}};
int *inner = &ring[2].values[1], *past = ring[0].values + 3;
uintptr_t number = (uintptr_t)&ring[1].values[1] + 4;
char *made_up = (char *)0x1234;
size_t distance = offsetof(struct node, values[2]);

static int twice(int x) { return 2 * x; }
static int square(int x) { return x * x; }
int (*const actions[])(int) = {twice, square, NULL};
int doubled(int) __attribute__((alias("twice")));

int sparse[5000] = {[2] = 7, [4000] = 9};
struct flexible { int count; short items[]; } some = {3, {10, 20, 30}};
union { char bytes[8]; double real; int *pointer; } unions[] = {{.bytes = "abc"}, {.real = -0.0}, {.pointer = sparse + 2}};
struct { unsigned a : 3, : 0, b : 17; signed c : 5; _Bool d; } fields = {5, 70000, -9, 1};
struct __attribute__((packed)) { char c; void *pointer; float f; } tight = {'t', &fields, 0.1f};
_Alignas(256) char aligned[3] = "\1\"\\";
int *literal = (int[]){4, 5, 6};
const unsigned short *utf16 = u"é€";
static _Thread_local int per_thread = 5;
struct {} nothing;

static int order[4], ran;
__attribute__((constructor(200))) static void second(void) { order[ran++] = 2; }
__attribute__((constructor(101))) static void first(void) { order[ran++] = printf("first\n"); }
__attribute__((destructor(101))) static void last(void) { puts("last"); }
__attribute__((destructor(200))) static void second_last(void) { puts("second last"); }

/* At -O2 this becomes a table of 32-bit distances, read with llvm.load.relative. */
__attribute__((noinline)) const char *weekday(int day) {
    switch (day) {
    case 0: return "Monday";
    case 1: return "Tuesday";
    case 2: return "Wednesday";
    case 3: return "Thursday";
    case 4: return "Friday";
    default: return "weekend";
    }
}

__attribute__((noinline)) int by_distance(int n) {
    static const int offsets[] = {&&zero - &&zero, &&one - &&zero, &&two - &&zero};
    goto *(&&zero + offsets[n]);
zero: return 100;
one: return 200;
two: return 300;
}

volatile int three = 3;

int main(void) {
    struct node *at = ring;
    for (int i = 0; i <= three; i++, at = at->next) printf("%s %d %d\n", at->name, at->values[0], at->values[2]);
    printf("%d %d %d %p %zu\n", *inner, past[-three], *(int *)(number - 4), (void *)made_up, distance - 2 * sizeof(void *));
    for (int i = 0; actions[i]; i++) printf("%d\n", actions[i](three + 2));
    printf("%d %d %d %d\n", doubled(three), sparse[three - 1], sparse[4000], some.items[three - 1]);
    printf("%s %g %d\n", unions[0].bytes, unions[1].real, *unions[2].pointer);
    printf("%d %d %d %d\n", fields.a, fields.b, fields.c, fields.d);
    printf("%c %d %.9g\n", tight.c, tight.pointer == &fields, tight.f);
    char *volatile address = aligned;
    printf("%d %d %d\n", (int)((uintptr_t)address % 256), address[1], address[2]);
    printf("%d %x %x %d %zu\n", literal[three - 1], utf16[0], utf16[1], per_thread += three, sizeof nothing);
    printf("%d %d %d\n", ran, order[0], order[1]);
    for (int day = 0; day < 2 * three; day++) printf("%s %d\n", weekday(day), by_distance(day % 3));
    return 0;
}
