#include <stdlib.h>
#include <string.h>
#include "acme.h"

struct kernel { char name[32]; };

static struct { char *start; size_t bytes; } latest;
static volatile long calls;

int acmeKernelCreate(kernel *out, const char *name)
{
    strcpy((*out = malloc(sizeof **out))->name, name);
    return 0;
}

int acmeKernelClone(kernel *out, kernel from)
{
    *(*out = malloc(sizeof **out)) = *from;
    return 0;
}

int acmeKernelDestroy(kernel kernel)
{
    free(kernel);
    return 0;
}

const char *acmeKernelName(kernel kernel) { return kernel->name; }

int acmeKernelInfo(kernel kernel, int query, size_t size, unsigned *count, void *unused)
{
    *count = 2;
    return query != 1;
}

int acmeParameterInfo(kernel kernel, unsigned index, int query, size_t size, char *text, void *unused)
{
    static const char texts[2][2][8] = {{"float*", "a"}, {"int", "n"}};
    memcpy(text, texts[index][query - 2], 8);
    return 0;
}

int acmeMalloc(void **out, size_t bytes)
{
    if (bytes > 1 << 20)
        return 2;
    *out = latest.start = malloc(latest.bytes = bytes);
    return 0;
}

int acmeExtent(void **start, size_t *bytes, char *address)
{
    *start = latest.start;
    *bytes = latest.bytes;
    return address < latest.start || address >= latest.start + latest.bytes;
}

void acmeFree(void *address) { free(address); calls++; }

int acmeCopy(void *to, const void *from, size_t bytes, int kind, void *stream)
{
    memcpy(to, from, bytes);
    return 0;
}

int acmeLaunch(kernel kernel, struct dim3 grid, struct dim3 block, void **arguments, size_t shared, void *stream)
{
    for (int index = 0; index < *(int *)arguments[1]; index++)
        (*(float **)arguments[0])[index] *= 2;
    return 0;
}

/* The different numbers keep the compiler from merging these. */
int acmeWait(void *stream) { calls += 2; return 0; }
int acmeSetArgument(kernel kernel, unsigned index, size_t bytes, const void *value) { calls += 3; return 0; }
int acmeLaunchConfigured(const struct config *config) { calls += 4; return 0; }
int acmeLaunchMany(const struct config *configs, int count) { calls += 5; return 0; }
int acmeLaunchRange(kernel kernel, unsigned dimensions, const size_t *items, const size_t *block) { calls += 6; return 0; }
int acmeLaunchItems(kernel kernel, unsigned items, unsigned block) { calls += 7; return 0; }
