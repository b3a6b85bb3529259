/* restless LIBCUDA: does at once, and flat out, all that a tracer with breakpoints must follow.
 * LIBCUDA is a second copy of the runtime. Answers each line once every job has made progress,
 * and at the end prints how many launches its processes have made.
 */
#include "offspring.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

int cuStreamSynchronize(void *stream);

static char **arguments;
static void *kernel;
static atomic_int done;
static atomic_long launches, arrived;

static void *launch(void *unused)
{
    LAUNCH(kernel);
    launches++;
    return NULL;
}

static void launch_and_wait(void)
{
    launch(NULL);
    CHECK(cuStreamSynchronize(NULL) == 0);
}

static void in_a_thread(void)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, launch, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

static void in_a_fork(void)
{
    pid_t child = fork();
    if (child == 0)
        _exit(launch(NULL) != NULL);
    wait_for(child);
    launches++;
}

static void in_a_program(void)
{
    run_program(arguments[0]);
    launches++;
}

static void in_a_library(void)
{
    CHECK(launch_in_library(arguments[1]) == 0);
    launches++;
}

static void on_signal(int signal, siginfo_t *info, void *context)
{
    CHECK(info->si_value.sival_int == (int)arrived);
    arrived++;
}

static void by_signal(void);

static struct job { void (*once)(void); pthread_t thread; atomic_long rounds; } jobs[] = {
    {launch_and_wait}, {launch_and_wait}, {in_a_thread}, {in_a_fork}, {in_a_program}, {in_a_library}, {by_signal},
};
#define EACH_JOB for (struct job *job = jobs; job < jobs + sizeof jobs / sizeof *jobs; job++)

static void by_signal(void)
{
    long number = arrived;
    CHECK(pthread_sigqueue(jobs[0].thread, SIGRTMIN, (union sigval){number}) == 0 || done);
    while (arrived == number && !done)
        usleep(100);
}

static void *work(void *argument)
{
    for (struct job *job = argument; !done; usleep(50)) {
        job->once();
        job->rounds++;
    }
    return NULL;
}

int main(int argc, char **argv)
{
    arguments = argv;
    kernel = make_kernel("matmul");
    if (argc == 1)
        return launch(NULL) != NULL;
    sigaction(SIGRTMIN, &(struct sigaction){.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO}, NULL);
    EACH_JOB CHECK(pthread_create(&job->thread, NULL, work, job) == 0);
    for (say("ready"); read_line(); say("pong"))
        EACH_JOB for (long before = job->rounds; job->rounds < before + 2;) usleep(500);
    done = 1;
    for (size_t index = sizeof jobs / sizeof *jobs; index-- > 0;)
        pthread_join(jobs[index].thread, NULL);
    fprintf(stderr, "measured %ld 0\n", launches);
}
