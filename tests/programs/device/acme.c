/* Makes each call of the made-up runtime. With an argument, it waits for a line before it launches. */
#include <stdio.h>
#include <stdlib.h>
#include "acme.h"

int main(int count, char **words)
{
    float host[4] = {1.5, 2.5, 3.5, 4.5}, *a;
    void *too_large, *stream = (void *)19;
    int n = 4;
    kernel scale, shift, copy;
    acmeKernelCreate(&scale, "scale");
    acmeKernelCreate(&shift, "shift");
    acmeMalloc(&too_large, 1 << 30);
    acmeMalloc((void **)&a, sizeof host);
    acmeCopy(a, host, sizeof host, 1, stream);
    if (count > 1) {
        puts("waiting");
        fflush(stdout);
        getchar();
    }
    acmeLaunch(scale, (struct dim3){2, 3, 5}, (struct dim3){7, 11, 13}, (void *[]){&a, &n}, 17, stream);

    struct config configs[] = {{shift, {3, 1, 2}, {4, 5, 6}, 7, stream}, {shift, {8, 1, 1}, {9, 1, 1}, 0, NULL}};
    acmeLaunchConfigured(configs);
    acmeLaunchMany(configs, 2);
    acmeKernelClone(&copy, shift);
    acmeSetArgument(copy, 0, sizeof a, &a);
    acmeSetArgument(copy, 1, sizeof n, &(int){3});
    acmeLaunchRange(copy, 2, (size_t[]){64, 6}, (size_t[]){16, 2});
    acmeKernelDestroy(copy);
    acmeKernelCreate(&copy, "reborn");
    acmeLaunchItems(copy, 100, 32);

    acmeWait(stream);
    acmeCopy(host, a, sizeof host, 2, stream);
    acmeFree(a);
    printf("sum %g, ACME_DEBUG=%s\n", host[0] + host[1] + host[2] + host[3], getenv("ACME_DEBUG") ?: "");
    return 0;
}
