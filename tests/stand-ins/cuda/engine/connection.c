/* Finds the program, guards each call, and runs the thread of the callback. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "engine.h"

struct client client;

static pthread_mutex_t client_lock = PTHREAD_MUTEX_INITIALIZER;
static __thread bool is_in_callback;
static unsigned notified;

/* A client may initialize before its program does. Until then it has an empty device of its own. */
void part_from_program(void)
{
    gpu_close();
    gpu_create(sizeof *gpu);
    client.is_connected = false;
    notified = 0;
}

void meet_program(void)
{
    char path[4096], program[16] = "";
    meeting_path(path, getpid());
    if (!client.is_initialized || readlink(path, program, sizeof program - 1) < 0)
        return;
    unlink(path);
    /* The callback's thread waits on the state that is about to go. */
    gpu_ring();
    bool announces_launches = gpu->session.announces_launches, breaks_on_launch = gpu->session.breaks_on_launch;
    bool has_stub = gpu->session.has_stub;
    if (!gpu_open(atoi(program)) || LOAD(gpu->client) != getpid())
        return part_from_program();
    gpu_lock();
    if (gpu->session.id != *client.session_id)
        gpu_note("violation", "cudbgSessionId differs between the client and the program");
    gpu->session.announces_launches = announces_launches, gpu->session.breaks_on_launch = breaks_on_launch;
    gpu->session.has_stub = has_stub;
    client.is_connected = true;
    notified = 0;
    PUBLISH(gpu->session.is_initialized, true);
    gpu_unlock();
}

static void *call_back(void *unused)
{
    for (;;) {
        pthread_mutex_lock(&client_lock);
        meet_program();
        unsigned seen = gpu_rings();
        struct client now = client;
        bool is_due = now.is_connected && (now.callback || now.old_callback) && notified != LOAD(gpu->session.notifications);
        notified += is_due;
        pthread_mutex_unlock(&client_lock);

        is_in_callback = is_due;
        if (!is_due)
            gpu_wait(seen);
        else if (now.callback)
            now.callback(&(CUDBGEventCallbackData){now.data});
        else
            now.old_callback(now.data);
    }
    return NULL;
}

static void start(void)
{
    pthread_t thread;
    sigset_t all, usual;
    part_from_program();
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &usual);
    pthread_create(&thread, NULL, call_back, NULL);
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
}

CUDBGResult fail(CUDBGResult error, bool is_violation, const char *name, const char *why)
{
    snprintf(client.error, sizeof client.error, "%s", why);
    if (is_violation)
        gpu_note("violation", "%s: %s", name, why);
    return error;
}

static CUDBGResult check(const char *name, enum scope scope, struct place at, struct call *call)
{
#define RULE(condition, error, why) \
    if (!(condition)) \
    return fail(CUDBG_ERROR_##error, true, name, why)
    RULE(!is_in_callback || !strcmp(name, "getNextEvent") || !strcmp(name, "acknowledgeSyncEvents"),
         RECURSIVE_API_CALL, "called from the callback");
    RULE(scope < INITIALIZED || client.is_initialized, UNINITIALIZED, "the API is not initialized");
    RULE(at.dev == 0, INVALID_DEVICE, "there is no such device");
    RULE(scope < STOPPED || gpu->is_suspended, RUNNING_DEVICE, "the device is not suspended");
    RULE(at.sm < SMS, INVALID_SM, "there is no such SM");
    RULE(scope < WARP || (at.wp < WARPS && valid_warps(at.sm) >> at.wp & 1), INVALID_WARP, "the warp is not valid");
    call->warp = &gpu->warps[at.sm][at.wp];
    RULE(scope < LANE || (at.ln < LANES && call->warp->valid >> at.ln & 1), INVALID_LANE, "the lane is not valid");
    call->lane = call->warp->lanes + at.ln;
    return CUDBG_SUCCESS;
}

struct call enter(const char *name, enum scope scope, struct place place)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    pthread_mutex_lock(&client_lock);
    if (!client.is_connected)
        meet_program();
    if (strcmp(name, "getErrorStringEx"))
        client.error[0] = 0;
    /* A call that is allowed at any time may change which state is mapped. */
    struct call call = {.has_lock = scope > ANY_TIME};
    if (call.has_lock)
        gpu_lock();
    call.refusal = check(name, scope, place, &call);
    return call;
}

void leave(struct call *call)
{
    if (call->has_lock)
        gpu_unlock();
    pthread_mutex_unlock(&client_lock);
}
