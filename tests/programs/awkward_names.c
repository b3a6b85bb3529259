/* awkward_names FILE: makes and launches kernels whose names are hard to read from a probe. */
#include "vendor.h"

#include <fcntl.h>
#include <sys/mman.h>

enum { PAGE = 4096 };

static void launch(const char *name)
{
    CUfunction kernel;
    OK(cuModuleGetFunction(&kernel, NULL, name));
    LAUNCH(kernel);
}

int main(int argc, char **argv)
{
    /* Its pages are in no page table until the probe reads them. */
    int file = open(argv[1], O_RDWR | O_CREAT, 0600);
    OK(ftruncate(file, 64 * PAGE));
    CHECK(pwrite(file, "untouched", 9, 0) == 9 && pwrite(file, "across_pages", 12, 48 * PAGE - 6) == 12);
    char *mapped = mmap(NULL, 64 * PAGE, PROT_READ, MAP_PRIVATE, file, 0);
    launch(mapped);
    OK(madvise(mapped, 64 * PAGE, MADV_DONTNEED));
    launch(mapped + 48 * PAGE - 6);

    char *pages = mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    OK(munmap(pages + PAGE, PAGE));
    launch(strcpy(pages + PAGE - sizeof "at_the_end", "at_the_end"));

    for (char **length = argv + 2; *length; length++)
        launch(memset(calloc(1, atoi(*length) + 1), 'k', atoi(*length)));
}
