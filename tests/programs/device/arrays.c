/* arrays [FILE]: launches `probe` six times, with arrays of many types; `raw` has the file's bytes.
 * a[i] is i / 2, but a[7] is NaN from the fourth launch on, and a[40] is Inf from the fifth.
 */
#include <math.h>

#include "../runtime.h"

typedef struct {
    int key;
    float weight;
} Pair;

static const char *source =
    "typedef struct { int key; float weight; } Pair;\n"
    "kernel void probe(global const float *a, global uchar *raw, global half *halves,\n"
    "    global float4 *quads, global float3 *triples, global Pair *pairs, constant ulong *large,\n"
    "    global float *nothing, int turn, int n) {\n"
    "  int me = get_local_id(0);\n"
    "  float own[5] = {me, me + 1, me + 2, me + 3, me + 4};\n"
    "  float3 triple = triples[me];\n"
    "  barrier(CLK_LOCAL_MEM_FENCE);\n"
    "  quads[me].w = own[n % 5] + triple.y + a[me] + turn;\n"
    "}\n";

static cl_mem pass(cl_kernel kernel, int index, void *contents, size_t bytes)
{
    cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, bytes, contents, NULL);
    CHECK(buffer && clSetKernelArg(kernel, index, sizeof buffer, &buffer) == 0);
    return buffer;
}

static void run(cl_kernel kernel)
{
    size_t items = 4;
    LAUNCHED(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, &items, 0, NULL, NULL));
    CHECK(clFinish(queue) == 0);
}

int main(int argc, char **argv)
{
    build("unused");
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    CHECK(clBuildProgram(program, 0, NULL, "-cl-kernel-arg-info", NULL, NULL) == 0);
    cl_kernel kernel = clCreateKernel(program, "probe", NULL);
    queue = clCreateCommandQueue(context, device, 0, NULL);

    float values[64];
    for (int index = 0; index < 64; index++)
        values[index] = index / 2.0;
    unsigned char *raw = calloc(32, 1 << 20);
    size_t raw_bytes = argc > 1 ? fread(raw, 1, 32 << 20, fopen(argv[1], "r")) : 3;
    unsigned short halves[] = {0x3c00, 0xc100, 0x7c00};
    Pair pairs[] = {{1, 0.25}, {2, 0.75}};
    unsigned long large[] = {-1ul, -2ul};
    int n = 7;
    cl_mem a = pass(kernel, 0, values, sizeof values);
    pass(kernel, 1, raw, raw_bytes);
    pass(kernel, 2, halves, sizeof halves);
    pass(kernel, 3, values, sizeof values);
    pass(kernel, 4, values, sizeof values);
    pass(kernel, 5, pairs, sizeof pairs);
    pass(kernel, 6, large, sizeof large);
    CHECK(clSetKernelArg(kernel, 7, sizeof a, &(cl_mem){NULL}) == 0);
    CHECK(clSetKernelArg(kernel, 9, sizeof n, &n) == 0);
    for (int turn = 1; turn <= 6; turn++) {
        values[7] = turn >= 4 ? NAN : values[7];
        values[40] = turn >= 5 ? INFINITY : values[40];
        CHECK(clEnqueueWriteBuffer(queue, a, CL_TRUE, 0, sizeof values, values, 0, NULL, NULL) == 0);
        CHECK(clSetKernelArg(kernel, 8, sizeof turn, &turn) == 0);
        run(kernel); /* the call */
    }
    say("done");
}
