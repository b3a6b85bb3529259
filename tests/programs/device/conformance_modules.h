/* The runtime's side of conformance.c, on CUDA's driver API or HIP's module API. KERNELS is a cubin or
 * a code object. */
#ifdef HIP
#define NAMED(cuda, hip) hip
#else
#define NAMED(cuda, hip) cuda
#endif
#define INIT NAMED(cuInit, hipInit)
#define LOAD NAMED(cuModuleLoadData, hipModuleLoadData)
#define GET_FUNCTION NAMED(cuModuleGetFunction, hipModuleGetFunction)
#define ALLOCATE NAMED(cuMemAlloc_v2, hipMalloc)
#define UPLOAD NAMED(cuMemcpyHtoD_v2, hipMemcpyHtoD)
#define DOWNLOAD NAMED(cuMemcpyDtoH_v2, hipMemcpyDtoH)
#define LAUNCH NAMED(cuLaunchKernel, hipModuleLaunchKernel)

/* A block of 256 by 8 is too large, which both call an invalid value. */
enum { REFUSED_WIDTH = 256, REFUSAL = 1 };

typedef void *buffer;
struct kernel {
    void *handle;
    unsigned long arguments[4];
};

int INIT(unsigned), LOAD(void **, const void *), GET_FUNCTION(void **, void *, const char *);
int ALLOCATE(buffer *, size_t), UPLOAD(buffer, const void *, size_t), DOWNLOAD(void *, buffer, size_t);
int LAUNCH(void *, int, int, int, int, int, int, int, void *, void **, void **);
int cuDevicePrimaryCtxRetain(void **, int), cuCtxSetCurrent(void *), cuModuleUnload(void *);

static void *module;

static void build(const char *path)
{
    static char image[1 << 20] __attribute__((aligned(8)));
    FILE *file = fopen(path, "r");
    CHECK(file && fread(image, 1, sizeof image, file) && !fclose(file));
    CHECK(!INIT(0));
#ifdef CUDA
    void *context;
    CHECK(!cuDevicePrimaryCtxRetain(&context, 0) && !cuCtxSetCurrent(context));
#endif
    CHECK(!LOAD(&module, image));
}

static struct kernel kernel_named(const char *name)
{
    struct kernel kernel = {0};
    CHECK(!GET_FUNCTION(&kernel.handle, module, name));
    return kernel;
}

static int download(buffer from, void *to, size_t bytes)
{
    return DOWNLOAD(to, from, bytes);
}

static int upload(buffer to, void *from, size_t bytes)
{
    return UPLOAD(to, from, bytes);
}

static buffer pass(struct kernel *kernel, int index, void *data, size_t bytes)
{
    buffer copy;
    CHECK(!ALLOCATE(&copy, bytes) && !upload(copy, data, bytes));
    kernel->arguments[index] = (unsigned long)copy;
    return copy;
}

static void pass_int(struct kernel *kernel, int index, int value)
{
    kernel->arguments[index] = value;
}

static int launch(struct kernel *kernel, size_t items[2], size_t block[2])
{
    unsigned long *at = kernel->arguments;
    void *arguments[] = {at, at + 1, at + 2, at + 3};
    int across = (items[0] + block[0] - 1) / block[0], down = items[1] / block[1];
    return LAUNCH(kernel->handle, across, down, 1, block[0], block[1], 1, 0, NULL, arguments, NULL);
}
