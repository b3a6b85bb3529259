/* arguments HOW IMAGE KERNEL [wait]: launches a kernel with the parameters of `scale` three times,
 * with counts of 100, 200 and 300, and the last time with its arguments packed.
 * HOW it loads the image: from `memory` that it then frees, from a `file`, or `never`.
 */
#include "vendor.h"

#ifdef CUDA
#define LAUNCH_WITH cuLaunchKernel
#define END CU_LAUNCH_PARAM_END
#else
#define LAUNCH_WITH hipModuleLaunchKernel
#define END HIP_LAUNCH_PARAM_END
#endif

int main(int argc, char **argv)
{
    enum { MOST_BYTES = 1 << 20 };
    void *module = NULL, *kernel;
    if (strcmp(argv[1], "memory") == 0) {
        char *image = calloc(1, MOST_BYTES);
        CHECK(fread(image, 1, MOST_BYTES, fopen(argv[2], "r")) > 0);
        OK(API(ModuleLoadData)(OUT(module), image));
        free(image);
    } else if (strcmp(argv[1], "file") == 0) {
        OK(API(ModuleLoad)(OUT(module), argv[2]));
    }
    OK(API(ModuleGetFunction)(OUT(kernel), module, argv[3]));
    char *buffer;
    OK(ALLOCATE(&buffer, 4096));
    fprintf(stderr, "buffer %p\n", buffer);
    if (argc > 4)
        wait_for_line();

    struct { char *data; float factor; int count; struct { int first, second; } pair; } all = {buffer + 64, 0.1f, 100, {1, 2}};
    void *each[] = {&all.data, &all.factor, &all.count, &all.pair};
    for (; all.count < 300; all.count += 100)
        OK(LAUNCH_WITH(kernel, 2, 3, 5, 7, 1, 1, 0, NULL, each, NULL));
    size_t size = sizeof all;
    OK(LAUNCH_WITH(kernel, 2, 3, 5, 7, 1, 1, 0, NULL, NULL, (void *[]){(void *)2, &size, (void *)1, &all, END}));
}
