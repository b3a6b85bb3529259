// Writes CUDA core files from a tree of NVIDIA's own rows. What is left zero gets no section.
#pragma once
#include <stddef.h>
#include <stdint.h>

#include <cudacoredump.h>

struct core_bytes {
    const void *data;
    size_t size;
    // Only global and local memory have one.
    uint64_t address;
};

struct core_lane {
    CudbgThreadTableEntry row;
    // Registers and predicates have 4 bytes each, and calls are `CudbgBacktraceTableEntry`s.
    struct core_bytes registers, predicates, local, calls;
};

struct core_warp {
    CudbgWarpTableEntry row;
    struct core_bytes uniform_registers, uniform_predicates;
    // The valid ones.
    const struct core_lane *lanes;
    size_t lane_count;
};

struct core_block {
    CudbgCTATableEntry row;
    struct core_bytes shared;
    const struct core_warp *warps;
    size_t warp_count;
};

struct core_sm {
    CudbgSmTableEntry row;
    const char *exception_text;
    const struct core_block *blocks;
    size_t block_count;
};

struct core_grid {
    CudbgGridTableEntry row;
    // The parameters begin at `row.paramsOffset`, and banks are `CudbgConstBankTableEntry`s.
    struct core_bytes parameters, banks;
};

struct core_module {
    CudbgModuleTableEntry row;
    struct core_bytes relocated, original;
};

struct core_context {
    CudbgContextTableEntry row;
    const struct core_module *modules;
    size_t module_count;
};

struct core_device {
    CudbgDeviceTableEntry row;
    // Such as "NVIDIA H100", "GH100" and "sm_90".
    const char *name, *type, *architecture;
    const struct core_context *contexts;
    const struct core_grid *grids;
    const struct core_sm *sms;
    size_t context_count, grid_count, sm_count;
};

struct core {
    // Such as 580: the rows are as long as that driver's. Beyond the header's, they get unknown fields.
    unsigned driver;
    const struct core_device *devices;
    const struct core_bytes *global, *managed;
    size_t device_count, global_count, managed_count;
};

// Returns 0, or -1 with `errno`. From 65,280 sections on, it uses ELF's extended numbering.
int core_write(const struct core *core, const char *path);
