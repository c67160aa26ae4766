// passes: O1,forward,dce
// The cursor is read three times in each iteration, and one phi serves them all.
static const char text[] = "  12 x";

int skip(void) {
    const char *cursor[2] = {text, text};
    const char **at = cursor + (cursor[0][0] & 1);
    int count = 0;
    while (**at != 'x') {
        if (**at == ' ') count++;
        *at += 1;
    }
    return count;
}
// check: ptr = phi
// check-not: ptr = phi
// run: skip() == 3
