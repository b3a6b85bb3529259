// The kernels of pocl.c. Each takes the output and a number first.
typedef struct { int id; float half_id; } pair;

int triple(int value)
{
    int tripled = value * 3; // in callee
    return tripled;
}

int number(void)
{
    size_t x = get_global_id(0) - get_global_offset(0), y = get_global_id(1) - get_global_offset(1);
    return x + get_global_size(0) * (y + get_global_size(1) * (get_global_id(2) - get_global_offset(2)));
}

kernel void shapes(global int *out,
                   int n)
{
    int id = get_global_id(0) + 100 * get_global_id(1) + 10000 * get_global_id(2); // shapes begins
    int4 lanes = (int4)(id, n, -id, 7);
    pair both = {id, id / 2.0f};
    int padded[5] = {id, id + 1, id + 2, id + 3, id + 4};
    int sum = 0;
    for (int k = 0; k < n; k++)
        sum += triple(k + id); // in loop
    out[number()] = sum + lanes.w + both.id + padded[4]; // shapes ends
}

kernel void sums(global int *out, int n, local int *scratch)
{
    local int tile[8];
    local short first;
    int me = get_local_id(0); // sums begins
    tile[me] = 10 * get_global_id(0);
    scratch[me] = get_global_id(0) + n; // before barrier
    barrier(CLK_LOCAL_MEM_FENCE);
    int next = tile[(me + 1) % 8]; // after barrier
    for (int half_width = 4; half_width > 0; half_width /= 2) { // sums loop
        if (me < half_width) // sums test
            scratch[me] += scratch[me + half_width]; // sums adds
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (me == 0) // sums asks
        first = scratch[0];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = first + next; // sums ends
}

kernel void maybe(global int *out, int n)
{
    local float tile[6];
    int me = get_local_id(0) + 3 * get_local_id(1); // maybe begins
    int other = -1;
    if (n > 2) {
        tile[me] = me * n; // maybe stores
        barrier(CLK_LOCAL_MEM_FENCE);
        other = tile[5 - me];
    }
    out[number()] = other; // maybe ends
}

kernel void divides(global int *out, int n)
{
    int quotient = 7 / (n - 3); // divides by zero
    out[number()] = n; // divides ends
}

kernel void faults(global int *out, int n)
{
    int me = get_local_id(0);
    out[me == 5 ? -(long)out / 4 + n : me] = me; // faults here
}

kernel void spins(volatile global int *out, int n)
{
    int id = get_global_id(0);
    while (get_local_id(0) == 5 && out[id] == 0)
        triple(id);
    out[id] = id + 1;
}
