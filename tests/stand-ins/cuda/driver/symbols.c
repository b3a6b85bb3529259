/* What a debugger finds in libcuda by name, in the program and in its own process. */
#include <dlfcn.h>
#include <stdio.h>

#include "driver.h"

EXPORTED uint32_t cudbgIpcFlag, cudbgRpcEnabled, cudbgApiClientPid, cudbgApiClientRevision, cudbgSessionId;
EXPORTED uint32_t cudbgDebuggerInitialized, cudbgDebuggerCapabilities, cudbgAttachHandlerAvailable;
EXPORTED uint32_t cudbgResumeForAttachDetach, cudbgEnableLaunchBlocking, cudbgReportDriverApiErrorFlags;
EXPORTED uint32_t cudbgUseExternalDebugger = 1;
EXPORTED uint64_t cudbgReportedDriverInternalErrorCode;
EXPORTED char cudbgInjectionPath[4096];

#define HOOK(name) EXPORTED __attribute__((noipa)) void name(void) {}
HOOK(cudbgReportDriverApiError)
HOOK(cudbgReportDriverInternalError)
#ifdef HAS_ATTACH_FD
HOOK(cudbgPreInit)
HOOK(cudbgReportAttachProcedureFinished)
EXPORTED int32_t cudbgInitiateDebuggerAttachProcedureFd = -1;
#endif

void *load_engine(void)
{
    char path[4096];
    gpu_path(path, "libcudadebugger.so.1");
    void *engine = dlopen(path, RTLD_NOW);
    if (!engine)
        gpu_note("failure", "%s", dlerror());
    return engine;
}

EXPORTED CUDBGResult cudbgGetAPIVersion(uint32_t *major, uint32_t *minor, uint32_t *revision)
{
    REQUIRE(major && minor && revision, CUDBG_ERROR_INVALID_ARGS);
    *major = settings()->major, *minor = settings()->minor, *revision = settings()->revision;
    return CUDBG_SUCCESS;
}

EXPORTED CUDBGResult cudbgGetAPI(uint32_t major, uint32_t minor, uint32_t revision, CUDBGAPI *api)
{
    REQUIRE(api, CUDBG_ERROR_INVALID_ARGS);
    REQUIRE(major <= settings()->major && revision <= settings()->revision, CUDBG_ERROR_INCOMPATIBLE_API);
    void *engine = load_engine();
    REQUIRE(engine, CUDBG_ERROR_INITIALIZATION_FAILURE);
    CUDBGAPI (*table)(const uint32_t *session_id) = dlsym(engine, "stand_in_table");
    *api = table(&cudbgSessionId);
    return CUDBG_SUCCESS;
}
