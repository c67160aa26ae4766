#include "table.h"

#include <stdlib.h>
#include <string.h>

static struct entry *buckets[BUCKETS];

static unsigned hash(const char *word) {
    unsigned h = 0;
    while (*word)
        h = h * 31 + *word++;
    return h;
}

static int same(const char *a, const char *b) {
    while (*a && *a == *b)
        a++, b++;
    return *a == *b;
}

struct entry *find(const char *word) {
    struct entry **bucket = &buckets[hash(word) % BUCKETS];
    for (struct entry *each = *bucket; each; each = each->next)
        if (same(each->word, word))
            return each;
    struct entry *fresh = calloc(1, sizeof *fresh);
    strcpy(fresh->word, word);
    fresh->next = *bucket;
    return *bucket = fresh;
}

struct entry *most_common(void) {
    struct entry *best = NULL;
    for (int i = 0; i < BUCKETS; i++)
        for (struct entry *each = buckets[i]; each; each = each->next)
            if (!best || each->count > best->count)
                best = each;
    return best;
}
