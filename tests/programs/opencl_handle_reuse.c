/* Launches relu, releases it, and launches a matmul that has the same address. */
#include "runtime.h"

int main(void)
{
    cl_program relu = build("relu"), matmul = build("matmul");
    for (int attempt = 0; attempt < 1000; attempt++) {
        cl_kernel first = clCreateKernel(relu, "relu", NULL);
        LAUNCH(first);
        clRetainKernel(first);
        clReleaseKernel(first);
        LAUNCH(first);
        /* Gives the driver's own threads time to drop their references. */
        usleep(2000);
        clReleaseKernel(first);
        cl_kernel second = clCreateKernel(matmul, "matmul", NULL);
        if (second == first) {
            LAUNCH(second);
            return 0;
        }
    }
    CHECK(!"the address was reused");
}
