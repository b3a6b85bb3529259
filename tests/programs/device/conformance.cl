// The kernels of mock_kernels.mock in OpenCL C, with the same names and the same marked lines.

constant int weights[4] = {3, -1, 4, 2};

float product(float x, float y)
{
    float result = x * y; // in product
    return result;
}

kernel void matmul(global const float *a, global const float *b, global float *c, int n)
{
    int column = get_global_id(0); // first of matmul
    int row = get_global_id(1);
    float sum = 0;
    for (int k = 0; k < n; k++) // the loop
        sum += product(a[row * n + k], b[k * n + column]); // the call
    c[row * n + column] = sum; // the store
}

kernel void reduce(global const int *values, global int *sums)
{
    local int partial[64];
    int own[2];
    int lane = get_local_id(0);
    own[0] = values[get_global_id(0)];
    own[1] = weights[lane % 4];
    partial[lane] = own[0] * own[1]; // fills partial
    barrier(CLK_LOCAL_MEM_FENCE); // first barrier
    for (int width = get_local_size(0) / 2; width > 0; width /= 2) { // halves
        if (lane < width)
            partial[lane] += partial[lane + width]; // adds a pair
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (lane == 0)
        sums[get_group_id(0)] = partial[0]; // stores the sum
}

kernel void fault(global int *out)
{
    int id = get_global_id(0);
    long index = id;
    if (get_group_id(0) == 2 && get_local_id(0) == 37)
        index = 1L << 50;
    out[index] = id; // the bad store
}
