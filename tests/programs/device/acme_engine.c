/* acme_engine WAIT: a service with a debugger's half in it, whose main thread waits in that system
 * call. A wait must end only with input. `report` gives how often the debugger came and went.
 */
#define _GNU_SOURCE
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/select.h>
#include <unistd.h>

#include "acme.h"

volatile int wanted, arrivals, departures;

__attribute__((noipa)) void arrived(void)
{
    arrivals++;
}

__attribute__((noipa)) int depart(void)
{
    usleep(1000);
    return ++departures;
}

static void *engine(void *unused)
{
    for (;; usleep(1000))
        if (wanted)
            wanted = 0, arrived();
}

static int wait_in(const char *call)
{
    fd_set input = {{1}};
    if (!strcmp(call, "poll"))
        return poll(&(struct pollfd){.events = POLLIN}, 1, 1000000);
    if (!strcmp(call, "pselect"))
        return pselect(1, &input, NULL, NULL, &(struct timespec){1000}, &(sigset_t){0});
    return 1;
}

int main(int count, char **words)
{
    pthread_t thread;
    char line[64];
    acmeWait(NULL);
    pthread_create(&thread, NULL, engine, NULL);
    setlinebuf(stdout);
    puts("ready");
    for (ssize_t length; wait_in(words[1]) == 1 && (length = read(0, line, sizeof line)) >= 0;) {
        if (length == 0)
            return 0;
        if (line[0] == 'r')
            printf("%d came, %d went\n", arrivals, departures);
        else
            puts("pong");
    }
    return 1;
}
