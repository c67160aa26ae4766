// passes: O2
int trace_of_product(int x) {
    int sum = 0;
    for (int i = 0; i < 3; i++)
        for (int j = 0; j < 3; j++) sum += (x ^ i) * (x | j);
    return sum;
}
// check-not: br
// run: trace_of_product(4) == 225
