// clang++ -S -emit-llvm counter.cpp
struct Shape { virtual int area() const = 0; virtual ~Shape() {} };
struct Square : Shape { int side; Square(int s) : side(s) {} int area() const override { return side * side; } };
template <class T> T twice(T x) { return x + x; }
int first(int n) { static int kept = twice(n); return kept; }

extern "C" int area(int n) {
    Shape *shape = new Square(n);
    int found = shape->area() + first(n) + first(100);
    delete shape;
    return found;
}

#ifdef __cpp_exceptions
static int checked(int n) { if (n < 0) throw n; return n + 1; }
extern "C" int guarded(int n) { try { Square s(n); return checked(n); } catch (int e) { return e; } }
#endif
