/* libcuda: what runs in the program. */
#pragma once
#include <pthread.h>

#include "../device/device.h"

#define API EXPORTED __attribute__((noipa)) int
#define REQUIRE(condition, error) \
    if (!(condition)) \
    return error

enum {
    CUDA_INVALID_VALUE = 1, CUDA_OUT_OF_MEMORY = 2, CUDA_NOT_INITIALIZED = 3, CUDA_NO_DEVICE = 100,
    CUDA_INVALID_IMAGE = 200, CUDA_INVALID_CONTEXT = 201, CUDA_INVALID_HANDLE = 400, CUDA_NOT_FOUND = 500,
    CUDA_NOT_READY = 600,
};

/* Held while contexts, modules and grids change, and while a debugger is told of that. */
extern pthread_mutex_t driver_lock;
extern bool is_started;
extern __thread bool has_context;

/* buffers.c: needs `driver_lock`. Returns 0 if there is no room. */
uint64_t reserve(uint64_t bytes, enum use use);

/* cubin.c: fills in the module, with addresses for its code and constants. */
bool read_cubin(struct module *module, const char *image);

/* launch.c: waits for the grids so far, and for the device to run. Returns the sticky error. */
int drain(void);

/* reports.c: what a debugger is told. Each report waits for the client. */
bool is_debugged(void);
bool is_over(unsigned session);
void report(CUDBGEvent event);
void report_context(CUDBGEventKind kind);
void report_module(struct module *module);
void report_functions(struct module *module);
void report_grid(struct grid *grid);

/* symbols.c */
void *load_engine(void);

/* session.c */
void start_debugger_half(void);
bool loads_lazily(void);
/* With `driver_lock` held. */
void load_lazily(struct function *function);
