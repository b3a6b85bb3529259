// A unit with much debug information and little code, to be linked in many times over.
#define TEN(each, name) each(name##0) each(name##1) each(name##2) each(name##3) each(name##4) \
                        each(name##5) each(name##6) each(name##7) each(name##8) each(name##9)
#define MEMBERS(name) long name##a, name##b, name##c, name##d, name##e, name##f, name##g, name##h;
#define TYPE(name) struct name { MEMBERS(m0) MEMBERS(m1) MEMBERS(m2) MEMBERS(m3) MEMBERS(m4) \
                                 MEMBERS(m5) MEMBERS(m6) MEMBERS(m7) MEMBERS(m8) MEMBERS(m9) } *name;

struct bulk { TEN(TYPE, a) TEN(TYPE, b) TEN(TYPE, c) TEN(TYPE, d) TEN(TYPE, e) TEN(TYPE, f) };

__attribute__((used)) static long bulky(struct bulk *all) {
    return all->a0->m0a;
}
