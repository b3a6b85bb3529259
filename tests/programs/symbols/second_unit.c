// Has a static function with the name of one in stacks.c, and one that the loader chooses.
#include "inlined.h"

__attribute__((noinline)) static int recurse(int depth) {
    innermost(depth);
    return depth + sink;
}

static int chosen_version(int n) {
    return recurse(n) + 1;
}

static int (*choose(void))(int) {
    return chosen_version;
}

int indirect(int) __attribute__((ifunc("choose")));
