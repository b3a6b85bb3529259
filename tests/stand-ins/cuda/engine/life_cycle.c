/* From `initialize` to `finalize`, with the order of a detach. */
#include <string.h>
#include <sys/uio.h>

#include "engine.h"

static CUDBGResult initialize(void)
{
    ENTER(ANY_TIME);
    EXPECT(!settings()->lacks_device, NO_DEVICE_AVAILABLE, "no device was found");
    client.is_initialized = true;
    meet_program();
    return CUDBG_SUCCESS;
}

static CUDBGResult initializeAttachStub(void)
{
    ENTER(INITIALIZED);
    PUBLISH(gpu->session.has_stub, true);
    return CUDBG_SUCCESS;
}

static CUDBGResult getSupportedDebuggerCapabilities(CUDBGCapabilityFlags *capabilities)
{
    ENTER(ANY_TIME);
    ANSWER(capabilities, settings()->capabilities);
}

static CUDBGResult clearAttachState(void)
{
    ENTER(INITIALIZED);
    STORE(gpu->session.is_cleared, true);
    return CUDBG_SUCCESS;
}

/* The manual has cudbgApiDetach first. NVIDIA's LLDB leaves that out and passes the flag of the attach. */
static CUDBGResult requestCleanupOnDetach(uint32_t flag)
{
    ENTER(INITIALIZED);
    if (!LOAD(gpu->session.is_detaching)) {
        DEMAND(flag == 1, INVALID_ARGS, "the flag is not that of cudbgResumeForAttachDetach");
        gpu->session.has_skipped_call = gpu->session.is_detaching = true;
        post(&gpu->session.from_device, (CUDBGEvent){CUDBG_EVENT_DETACH_COMPLETE});
        return CUDBG_SUCCESS;
    }
    DEMAND(flag && flag == gpu->session.resume_flag, INVALID_ARGS, "the flag is not that of cudbgResumeForAttachDetach");
    PUBLISH(gpu->session.is_cleanup_requested, true);
    return CUDBG_SUCCESS;
}

static bool is_set_in_program(uint32_t *flag)
{
    uint32_t value = 0;
    process_vm_readv(gpu->program, &(struct iovec){&value, sizeof value}, 1, &(struct iovec){flag, sizeof value}, 1, 0);
    return value;
}

static const char *flaw_of_detach(struct session *session)
{
    if (session->is_cleared && (session->breakpoint_count || session->breaks_on_launch))
        return "breakpoints are still set";
    if (!session->is_detaching)
        return NULL;
    if (session->resume_flag && !LOAD(session->is_cleaned_up))
        return "the detach is not complete";
    if (is_set_in_program(gpu->initialized_flag))
        return "cudbgDebuggerInitialized is not 0";
    return is_set_in_program(gpu->ipc_flag) ? "cudbgIpcFlag is not 0" : NULL;
}

/* Without the call in the program it is no detach, but it is all that a client can do whose program
 * has ended, or whose tracer has.
 */
static CUDBGResult finalize(void)
{
    ENTER(ANY_TIME);
    EXPECT(client.is_initialized, UNINITIALIZED, "the API is not initialized");
    if (client.is_connected) {
        gpu_lock();
        const char *flaw = gpu_is_alive(gpu->program) ? flaw_of_detach(&gpu->session) : NULL;
        if (flaw)
            gpu_note("violation", "finalize: %s", flaw);
        bool is_by_the_book = gpu->session.is_detaching && !gpu->session.has_skipped_call;
        gpu_note("event", is_by_the_book ? "detached" : "finalized without cudbgApiDetach");
        end_session();
        gpu_unlock();
    }
    part_from_program();
    client = (struct client){client.session_id};
    return CUDBG_SUCCESS;
}

static CUDBGResult getErrorStringEx(char *buffer, uint32_t room, uint32_t *bytes)
{
    ENTER(ANY_TIME);
    DEMAND(buffer || (!room && bytes), INVALID_ARGS, "a pointer is null");
    if (bytes)
        *bytes = strlen(client.error) + 1;
    if (buffer && room <= strlen(client.error))
        return CUDBG_ERROR_BUFFER_TOO_SMALL;
    if (buffer)
        strcpy(buffer, client.error);
    return CUDBG_SUCCESS;
}

static CUDBGResult generateCoredump(const char *path, CUDBGCoredumpGenerationFlags flags)
{
    ENTER(STOPPED);
    DEMAND(path, INVALID_ARGS, "a pointer is null");
    EXPECT(dump(path, flags), UNKNOWN, "the file cannot be written");
    return CUDBG_SUCCESS;
}

void add_life_cycle(struct CUDBGAPI_st *api)
{
    SLOT(initialize), SLOT(initializeAttachStub), SLOT(getSupportedDebuggerCapabilities), SLOT(clearAttachState);
    SLOT(requestCleanupOnDetach), SLOT(finalize), SLOT(getErrorStringEx), SLOT(generateCoredump);
}
