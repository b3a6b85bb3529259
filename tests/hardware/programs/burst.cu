// Each round times launches of an empty kernel, in batches that never fill the driver's queue.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <unistd.h>

enum { BATCHES = 21, LAUNCHES = 200 };

__global__ void empty(float *, int, float, long) {}

int main()
{
    char line[64];
    do {
        double times[BATCHES];
        for (double &time : times) {
            auto from = std::chrono::steady_clock::now();
            for (int index = 0; index < LAUNCHES; index++)
                empty<<<1, 1>>>(nullptr, index, 0, 0);
            time = std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - from).count();
            if (cudaDeviceSynchronize() || cudaGetLastError())
                return 1;
        }
        std::sort(times, times + BATCHES);
        printf("{\"pid\": %d, \"launches\": %d, \"ns\": %.0f}\n", getpid(), BATCHES * LAUNCHES, times[BATCHES / 2] / LAUNCHES);
        fflush(stdout);
    } while (fgets(line, sizeof line, stdin));
}
