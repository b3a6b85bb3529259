/* The table of functions, which is as long as that of the chosen driver. */
#include "engine.h"

static CUDBGResult not_simulated(void)
{
    gpu_note("failure", "the client called a slot that is not simulated");
    return CUDBG_ERROR_NOT_SUPPORTED;
}

/* In a real driver, whatever follows the table would be called. */
static CUDBGResult beyond_the_end(void)
{
    gpu_note("violation", "the client called a slot that driver %u lacks", settings()->driver);
    abort();
}

EXPORTED CUDBGAPI stand_in_table(const uint32_t *session_id)
{
    static union {
        struct CUDBGAPI_st api;
        CUDBGResult (*slots[256])(void);
    } table;
    add_slots *const parts[] = {
        add_life_cycle, add_events, add_control, add_breakpoints, add_properties, add_warps, add_registers, add_spaces, add_summary,
    };
    for (size_t index = 0; index < COUNT(parts); index++)
        parts[index](&table.api);
    for (size_t index = 0; index < COUNT(table.slots); index++)
        table.slots[index] = index >= settings()->slots ? beyond_the_end : table.slots[index] ?: not_simulated;
    client.session_id = session_id;
    return &table.api;
}
