/* An interpreter of tagged values in registers, with calls. Its state lives in a struct, as Lua's does. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { LOAD, MOVE, ADD, ADDI, SUB, MUL, MOD, HALVE, LESS, JUMP, IF, UNLESS, GET, PUT, CALL, RETURN, PRINT };
typedef struct { enum { NIL, INTEGER, REAL } tag; union { int64_t integer; double real; } as; } Value;
typedef struct { const uint32_t *pc; Value *base; } Frame;
typedef struct {
    const uint32_t *code, *pc;
    Value *base, stack[512], table[64];
    Frame frames[64];
    int depth;
    long steps;
} Machine;

#define I(op, a, b, c) ((uint32_t)(op) | (uint32_t)(a) << 8 | (uint32_t)(b) << 16 | (uint32_t)(uint8_t)(c) << 24)

static const uint32_t program[] = {
    /* r0 rounds of: table[i % 64] = fib(i % 12); sum += that; mean = (mean + that) / 2 */
    /*  0 */ I(LOAD, 1, 0, 0), I(LOAD, 2, 0, 0), I(LOAD, 3, 0, 0), I(LOAD, 4, 0, 12), I(LOAD, 5, 0, 64),
    /*  5 */ I(LESS, 6, 1, 0), I(UNLESS, 6, 0, 10), I(MOD, 8, 1, 4), I(CALL, 8, 20, 0), I(MOD, 6, 1, 5),
    /* 10 */ I(PUT, 8, 6, 0), I(GET, 7, 6, 0), I(ADD, 2, 2, 7), I(ADD, 3, 3, 7), I(HALVE, 3, 3, 0),
    /* 15 */ I(ADDI, 1, 1, 1), I(JUMP, 0, 0, -12), I(PRINT, 2, 0, 0), I(PRINT, 3, 0, 0), I(RETURN, 2, 0, 0),
    /* fib(r0) */
    /* 20 */ I(LOAD, 1, 0, 2), I(LESS, 2, 0, 1), I(IF, 2, 0, 6), I(SUB, 2, 0, 1), I(CALL, 2, 20, 0),
    /* 25 */ I(ADDI, 3, 0, -1), I(CALL, 3, 20, 0), I(ADD, 1, 2, 3), I(MOVE, 0, 1, 0), I(RETURN, 0, 0, 0)};

static void fail(const Machine *m, const char *why) {
    printf("%s at %d\n", why, (int)(m->pc - m->code));
    exit(1);
}

static Value integer(int64_t n) { return (Value){INTEGER, {.integer = n}}; }
static Value real(double x) { return (Value){REAL, {.real = x}}; }
static int is_true(Value v) { return v.tag != NIL && (v.tag != INTEGER || v.as.integer); }

static double to_real(const Machine *m, Value v) {
    if (v.tag == NIL) fail(m, "arithmetic on nil");
    return v.tag == REAL ? v.as.real : (double)v.as.integer;
}

static Value arithmetic(const Machine *m, int op, Value x, Value y) {
    if (x.tag == INTEGER && y.tag == INTEGER) {
        int64_t a = x.as.integer, b = y.as.integer;
        if (op == MOD && !b) fail(m, "division by zero");
        return integer(op == ADD ? a + b : op == SUB ? a - b : op == MUL ? a * b : op == MOD ? a % b : a < b);
    }
    double a = to_real(m, x), b = to_real(m, y);
    if (op == MOD) fail(m, "remainder of a real");
    return op == LESS ? integer(a < b) : real(op == ADD ? a + b : op == SUB ? a - b : a * b);
}

static Value *element(Machine *m, Value key) {
    if (key.tag != INTEGER || (uint64_t)key.as.integer >= 64) fail(m, "no such element");
    return &m->table[key.as.integer];
}

Value run(Machine *m) {
    for (;;) {
        uint32_t word = *m->pc++;
        int a = word >> 8 & 255, b = word >> 16 & 255, c = (int32_t)word >> 24;
        m->steps++;
        switch (word & 255) {
        case LOAD: m->base[a] = integer(c); break;
        case MOVE: m->base[a] = m->base[b]; break;
        case ADD: m->base[a] = arithmetic(m, ADD, m->base[b], m->base[c]); break;
        case ADDI: m->base[a] = arithmetic(m, ADD, m->base[b], integer(c)); break;
        case SUB: m->base[a] = arithmetic(m, SUB, m->base[b], m->base[c]); break;
        case MUL: m->base[a] = arithmetic(m, MUL, m->base[b], m->base[c]); break;
        case MOD: m->base[a] = arithmetic(m, MOD, m->base[b], m->base[c]); break;
        case HALVE: m->base[a] = arithmetic(m, MUL, m->base[b], real(0.5)); break;
        case LESS: m->base[a] = arithmetic(m, LESS, m->base[b], m->base[c]); break;
        case JUMP: m->pc += c; break;
        case IF: if (is_true(m->base[a])) m->pc += c; break;
        case UNLESS: if (!is_true(m->base[a])) m->pc += c; break;
        case GET: m->base[a] = *element(m, m->base[b]); break;
        case PUT: *element(m, m->base[b]) = m->base[a]; break;
        case CALL:
            if (m->depth == 64) fail(m, "stack overflow");
            m->frames[m->depth++] = (Frame){m->pc, m->base};
            m->base += a;
            m->pc = m->code + b;
            break;
        case RETURN:
            if (!m->depth) return m->base[a];
            m->base[0] = m->base[a];
            m->depth--;
            m->pc = m->frames[m->depth].pc;
            m->base = m->frames[m->depth].base;
            break;
        case PRINT: printf("%.3f\n", to_real(m, m->base[a])); break;
        default: fail(m, "unknown opcode");
        }
    }
}

int main(int argc, char **argv) {
    Machine *m = calloc(1, sizeof *m);
    m->code = m->pc = program;
    m->base = m->stack;
    m->stack[0] = integer(argc > 1 ? atoi(argv[1]) : 60);
    Value result = run(m);
    printf("%lld in %ld steps\n", (long long)result.as.integer, m->steps);
    free(m);
    return 0;
}
