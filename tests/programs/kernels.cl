// For OpenCL, AMDGPU metadata has names and types of its own.
#ifdef WIDE
typedef long Step;
#else
typedef short Step;
#endif

kernel void shift(global float *data, local int *scratch, uint count, float3 by, Step step) {
    data[count] = scratch[step] + by.z;
}
