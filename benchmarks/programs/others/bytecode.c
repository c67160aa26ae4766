/* A stack machine that counts Collatz steps: one large switch in a loop. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { PUSH, GET, SET, ADD, MUL, AND, SHR, LESS, EQUAL, JUMP, UNLESS, HALT };
enum { LIMIT, START, VALUE, STEPS };

static const uint8_t program[] = {
    /*  0 */ GET, START, GET, LIMIT, LESS, UNLESS, 68, GET, START, SET, VALUE,
    /* 11 */ GET, VALUE, PUSH, 1, EQUAL, UNLESS, 27, GET, START, PUSH, 1, ADD, SET, START, JUMP, 0,
    /* 27 */ GET, STEPS, PUSH, 1, ADD, SET, STEPS, GET, VALUE, PUSH, 1, AND, UNLESS, 53,
    /* 41 */ GET, VALUE, PUSH, 3, MUL, PUSH, 1, ADD, SET, VALUE, JUMP, 11,
    /* 53 */ GET, VALUE, PUSH, 1, SHR, SET, VALUE, JUMP, 11, HALT, HALT, HALT, HALT, HALT, HALT,
    /* 68 */ HALT};

static void execute(const uint8_t *code, int64_t *variables) {
    int64_t stack[16], *top = stack;
    for (const uint8_t *pc = code;;) {
        switch (*pc++) {
        case PUSH: *++top = *pc++; break;
        case GET: *++top = variables[*pc++]; break;
        case SET: variables[*pc++] = *top--; break;
        case ADD: top--, top[0] += top[1]; break;
        case MUL: top--, top[0] *= top[1]; break;
        case AND: top--, top[0] &= top[1]; break;
        case SHR: top--, top[0] >>= top[1]; break;
        case LESS: top--, top[0] = top[0] < top[1]; break;
        case EQUAL: top--, top[0] = top[0] == top[1]; break;
        case JUMP: pc = code + *pc; break;
        case UNLESS: pc = *top-- ? pc + 1 : code + *pc; break;
        default: return;
        }
    }
}

int main(int argc, char **argv) {
    int64_t variables[4] = {argc > 1 ? atoi(argv[1]) : 150, 1, 0, 0};
    execute(program, variables);
    printf("%lld steps\n", (long long)variables[STEPS]);
    return 0;
}
