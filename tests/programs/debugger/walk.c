/* Code to step through: calls, recursion, inlining, a library, a loop and results. */
#include "../runtime.h"

struct pair {
    int count;
    double weight;
};

int total;

static inline __attribute__((always_inline)) int doubled(int value)
{
    total += value; /* in doubled */
    return value * 2;
}

__attribute__((noinline)) int factorial(int n)
{
    if (n <= 1)
        return 1; /* the bottom */
    int below = factorial(n - 1);
    total += below;
    return n * below;
}

__attribute__((noinline)) struct pair make_pair(int count)
{
    struct pair made = {count, count / 2.0};
    return made;
}

__attribute__((noinline)) int work(int rounds)
{
    int sum = 0; /* the start of work */
    for (int round = 0; round < rounds; round++) {
        sum += factorial(round + 2); /* the call of factorial */
        sum += doubled(sum);         /* the call of doubled */
    }
    struct pair pair = make_pair(sum);
    return pair.count + getpid() * 0; /* the end of work */
}

int main(int argc, char **argv)
{
    void *kernel = make_kernel("matmul");
    LAUNCH(kernel);
    int result = work(argc + 2); /* after the launch */
    printf("result %d\n", result);
    return 0;
}
