/* Compiles regular expressions to bytecode, and runs all threads of it in step, as Thompson's matcher does. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { CHAR, RANGE, ANY, SPLIT, JUMP, MATCH };
enum { LONGEST = 64, SIZE = 1500 };
typedef struct { uint8_t op, low, high; int8_t x, y; } Instr;
typedef struct { Instr code[LONGEST]; int size; } Program;
typedef struct { int count; uint8_t at[LONGEST]; } Threads;
typedef struct { const Program *program; unsigned seen[LONGEST], generation; int fold_case; } Matcher;

static void emit(Program *p, int op, int low, int high, int x, int y) {
    p->code[p->size++] = (Instr){(uint8_t)op, (uint8_t)low, (uint8_t)high, (int8_t)x, (int8_t)y};
}

/* Characters, `.` and `[a-z]`, each of which may be followed by `*`, `+` or `?`. */
static void compile(Program *p, const char *pattern) {
    for (p->size = 0; *pattern;) {
        const char *atom = pattern;
        pattern += *atom == '[' ? 5 : 1;
        int repeat = *pattern == '*' || *pattern == '+' || *pattern == '?' ? *pattern++ : 0;
        if (repeat == '*' || repeat == '?') emit(p, SPLIT, 0, 0, 1, repeat == '*' ? 3 : 2);
        if (*atom == '[') emit(p, RANGE, atom[1], atom[3], 0, 0);
        else emit(p, *atom == '.' ? ANY : CHAR, *atom, 0, 0, 0);
        if (repeat == '*') emit(p, JUMP, 0, 0, -2, 0);
        if (repeat == '+') emit(p, SPLIT, 0, 0, -1, 1);
    }
    emit(p, MATCH, 0, 0, 0, 0);
}

static void add_thread(Matcher *m, Threads *threads, int at) {
    if (m->seen[at] == m->generation) return;
    m->seen[at] = m->generation;
    const Instr *instr = &m->program->code[at];
    switch (instr->op) {
    case SPLIT: add_thread(m, threads, at + instr->x), add_thread(m, threads, at + instr->y); break;
    case JUMP: add_thread(m, threads, at + instr->x); break;
    default: threads->at[threads->count++] = (uint8_t)at;
    }
}

/* At how many places a match ends. */
static int count_matches(Matcher *m, const char *text) {
    Threads lists[2], *now = &lists[0], *next = &lists[1];
    int matches = 0;
    now->count = 0;
    for (m->generation++; *text; text++) {
        int c = (unsigned char)*text;
        if (m->fold_case && c >= 'A' && c <= 'Z') c += 'a' - 'A';
        add_thread(m, now, 0);
        m->generation++;
        next->count = 0;
        for (int i = 0; i < now->count; i++) {
            int at = now->at[i];
            const Instr *instr = &m->program->code[at];
            switch (instr->op) {
            case CHAR: if (c == instr->low) add_thread(m, next, at + 1); break;
            case RANGE: if (c >= instr->low && c <= instr->high) add_thread(m, next, at + 1); break;
            case ANY: if (c != '\n') add_thread(m, next, at + 1); break;
            case MATCH: matches++; break;
            }
        }
        Threads *done = now;
        now = next;
        next = done;
    }
    return matches;
}

int main(int argc, char **argv) {
    static const char *const patterns[] = {"[a-z]+@[a-z]+.org", "[0-9]+-[0-9][0-9]?", "t.*e.*s ", "colou?r *[a-z]*"};
    static const char *const words[] = {"ada@lovelace.org ", "1815-12 ", "The ", "colour ", "tables\n", "Color ", "notes ", "7-4 "};
    static char text[SIZE + 32];
    static Matcher matcher;
    int rounds = argc > 1 ? atoi(argv[1]) : 4;
    uint32_t seed = 5;
    for (int at = 0; at < SIZE;) {
        seed = seed * 1664525u + 1013904223u;
        for (const char *c = words[seed >> 29]; *c; c++) text[at++] = *c;
    }
    long total = 0;
    for (int round = 0; round < rounds; round++) {
        Program program;
        compile(&program, patterns[round % 4]);
        matcher.program = &program;
        matcher.fold_case = round % 3 == 0;
        total += count_matches(&matcher, text);
    }
    printf("%ld matches\n", total);
    return 0;
}
