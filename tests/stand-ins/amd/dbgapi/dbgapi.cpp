/* A librocm-dbgapi for the simulated GPU. It has what needs a process. What needs only an
 * architecture (registers, address spaces, disassembly) is answered by AMD's library, which it links.
 *
 * It is as strict as amd-dbgapi.h, and where that leaves room it behaves as version 0.77 does.
 * A call that breaks a rule is also noted as a violation. It debugs one process at a time.
 */
#include "attach.h"
#include "events.h"
#include "memory.h"
#include "queries.h"
#include "registers.h"
#include "stepping.h"
#include "waves.h"

static uint32_t minor_version()
{
    uint32_t minor;
    REAL(get_version)(nullptr, &minor, nullptr);
    const char *chosen = setting("version=0.");
    return chosen ? atoi(chosen) : minor;
}

extern "C" void *choose_conversion()
{
    return minor_version() < 81 ? (void *)amd_dbgapi_convert_by_wave : (void *)amd_dbgapi_convert_in_process;
}

decltype(amd_dbgapi_convert_by_wave) amd_dbgapi_convert_address_space __attribute__((ifunc("choose_conversion")));

extern "C" void amd_dbgapi_get_version(uint32_t *major, uint32_t *minor, uint32_t *patch)
{
    REAL(get_version)(major, minor, patch);
    if (minor)
        *minor = minor_version();
}

extern "C" Status amd_dbgapi_initialize(amd_dbgapi_callbacks_t *callbacks)
{
    Status status = REAL(initialize)(callbacks);
    if (status)
        gpu_note("violation", "initialize: status %d", status);
    else
        client = *callbacks;
    return status;
}

API(finalize, (), ())
{
    if (process)
        detach();
    client = {};
    check_real(REAL(finalize)());
}
