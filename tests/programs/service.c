/* service WORKERS [churn]: one thread launches matmul, and WORKERS others launch relu.
 * With `churn` they make a new kernel for each launch, so some name is always being asked for.
 */
#include "runtime.h"

#include <pthread.h>
#include <stdatomic.h>

struct worker {
    pthread_t thread;
    void *kernel;
    atomic_long launches;
};

static int churn;
static atomic_int done;
const char greeting[] = "hello\tthere";

__attribute__((noipa)) static void multiply(void *kernel)
{
    LAUNCH(kernel); /* the matmul launch */
}

static inline __attribute__((always_inline)) void step(struct worker *worker)
{
    multiply(worker->kernel); /* the call in step */
    worker->launches++;
}

static void *serve_products(void *argument)
{
    pthread_setname_np(pthread_self(), "products");
    for (; !done; usleep(5000))
        step(argument); /* the call in serve_products */
    return NULL;
}

static void *serve_activations(void *argument)
{
    for (struct worker *worker = argument; !done; usleep(churn ? 20000 : 2000)) {
        LAUNCH(worker->kernel);
        if (churn) {
            FREE_KERNEL(worker->kernel);
            worker->kernel = make_kernel("relu");
        }
        worker->launches++;
    }
    return NULL;
}

static void wait_for_progress(struct worker *workers, int count)
{
    long before[count];
    for (int index = 0; index < count; index++)
        before[index] = workers[index].launches;
    for (int index = 0; index < count; index++)
        while (workers[index].launches < before[index] + 2)
            usleep(1000);
}

int main(int argc, char **argv)
{
    int count = 1 + atoi(argv[1]);
    churn = argc > 2;
    struct worker *workers = calloc(count, sizeof *workers);
    for (int index = 0; index < count; index++)
        workers[index].kernel = make_kernel(index ? "relu" : getenv("MATMUL") ?: "matmul");
    for (int index = 0; index < count; index++)
        pthread_create(&workers[index].thread, NULL, index ? serve_activations : serve_products, &workers[index]);
    wait_for_progress(workers, count);
    printf("ready %p\n", greeting);
    fflush(stdout);
    while (read_line()) {
        wait_for_progress(workers, count);
        say("pong");
    }
    done = 1;
    for (int index = 0; index < count; index++)
        pthread_join(workers[index].thread, NULL);
}
