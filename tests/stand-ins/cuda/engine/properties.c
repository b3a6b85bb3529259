/* What never changes about the device. */
#include <string.h>

#include "engine.h"

#define NUMBER(name, value) \
    static CUDBGResult name(uint32_t dev, uint32_t *out) \
    { \
        ENTER(DEVICE, dev); \
        ANSWER(out, value); \
    }
NUMBER(getNumSMs, SMS)
NUMBER(getNumWarps, WARPS)
NUMBER(getNumLanes, LANES)
NUMBER(getNumRegisters, REGISTERS)
NUMBER(getNumPredicates, PREDICATES)
NUMBER(getNumUniformRegisters, UNIFORM_REGISTERS)
NUMBER(getNumUniformPredicates, PREDICATES)

#define TEXT(name, text) \
    static CUDBGResult name(uint32_t dev, char *buffer, uint32_t room) \
    { \
        ENTER(DEVICE, dev); \
        DEMAND(buffer, INVALID_ARGS, "a pointer is null"); \
        EXPECT(room >= sizeof text, BUFFER_TOO_SMALL, "the buffer is too small"); \
        strcpy(buffer, text); \
        return CUDBG_SUCCESS; \
    }
TEXT(getDeviceName, DEVICE_NAME)
TEXT(getDeviceType, DEVICE_TYPE)
TEXT(getSmType, ARCHITECTURE)

static CUDBGResult getNumDevices(uint32_t *count)
{
    ENTER(INITIALIZED);
    ANSWER(count, 1);
}

void add_properties(struct CUDBGAPI_st *api)
{
    SLOT(getNumDevices), SLOT(getNumSMs), SLOT(getNumWarps), SLOT(getNumLanes), SLOT(getNumRegisters);
    SLOT(getNumPredicates), SLOT(getNumUniformRegisters), SLOT(getNumUniformPredicates);
    SLOT(getDeviceName), SLOT(getDeviceType), SLOT(getSmType);
}
