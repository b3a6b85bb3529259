/* A made-up runtime that acctrace knows only by acme.toml. Its device is the calling thread. */
#include <stddef.h>

typedef struct kernel *kernel;
struct dim3 { unsigned x, y, z; };
struct config { kernel kernel; struct dim3 grid, block; unsigned shared; void *stream; };

int acmeKernelCreate(kernel *out, const char *name);
int acmeKernelClone(kernel *out, kernel from);
int acmeKernelDestroy(kernel kernel);
int acmeSetArgument(kernel kernel, unsigned index, size_t bytes, const void *value);
int acmeMalloc(void **out, size_t bytes);
void acmeFree(void *address);
int acmeCopy(void *to, const void *from, size_t bytes, int kind, void *stream);
int acmeWait(void *stream);

/* Every kernel is (float *a, int n), and doubles the elements. */
int acmeLaunch(kernel kernel, struct dim3 grid, struct dim3 block, void **arguments, size_t shared, void *stream);
int acmeLaunchConfigured(const struct config *config);
int acmeLaunchMany(const struct config *configs, int count);
int acmeLaunchRange(kernel kernel, unsigned dimensions, const size_t *items, const size_t *block);
int acmeLaunchItems(kernel kernel, unsigned items, unsigned block);
