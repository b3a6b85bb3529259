// Aborts below overloads, templates, methods and a lambda.
#include <stdlib.h>

#define APART __attribute__((noinline))

volatile int sink;

namespace {
APART int hidden(int n) {
    if (n > 0)
        abort();
    return sink;
}
}

namespace geometry {
enum class Axis { across, upward };
enum Plain { loose_value = 4 };
inline namespace v2 {
int versioned = 2;
}

struct Shape {
    static int instances;
    int sides;
    APART explicit Shape(int count) : sides(count) {
        instances++;
    }
    APART ~Shape() {
        instances--;
    }
    __attribute__((always_inline)) int doubled() const {
        int result = hidden(sides + sink);
        return result * 2 + sink;
    }
    APART int operator()(int n) const {
        return doubled() + n;
    }
    APART bool operator<(const Shape &other) const {
        return sides < other.sides + sink;
    }
};

int Shape::instances;

template <typename T> APART T scale(T value, const Shape &shape) {
    T factor = shape(sink);
    return value * factor;
}

APART int area(int side) {
    return side * scale(side, Shape(side));
}

APART int area(const char *name, double side) {
    auto measure = [&](int extra) APART {
        return scale(side, Shape(*name)) + extra;
    };
    return measure(sink) + 1;
}
}

int instances = 9;
geometry::Axis axis = geometry::Axis::upward;
geometry::Plain plain = geometry::loose_value;

APART static int local(int n) {
    return geometry::area("a", n) + sink;
}

APART static int local(long n) {
    return geometry::area(int(n)) + sink;
}

int main(int count, char **) {
    sink = geometry::Shape(count) < geometry::Shape(2);
    sink = local(count);
    return local(long(count));
}
