/* Threads sleep in system calls that a careless stop would break off, while another launches.
 * Each call must end only when the main thread ends it, and with its whole result.
 */
#include "runtime.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/socket.h>

enum { BYTES = 1 << 20 };
static char sent[BYTES], received[BYTES], gathered[2];
static int wake[2], timed[2], large[2], halves[2];
static atomic_int ending;
static atomic_long launches;

static void *in_epoll(void *unused)
{
    struct epoll_event event = {EPOLLIN};
    int epoll = epoll_create1(0);
    epoll_ctl(epoll, EPOLL_CTL_ADD, wake[0], &event);
    CHECK(epoll_wait(epoll, &event, 1, -1) == 1);
    return NULL;
}

static void *in_sigtimedwait(void *signals)
{
    CHECK(sigtimedwait(signals, NULL, &(struct timespec){1000}) == SIGUSR1);
    return NULL;
}

static void *in_timed_receive(void *unused)
{
    char byte;
    setsockopt(timed[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){1000}, sizeof(struct timeval));
    CHECK(recv(timed[0], &byte, 1, 0) == 1);
    return NULL;
}

static void *in_large_write(void *unused)
{
    pthread_setname_np(pthread_self(), "writer");
    CHECK(write(large[1], sent, BYTES) == BYTES);
    return NULL;
}

static void *in_receive_all(void *unused)
{
    CHECK(recv(halves[0], gathered, 2, MSG_WAITALL) == 2);
    return NULL;
}

static void *launching(void *unused)
{
    for (void *kernel = make_kernel("matmul"); !ending; launches++) {
        LAUNCH(kernel);
        CHECK(usleep(3000) == 0);
    }
    return NULL;
}

int main(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    CHECK(pipe(wake) == 0 && pipe(large) == 0);
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, timed) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, halves) == 0);
    CHECK(write(halves[1], "", 1) == 1);

    void *(*jobs[])(void *) = {in_epoll, in_sigtimedwait, in_timed_receive, in_large_write, in_receive_all, launching};
    enum { JOBS = sizeof jobs / sizeof *jobs };
    pthread_t threads[JOBS];
    for (int index = 0; index < JOBS; index++)
        pthread_create(&threads[index], NULL, jobs[index], &signals);
    say("ready");
    while (read_line()) {
        for (long before = launches; launches == before;)
            usleep(1000);
        say("pong");
    }

    ending = 1;
    CHECK(write(wake[1], "", 1) == 1 && write(timed[1], "", 1) == 1 && write(halves[1], "", 1) == 1);
    kill(getpid(), SIGUSR1);
    for (ssize_t total = 0; total < BYTES;)
        total += read(large[0], received, BYTES);
    for (int index = 0; index < JOBS; index++)
        pthread_join(threads[index], NULL);
}
