/* Calls every launch function of libOpenCL, in every shape. */
#include "announce.h"

#include <sys/mman.h>

static void expect(const char *api, const char *rest)
{
    fprintf(stderr, "expect %s %s null %lu\n", api, rest, (unsigned long)queue);
}

static void range(cl_kernel kernel, const char *rest, int dimensions, size_t *global, size_t *local)
{
    expect("clEnqueueNDRangeKernel", rest);
    LAUNCHED(clEnqueueNDRangeKernel(queue, kernel, dimensions, NULL, global, local, 0, NULL, NULL));
}

void on_the_host(void *arguments) {}

int main(void)
{
    cl_kernel kernel = make_kernel("matmul");
    prepare(kernel);
    range(kernel, "matmul [7,11,13] [2,3,5]", 3, (size_t[]){14, 33, 65}, (size_t[]){2, 3, 5});
    range(kernel, "matmul [7,11,1] [2,3,1]", 2, (size_t[]){14, 33, 65}, (size_t[]){2, 3, 5});
    range(kernel, "matmul null null", 1, (size_t[]){17}, NULL);

    /* A one-element array may end where the memory does. */
    char *pages = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages + 4096, 4096, PROT_NONE);
    size_t *last = (size_t *)(pages + 4096) - 1;
    *last = 19;
    range(kernel, "matmul [1,1,1] [19,1,1]", 1, last, last);

    expect("clEnqueueTask", "matmul [1,1,1] [1,1,1]");
    LAUNCHED(clEnqueueTask(queue, kernel, 0, NULL, NULL));
    CHECK(work_items_run() == 14 * 33 * 65 + 14 * 33 + 17 + 19 + 1);

    expect("clEnqueueNativeKernel", "on_the_host [1,1,1] [1,1,1]");
    LAUNCHED(clEnqueueNativeKernel(queue, on_the_host, NULL, 0, 0, NULL, NULL, 0, NULL, NULL));
    clFinish(queue);
}
