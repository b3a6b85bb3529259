/* What the simulated GPUs share: state that three processes map, and a process that is the device.
 *
 * The program makes the state and starts the device, which so runs while the program is stopped.
 * A debugger's library opens the same state. The device and the debugger take turns with
 * `gpu_lock`. A thread of the program may be frozen at any moment, so it never takes that lock: it
 * fills in what only it writes, publishes that with an atomic store, and rings.
 */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(hidden)

/* The state has this address in every process, so it can hold pointers into itself. */
#define GPU_STATE ((void *)0x600000001000)

/* In the program: maps zeroed state, whose pages cost nothing until they are touched. */
void gpu_create(size_t bytes);

/* In the program: starts the device, a copy of this process that ends when the program ends or execs.
 * It calls `work` with the lock held until that returns false, and then again after a ring or 20 ms.
 */
void gpu_start(bool (*work)(void));

/* In a debugger: maps that program's state in place of any other. False if it has none. */
bool gpu_open(pid_t program);
void gpu_close(void);

/* The death of the holder frees it. */
void gpu_lock(void);
void gpu_unlock(void);

/* Wakes the device and all who wait, in every process. */
void gpu_ring(void);
unsigned gpu_rings(void);
/* Returns once `gpu_rings()` is no longer `seen`, or after 20 ms. */
void gpu_wait(unsigned seen);

#define GPU_WAIT_UNTIL(condition) \
    for (unsigned seen; seen = gpu_rings(), !(condition);) \
    gpu_wait(seen)

/* A zombie is not. */
bool gpu_is_alive(pid_t process);

/* The path of a file in this library's folder. A debugger has no environment to say where that is. */
void gpu_path(char path[4096], const char *name);

/* Appends "KIND: TEXT" to the file `notes` there, for the harness. */
void gpu_note(const char *kind, const char *format, ...) __attribute__((format(printf, 2, 3)));

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
