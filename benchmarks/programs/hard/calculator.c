/* Scans formulas, compiles them to bytecode for a stack machine, and runs that. Kept out of tuning. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { NUMBER = 256, VARIABLE, NEGATE, DONE };
typedef struct { int kind, column; double number; int variable; } Token;
typedef struct { const char *text; int position; Token ahead; } Scanner;
typedef struct { uint16_t code[128]; double constants[32]; int size, constant_count; } Chunk;
typedef struct { double stack[32]; int top; const uint16_t *ip; } Machine;

static Token scan(Scanner *s) {
    while (s->text[s->position] == ' ') s->position++;
    Token t = {s->text[s->position], s->position, 0, 0};
    if (t.kind >= '0' && t.kind <= '9') {
        double scale = 1;
        while (s->text[s->position] >= '0' && s->text[s->position] <= '9')
            t.number = t.number * 10 + (s->text[s->position++] - '0');
        if (s->text[s->position] == '.')
            while (s->text[++s->position] >= '0' && s->text[s->position] <= '9')
                t.number = t.number * 10 + (s->text[s->position] - '0'), scale *= 10;
        t.kind = NUMBER, t.number /= scale;
    } else if (t.kind >= 'a' && t.kind <= 'z') {
        while (s->text[s->position] >= 'a' && s->text[s->position] <= 'z')
            t.variable = (t.variable * 5 + s->text[s->position++]) & 7;
        t.kind = VARIABLE;
    } else if (t.kind) {
        s->position++;
    }
    return t;
}

static Token take(Scanner *s) {
    Token t = s->ahead;
    s->ahead = scan(s);
    return t;
}

static void emit(Chunk *chunk, int word) { chunk->code[chunk->size++] = (uint16_t)word; }
static int precedence(int kind) { return kind == '<' ? 1 : kind == '+' || kind == '-' ? 2 : kind == '*' || kind == '/' ? 3 : 0; }

static void expression(Scanner *s, Chunk *chunk, int weakest) {
    Token t = take(s);
    switch (t.kind) {
    case NUMBER:
        emit(chunk, NUMBER), emit(chunk, chunk->constant_count);
        chunk->constants[chunk->constant_count++] = t.number;
        break;
    case VARIABLE: emit(chunk, VARIABLE), emit(chunk, t.variable); break;
    case '-': expression(s, chunk, 3), emit(chunk, NEGATE); break;
    case '(':
        expression(s, chunk, 0);
        if (take(s).kind == ')') break; /* fall through */
    default: printf("a mistake near column %d\n", t.column), exit(1);
    }
    while (precedence(s->ahead.kind) > weakest) {
        int op = take(s).kind;
        expression(s, chunk, precedence(op));
        emit(chunk, op);
    }
}

static void push(Machine *m, double x) { m->stack[m->top++] = x; }
static double pop(Machine *m) { return m->stack[--m->top]; }

double evaluate(Machine *m, const Chunk *chunk, const double *variables) {
    for (m->ip = chunk->code, m->top = 0;;) {
        double right;
        switch (*m->ip++) {
        case NUMBER: push(m, chunk->constants[*m->ip++]); break;
        case VARIABLE: push(m, variables[*m->ip++]); break;
        case NEGATE: push(m, -pop(m)); break;
        case '+': right = pop(m), push(m, pop(m) + right); break;
        case '-': right = pop(m), push(m, pop(m) - right); break;
        case '*': right = pop(m), push(m, pop(m) * right); break;
        case '/': right = pop(m), push(m, pop(m) / right); break;
        case '<': right = pop(m), push(m, pop(m) < right); break;
        default: return pop(m);
        }
    }
}

int main(int argc, char **argv) {
    static const char *const formulas[] = {
        "price * (1 + rate / 100) - 12.75 * (count < 3)", "-x * x + 2.5 * x * y - (y - 0.125) / (1 + z * z)",
        "((a + b) * (c - d) + 1024) / 3.14159 - width * height", "mass * speed * speed / 2 + mass * 9.81 * height"};
    static Machine machine;
    int rounds = argc > 1 ? atoi(argv[1]) : 150;
    double variables[8] = {1, 2, 3, 4, 5, 6, 7, 8}, total = 0;
    for (int round = 0; round < rounds; round++) {
        Scanner scanner = {formulas[round % 4], 0, {0, 0, 0, 0}};
        Chunk chunk;
        chunk.size = chunk.constant_count = 0;
        take(&scanner);
        expression(&scanner, &chunk, 0);
        emit(&chunk, DONE);
        for (int i = 0; i < 8; i++) {
            variables[i] = (round + i) % 10 + 0.5;
            total += evaluate(&machine, &chunk, variables);
        }
    }
    printf("%.4f\n", total);
    return 0;
}
