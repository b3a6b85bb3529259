/* target CUBIN: obeys one command a line, and answers each with a line of JSON. */
#include "check.h"

enum { BLOCKS = 2, THREADS = 48, COUNT = BLOCKS * THREADS };

static CUfunction blend;
static CUdeviceptr out, in;

/* A library, as cudart uses: its code reaches the context only with the first launch. */
static void load(const char *cubin)
{
    CUlibrary library;
    int values[COUNT];
    enter_context();
    OK(cuLibraryLoadFromFile(&library, cubin, NULL, NULL, 0, NULL, NULL, 0));
    OK(cuLibraryGetKernel((CUkernel *)&blend, library, "blend"));
    for (int index = 0; index < COUNT; index++)
        values[index] = 100 + index;
    if (!out) {
        OK(cuMemAlloc(&out, sizeof values));
        OK(cuMemAlloc(&in, sizeof values));
    }
    OK(cuMemcpyHtoD(in, values, sizeof values));
}

static int expected(int index, int first)
{
    static const int weights[] = {2, 3, 5, 7};
    int mirrored = index / THREADS * THREADS + THREADS - 1 - index % THREADS;
    int fetched = (100 + index) * weights[index % 4] + index * 10 + index % 8;
    return (index % 2 ? fetched : 1000 + mirrored) + first + 0x5eed;
}

static void launch(const char *command, int times, CUdeviceptr odd, long long nanoseconds)
{
    /* `first` differs each time, so that an earlier launch's output is not right. */
    static struct { int first; float second; } pair = {40, 2.5};
    pair.first++;
    void *parameters[] = {&out, &odd, &pair, &nanoseconds};
    int values[COUNT], right = 0;
    double start = milliseconds();
    CUresult result = 0;
    while (times-- && !result)
        result = cuLaunchKernel(blend, BLOCKS, 1, 1, THREADS, 1, 1, 0, NULL, parameters, NULL);
    result = result ?: cuCtxSynchronize() ?: cuMemcpyDtoH(values, out, sizeof values);
    for (int index = 0; index < COUNT && !result; index++)
        right += values[index] == expected(index, pair.first);
    printf("{\"done\":\"%s\",\"result\":%d,\"right\":%s,\"ms\":%.2f}\n", command, result,
           right == COUNT ? "true" : "false", milliseconds() - start);
}

int main(int argc, char **argv)
{
    char command[32];
    setlinebuf(stdout);
    puts("{\"done\":\"start\"}");
    while (argc == 2 && scanf("%31s", command) == 1) {
        if (!strcmp(command, "load")) {
            load(argv[1]);
            printf("{\"done\":\"load\",\"out\":%llu,\"in\":%llu}\n", out, in);
        } else if (!strcmp(command, "launch")) {
            launch(command, 1, in, 0);
        } else if (!strcmp(command, "burst")) {
            launch(command, 1000, in, 0);
        } else if (!strcmp(command, "long")) {
            launch(command, 1, in, 3000000000);
        } else if (!strcmp(command, "fault")) {
            launch(command, 1, 0xdead0000, 0);
        } else {
            return strcmp(command, "quit") != 0;
        }
    }
    return 2;
}
