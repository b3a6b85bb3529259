/* What the busy threads do, again and again. */
#include "../offspring.h"
#include "mockacc.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>

CUresult cuMemAlloc_v2(void **out, size_t bytes);

enum { SIDE = 4, ELEMENTS = SIDE * SIDE };

static char **arguments;
static void *relu, *told, *buffer, *factors[3];
static mockKernel matmul;
static float left[ELEMENTS], right[ELEMENTS];
static atomic_long arrived, is_executing;
static volatile long watched;

/* Keeps integers, floats and flags in registers, where a step or a call could spoil them. */
__attribute__((noipa)) static long mix(long seed)
{
    double sum = 0;
    long count = 0;
    for (long index = 1; index <= 200; index++) {
        sum += (double)(index * seed);
        count += index;
    }
    return (long)sum - count * seed;
}

static void compute(void)
{
    static __thread long seed;
    CHECK(mix(++seed) == 0);
    watched++;
}

static void launch_with_arguments(void)
{
    int number = 7;
    long last = 9;
    void *parameters[] = {&buffer, &number, &number, &last};
    LAUNCHED(cuLaunchKernel(told, 2, 3, 5, 7, 1, 1, 0, NULL, parameters, NULL));
    CHECK(memcmp(buffer, left, sizeof left) == 0 && number == 7 && last == 9);
}

static void *launch(void *unused)
{
    LAUNCH(relu);
    return NULL;
}

/* Only a call in the process can name it. */
static void launch_new_kernel(void)
{
    void *kernel = make_kernel("fresh");
    LAUNCH(kernel);
    FREE_KERNEL(kernel);
}

static void on_the_device(void)
{
    int side = SIDE;
    float product[ELEMENTS];
    CHECK(mockCopyToDevice(factors[2], left, sizeof left) == 0);
    CHECK(mockLaunch(matmul, 2, 1, 1, 2, 4, 1, 0, 0, (void *[]){&factors[0], &factors[1], &factors[2], &side}) == 0);
    CHECK(mockSynchronize() == 0 && mockCopyToHost(product, factors[2], sizeof product) == 0);
    for (int index = 0; index < ELEMENTS; index++) {
        for (int k = 0; k < SIDE; k++)
            product[index] -= left[index / SIDE * SIDE + k] * right[k * SIDE + index % SIDE];
        CHECK(product[index] == 0);
    }
}

static void in_a_thread(void)
{
    pthread_t thread;
    int result = pthread_create(&thread, NULL, launch, NULL);
    /* An exec that has begun refuses new threads. */
    CHECK(result == 0 ? pthread_join(thread, NULL) == 0 : result == EAGAIN && is_executing);
}

static void in_a_fork(void)
{
    pid_t child = fork();
    if (child == 0)
        _exit(launch(NULL) != NULL || mix(3) != 0);
    wait_for(child);
}

static void in_a_program(void)
{
    run_program(arguments[0]);
}

static void in_a_library(void)
{
    launch_in_library(arguments[1]);
}

static long now_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void sleep_in_full(void)
{
    long began = now_ns();
    CHECK(nanosleep(&(struct timespec){0, 5000000}, NULL) == 0 && now_ns() - began >= 5000000);
}

static void by_signal(void);

static struct job { void (*once)(void); int pause_us; pthread_t thread; atomic_long rounds; int bell; } jobs[] = {
    {compute, 8000}, {compute, 8000}, {launch_with_arguments, 10000}, {launch_with_arguments, 10000},
    {launch_new_kernel, 20000}, {on_the_device, 40000}, {in_a_thread, 20000}, {in_a_fork, 70000},
    {in_a_program, 70000}, {in_a_library, 70000}, {sleep_in_full, 5000}, {by_signal, 5000},
};

static void on_signal(int signal, siginfo_t *info, void *context)
{
    CHECK(info->si_value.sival_int == (int)arrived);
    arrived++;
}

/* To a thread that computes and to one that launches, in turn. */
static void by_signal(void)
{
    long number = arrived;
    int result = pthread_sigqueue(jobs[number % 2 * 2].thread, SIGRTMIN, (union sigval){number});
    /* An exec may have ended it. */
    CHECK(result == 0 || result == ESRCH);
    while (arrived == number)
        usleep(500);
}

static void prepare_jobs(void)
{
    mockModule module;
    sigaction(SIGRTMIN, &(struct sigaction){.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO}, NULL);
    for (int index = 0; index < ELEMENTS; index++)
        left[index] = index, right[index] = index % 7;
    told = make_kernel("told");
    CHECK(cuMemAlloc_v2(&buffer, sizeof left) == 0);
    memcpy(buffer, left, sizeof left);
    CHECK(mockInit(2, 128) == 0 && mockModuleLoad(&module, arguments[2]) == 0);
    CHECK(mockModuleGetKernel(&matmul, module, "matmul") == 0);
    for (int index = 0; index < 3; index++)
        CHECK(mockMalloc(&factors[index], sizeof left) == 0 && mockCopyToDevice(factors[index], index ? right : left, sizeof left) == 0);
}
