/* Does what its arguments say, in order:
 *   NAME      make a kernel and launch it once     :again[=N]  launch it again, N times
 *   :free     free it                              :wait       print "ready", then read a line
 *   :exit=N   exit with N                          :abort      die of SIGABRT
 *   :whoami   print the user id                    :exec       do the rest in a new image
 *   :thread   do the rest on a thread, and end the main one
 *   :fork     do the next step here after a moment, and the others in a child after a longer one
 *   :private  from here on, make kernels in a way that no tracer sees
 *   :race     launch the next name while another thread does the rest by :exec
 */
#include "runtime.h"

#include <pthread.h>
#include <sys/wait.h>

static void *execute(void *rest)
{
    execv("/proc/thread-self/exe", rest);
    abort();
}

static void *execute_soon(void *rest)
{
    usleep(300000);
    return execute(rest);
}

static void *run(void *steps)
{
    void *kernel = NULL;
    pthread_t thread;
    for (char **step = steps; *step; step++) {
        if (strcmp(*step, ":wait") == 0) {
            say("ready");
            read_line();
        } else if (strcmp(*step, ":free") == 0) {
            FREE_KERNEL(kernel);
        } else if (strcmp(*step, ":private") == 0) {
            setenv("STAND_IN_PRIVATE", "1", 1);
        } else if (strcmp(*step, ":abort") == 0) {
            abort();
        } else if (strcmp(*step, ":whoami") == 0) {
            printf("uid %d home %s\n", getuid(), getenv("HOME"));
        } else if (strncmp(*step, ":exit=", 6) == 0) {
            exit(atoi(*step + 6));
        } else if (strncmp(*step, ":again", 6) == 0) {
            for (int left = (*step)[6] ? atoi(*step + 7) : 1; left > 0; left--)
                LAUNCH(kernel);
        } else if (strcmp(*step, ":exec") == 0) {
            execute(step);
        } else if (strcmp(*step, ":race") == 0) {
            pthread_create(&thread, NULL, execute_soon, step + 1);
        } else if (strcmp(*step, ":thread") == 0) {
            pthread_create(&thread, NULL, run, step + 1);
            pthread_exit(NULL);
        } else if (strcmp(*step, ":fork") == 0) {
            int is_child = fork() == 0;
            usleep(is_child ? 600000 : 300000);
            if (is_child)
                step++;
            else
                step[2] = NULL;
        } else {
            kernel = make_kernel(*step);
            LAUNCH(kernel);
        }
    }
    say("finished");
    wait(NULL);
    exit(0);
}

int main(int argc, char **argv)
{
    run(argv + 1);
}
