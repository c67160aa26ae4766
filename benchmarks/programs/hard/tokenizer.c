/* Splits C-like text into tokens. Each is returned by value, and the cursor lives in a struct. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef enum { END, NAME, KEYWORD, NUMBER, STRING, OPERATOR, WRONG, KINDS } Kind;
typedef struct { Kind kind; int line; const char *start; size_t length; long value; } Token;
typedef struct { const char *start, *at, *end; int line; } Lexer;

static int peek(const Lexer *lexer) { return lexer->at < lexer->end ? *lexer->at : 0; }
static int peek_next(const Lexer *lexer) { return lexer->at + 1 < lexer->end ? lexer->at[1] : 0; }
static int advance(Lexer *lexer) { return *lexer->at++; }
static int is_digit(int c) { return c >= '0' && c <= '9'; }
static int is_letter(int c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }

static int accept(Lexer *lexer, int wanted) {
    if (peek(lexer) != wanted) return 0;
    lexer->at++;
    return 1;
}

static Token token(const Lexer *lexer, Kind kind, long value) {
    Token made = {kind, lexer->line, lexer->start, (size_t)(lexer->at - lexer->start), value};
    return made;
}

static void skip_blanks(Lexer *lexer) {
    for (;;) {
        switch (peek(lexer)) {
        case '\n': lexer->line++; /* fall through */
        case ' ': case '\t': case '\r': advance(lexer); break;
        case '/':
            if (peek_next(lexer) != '/') return;
            while (peek(lexer) && peek(lexer) != '\n') advance(lexer);
            break;
        default: return;
        }
    }
}

static int spells(const Lexer *lexer, const char *word, size_t length) {
    if ((size_t)(lexer->at - lexer->start) != length) return 0;
    for (size_t i = 0; i < length; i++)
        if (lexer->start[i] != word[i]) return 0;
    return 1;
}

static Token name(Lexer *lexer) {
    while (is_letter(peek(lexer)) || is_digit(peek(lexer))) advance(lexer);
    if (spells(lexer, "if", 2)) return token(lexer, KEYWORD, 1);
    if (spells(lexer, "int", 3)) return token(lexer, KEYWORD, 2);
    if (spells(lexer, "while", 5)) return token(lexer, KEYWORD, 3);
    if (spells(lexer, "return", 6)) return token(lexer, KEYWORD, 4);
    return token(lexer, NAME, 0);
}

static Token number(Lexer *lexer, long value) {
    while (is_digit(peek(lexer))) value = value * 10 + (advance(lexer) - '0');
    return token(lexer, NUMBER, value);
}

static Token string(Lexer *lexer) {
    while (peek(lexer) && peek(lexer) != '"')
        if (advance(lexer) == '\\' && peek(lexer)) advance(lexer);
    return token(lexer, accept(lexer, '"') ? STRING : WRONG, 0);
}

Token next_token(Lexer *lexer) {
    skip_blanks(lexer);
    lexer->start = lexer->at;
    if (!peek(lexer)) return token(lexer, END, 0);
    int c = advance(lexer);
    if (is_letter(c)) return name(lexer);
    if (is_digit(c)) return number(lexer, c - '0');
    switch (c) {
    case '"': return string(lexer);
    case '<': case '>': case '=': case '!': return token(lexer, OPERATOR, accept(lexer, '=') ? c + 256 : c);
    case '+': case '-': case '&': case '|': return token(lexer, OPERATOR, accept(lexer, c) ? c + 512 : c);
    case '(': case ')': case '{': case '}': case '[': case ']': case ';': case ',': case '*': case '/':
        return token(lexer, OPERATOR, c);
    }
    return token(lexer, WRONG, c);
}

static int deepest_nesting(const char *text, size_t size) {
    Lexer lexer = {text, text, text + size, 1};
    int depth = 0, deepest = 0;
    for (Token t = next_token(&lexer); t.kind != END; t = next_token(&lexer)) {
        if (t.kind != OPERATOR) continue;
        if (t.value == '(' || t.value == '{') depth++;
        if ((t.value == ')' || t.value == '}') && depth) depth--;
        if (depth > deepest) deepest = depth;
    }
    return deepest;
}

int main(int argc, char **argv) {
    static const char *const lines[] = {
        "int total_size = count * 128 + 17;\n", "while (index <= limit && table[index] != 0) {\n",
        "    if (left >= right) return middle;\n", "}\n", "    // keep the larger of the two\n",
        "    report(\"cannot open \\\"%s\\\"\", path, 404);\n", "\tcursor++; offset = offset - 65536;\n", "}\n\n"};
    static char text[12000];
    int rounds = argc > 1 ? atoi(argv[1]) : 2;
    size_t size = 0;
    for (uint32_t seed = 11; size < sizeof text - 64;) {
        seed = seed * 1664525u + 1013904223u;
        size += strlen(strcpy(text + size, lines[seed >> 29]));
    }
    unsigned counts[KINDS] = {0}, sum = 0;
    for (int round = 0; round < rounds; round++) {
        Lexer lexer = {text, text + round % 7, text + size, 1};
        for (;;) {
            Token t = next_token(&lexer);
            if (t.kind == END) break;
            counts[t.kind]++;
            sum = sum * 31 + (unsigned)t.value + (unsigned)t.length + (unsigned)t.line + (unsigned)*t.start;
        }
        sum += (unsigned)deepest_nesting(text, size / 2);
    }
    printf("%u names, %u keywords, %u numbers, %u strings, %u operators, %08x\n", counts[NAME], counts[KEYWORD],
           counts[NUMBER], counts[STRING], counts[OPERATOR], sum);
    return 0;
}
