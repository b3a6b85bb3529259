/* libcudadebugger: the debugger API, which runs in the client's process.
 * Where a client breaks a rule, it gets the documented error, and the harness gets a note.
 */
#pragma once
#include "../device/device.h"

/* Each includes those before it. */
enum scope { ANY_TIME, INITIALIZED, DEVICE, STOPPED, SM, WARP, LANE };

struct call {
    CUDBGResult refusal;
    bool has_lock;
    struct warp *warp;
    struct lane *lane;
};

struct place { uint32_t dev, sm, wp, ln; };
struct call enter(const char *name, enum scope scope, struct place place);
void leave(struct call *call);

/* Checks the scope and its coordinates, and holds the lock until the function returns. */
#define ENTER(scope, ...) \
    __attribute__((cleanup(leave))) struct call call = enter(__func__, scope, (struct place){__VA_ARGS__}); \
    if (call.refusal) \
    return call.refusal

CUDBGResult fail(CUDBGResult error, bool is_violation, const char *name, const char *why);
/* For what a correct client cannot know beforehand, or passes on from its user. */
#define EXPECT(condition, error, why) \
    if (!(condition)) \
    return fail(CUDBG_ERROR_##error, false, __func__, why)
/* For what a correct client never does. */
#define DEMAND(condition, error, why) \
    if (!(condition)) \
    return fail(CUDBG_ERROR_##error, true, __func__, why)
/* Ends a function that has one result. */
#define ANSWER(out, ...) \
    DEMAND(out, INVALID_ARGS, "a pointer is null"); \
    *(out) = (__VA_ARGS__); \
    return CUDBG_SUCCESS

/* connection.c */
extern struct client {
    const uint32_t *session_id;
    bool is_initialized, is_connected;
    char error[256];
    CUDBGNotifyNewEventCallback31 old_callback;
    CUDBGNotifyNewEventCallback callback;
    void *data;
} client;
void meet_program(void);
void part_from_program(void);

/* control.c */
void suspend(void);

/* Each fills in its slots. */
#define SLOT(name) api->name = name
typedef void add_slots(struct CUDBGAPI_st *api);
add_slots add_life_cycle, add_events, add_control, add_breakpoints, add_properties, add_warps, add_registers;
add_slots add_spaces, add_summary;
