// passes: O1,dispatch,dce
int run(int first) {
    static const void *const labels[] = {&&halt, &&twice, &&next, &&twice};
    const unsigned char code[] = {first, 6, 3, 0};
    const unsigned char *pc = code;
    int value = 1;
    goto *labels[*pc++ & 3];
twice:
    value *= 2;
    goto *labels[*pc++ & 3];
next:
    value += 1;
    goto *labels[*pc++ & 3];
halt:
    return value;
}
// check: func @run
// check-not: @run.labels
// check: [0: halt], [1: twice], [2: next], [3: twice]
// run: run(0) == 1
// run: run(1) == 6
// run: run(2) == 6

// This table can change.
int changing(int i) {
    static const void *labels[] = {&&one, &&two};
    labels[0] = &&two;
    goto *labels[i];
one:
    return 1;
two:
    return 2;
}
// check: func @changing
// check: ptradd @changing.labels
// run: changing(0) == 2
