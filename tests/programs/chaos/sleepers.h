/* Threads that sleep, each in one of the calls that a stop could break off. */
#include <errno.h>
#include <poll.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

enum way { IN_READ, IN_POLL, IN_EPOLL, IN_SEMAPHORE, WAYS };

struct sleeper {
    enum way way;
    int bell, epoll;
    sem_t semaphore;
    atomic_int is_due;
};

/* Linux fails `epoll_wait` so after a stop, and a tracer that is killed cannot hide that. */
static atomic_int interrupted_waits;

static struct sleeper *prepare_sleeper(struct sleeper *sleeper, int index)
{
    sleeper->way = index % WAYS;
    if (sleeper->way == IN_SEMAPHORE)
        CHECK(sem_init(&sleeper->semaphore, 0, 0) == 0);
    else
        CHECK((sleeper->bell = eventfd(0, EFD_CLOEXEC)) >= 0);
    if (sleeper->way == IN_EPOLL) {
        sleeper->epoll = epoll_create1(EPOLL_CLOEXEC);
        CHECK(epoll_ctl(sleeper->epoll, EPOLL_CTL_ADD, sleeper->bell, &(struct epoll_event){EPOLLIN}) == 0);
    }
    return sleeper;
}

static void wake(struct sleeper *sleeper)
{
    sleeper->is_due = 1;
    CHECK((sleeper->way == IN_SEMAPHORE ? sem_post(&sleeper->semaphore) : eventfd_write(sleeper->bell, 1)) == 0);
}

static void *sleep_on(void *argument)
{
    /* Even with no tracer, Linux wakes some thread for a child that ends while `posix_spawn` blocks signals. */
    sigset_t children;
    CHECK(sigemptyset(&children) == 0 && sigaddset(&children, SIGCHLD) == 0);
    pthread_sigmask(SIG_BLOCK, &children, NULL);
    for (struct sleeper *sleeper = argument;;) {
        eventfd_t rings;
        if (sleeper->way == IN_POLL)
            CHECK(poll(&(struct pollfd){sleeper->bell, POLLIN}, 1, -1) == 1);
        while (sleeper->way == IN_EPOLL && epoll_wait(sleeper->epoll, &(struct epoll_event){0}, 1, -1) != 1) {
            CHECK(errno == EINTR);
            interrupted_waits++;
        }
        if (sleeper->way == IN_SEMAPHORE)
            CHECK(sem_wait(&sleeper->semaphore) == 0);
        else
            CHECK(eventfd_read(sleeper->bell, &rings) == 0 && rings == 1);
        CHECK(atomic_exchange(&sleeper->is_due, 0));
    }
    return NULL;
}
