/* Allocates, copies, waits for 50 ms, fails twice, and frees. */
#include "vendor.h"

extern int (*stand_in_wait)(void);

static int fault_slowly(void)
{
    usleep(50000);
    return 700;
}

int main(void)
{
    char *buffer, *huge, host[64];
    OK(ALLOCATE(&buffer, 4096));
    fprintf(stderr, "buffer %zu\n", (size_t)buffer);
    CHECK(ALLOCATE(&huge, 1ul << 40) != 0);
    OK(API(MemcpyHtoDAsync)(DEVICE(buffer), host, 61, (void *)0x100));
    OK(API(MemcpyDtoH)(host, DEVICE(buffer), 59));
    OK(API(StreamSynchronize)((void *)0x100));
    stand_in_wait = fault_slowly;
    CHECK(API(StreamSynchronize)(NULL) == 700);
    OK(FREE(buffer));
}
