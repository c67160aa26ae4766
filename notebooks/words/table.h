/* A table from words to how often each was seen. */
#ifndef BUCKETS
#define BUCKETS 4
#endif

struct entry {
    struct entry *next;
    int count;
    char word[32];
};

struct entry *find(const char *word); /* enters the word if it is new */
struct entry *most_common(void);
