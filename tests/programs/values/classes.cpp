// Classes, and the standard library. The questions about them are in classes.txt.

#include <array>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#define APART __attribute__((noinline))
#define KEEP(variable) __asm__ volatile("" : : "g"(&(variable)) : "memory")

extern "C" APART void stop_here() { __asm__ volatile("" ::: "memory"); }

int level = 1;

namespace shapes {
int level = 2;
enum class Kind : unsigned char { flat, solid = 200 };
enum Side { left, right };

struct Named {
    const char *name = "shape";
};

struct Counted {
    static int alive;
    static const int limit = 9;
    int serial = 4;
};
int Counted::alive = 3;

class Box : public Named, public Counted {
  public:
    explicit Box(int width) : width(width) {}
    int area(int &height, const Box &other) const;

  private:
    int width;
    Kind kind = Kind::solid;
    Side side = right;
};

struct Root {
    virtual ~Root() {}
    int root = 1;
};
struct Left : virtual Root { int on_left = 2; };
struct Right : virtual Root { int on_right = 3; };
struct Diamond : Left, Right { int own = 4; };

template <typename T, int N> struct Fixed { T items[N]; };

struct Loop {
    explicit Loop(Loop *to) : self(*to) {}
    Loop &self;
    static Loop only;
};
Loop Loop::only{&Loop::only};
} // namespace shapes

namespace {
int unnamed = 6;
}

struct Item {
    int id;
    std::string label;
};

APART void containers(const std::string &passed, std::vector<int> &numbers) {
    std::string brief = "brief", empty, lengthy(40, 'x'), with_zero("a\0b", 3);
    std::wstring wide = L"wider than a short one";
    std::string_view view = std::string_view(brief).substr(1, 3);
    std::vector<double> none;
    std::vector<std::string> words{"one", "two"};
    std::vector<std::vector<int>> nested{{1}, {2, 3}};
    std::vector<bool> truths{true, false, true};
    std::vector<Item> items{{7, "seven"}};
    std::vector<int> vast(100000, 1);
    std::array<short, 3> fixed{1, 2, 3};
    auto owned = std::make_unique<Item>(Item{8, "eight"});
    auto shared = std::make_shared<int>(5), second = shared;
    std::weak_ptr<int> weak = shared;
    std::optional<int> some = 3, nothing;
    std::map<std::string, int> ages{{"b", 2}, {"a", 1}, {"c", 3}};
    std::map<char, short> small{{'k', 2}};
    std::set<int> primes{5, 2, 3, 7};
    std::unordered_map<int, long double> hashed{{1, 2.5}};
    std::list<int> linked{4, 5};
    unsigned long garbage[4] = {8, ~0ul, 1, 0};
    auto &broken = *reinterpret_cast<std::vector<int> *>(garbage);
    auto *pointer = &broken;
    KEEP(brief); KEEP(empty); KEEP(lengthy); KEEP(with_zero); KEEP(wide); KEEP(view); KEEP(none);
    KEEP(words); KEEP(nested); KEEP(truths); KEEP(items); KEEP(vast); KEEP(fixed); KEEP(owned);
    KEEP(shared); KEEP(second); KEEP(weak); KEEP(some); KEEP(nothing); KEEP(ages); KEEP(small);
    KEEP(primes); KEEP(hashed); KEEP(linked); KEEP(pointer);
    stop_here();
    KEEP(passed); KEEP(numbers); KEEP(pointer);
}

APART int shapes::Box::area(int &height, const Box &other) const {
    Diamond diamond;
    Right *half = &diamond;
    Fixed<Fixed<short, 1>, 2> fixed{{{{1}}, {{2}}}};
    int Box::*member = &Box::width;
    int &&temporary = 12;
    bool is_wide = width > 1;
    char16_t unit = u'x';
    std::vector<int> numbers{1, 2, 3};
    KEEP(diamond); KEEP(half); KEEP(fixed); KEEP(member); KEEP(temporary); KEEP(is_wide);
    KEEP(unit); KEEP(unnamed); KEEP(Loop::only);
    containers("passed", numbers);
    KEEP(*this); KEEP(height); KEEP(other); KEEP(temporary);
    return width * height + limit;
}

int main(int count, char **) {
    shapes::Box box(count + 2), other(10);
    int height = 5;
    return box.area(height, other) == 0;
}
