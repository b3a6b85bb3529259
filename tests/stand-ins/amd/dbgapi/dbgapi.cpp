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

static bool is_old()
{
    return setting("version=0.70");
}

extern "C" void amd_dbgapi_get_version(uint32_t *major, uint32_t *minor, uint32_t *patch)
{
    REAL(get_version)(major, minor, patch);
    if (minor && is_old())
        *minor = 70;
}

extern "C" Status amd_dbgapi_initialize(amd_dbgapi_callbacks_t *callbacks)
{
    if (is_old()) {
        gpu_note("violation", "version 0.70 would take the callbacks for six others");
        return AMD_DBGAPI_STATUS_FATAL;
    }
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
