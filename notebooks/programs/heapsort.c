/* Heapsort of a permutation. The result is the number of elements that end up in their place. */

static void swap(int *a, int *b) {
    int old = *a;
    *a = *b;
    *b = old;
}

static void sift(int *heap, int root, int size) {
    for (int child; (child = 2 * root + 1) < size; root = child) {
        if (child + 1 < size && heap[child] < heap[child + 1])
            child++;
        if (heap[root] >= heap[child])
            return;
        swap(&heap[root], &heap[child]);
    }
}

int heapsort(int n) {
    int a[64], in_place = 0;
    for (int i = 0; i < n; i++)
        a[i] = i * 37 % n;
    for (int i = n / 2; i-- > 0;)
        sift(a, i, n);
    for (int end = n - 1; end > 0; end--) {
        swap(&a[0], &a[end]);
        sift(a, 0, end);
    }
    for (int i = 0; i < n; i++)
        in_place += a[i] == i;
    return in_place;
}
// run: heapsort(50) == 50
