/* parked THREADS: a service whose other threads wait, ten calls deep. */
#include "runtime.h"

#include <pthread.h>

__attribute__((noipa)) static int descend(int depth)
{
    return depth ? descend(depth - 1) * 3 / 2 : pause();
}

static void *serve_requests(void *unused)
{
    for (;;)
        descend(9);
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    for (int index = 1; index < atoi(argv[1]); index++)
        CHECK(pthread_create(&thread, NULL, serve_requests, NULL) == 0);
    for (say("ready"); read_line();)
        say("pong");
}
