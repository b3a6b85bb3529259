//! The section types and the fields of a core's rows, as cudacoredump.h has them.
//!
//! Rows have grown with the drivers, and a field that a row lacks reads as 0.

/// An offset and a size.
pub(super) type Field = (usize, usize);

/// Each name here is followed by the header's, so that a test can compare the two.
macro_rules! layout {
    ($($name:ident: $kind:ty = $value:expr, $in_header:literal;)*) => {
        $(pub(super) const $name: $kind = $value;)*
        #[cfg(test)]
        #[allow(dead_code)]
        pub(super) const ALL: &[(&str, &dyn std::fmt::Debug)] = &[$(($in_header, &$name)),*];
    };
}

layout! {
    MANAGED_MEMORY: u32 = 0x8000_0001, "CUDBG_SHT_MANAGED_MEM";
    GLOBAL_MEMORY: u32 = 0x8000_0002, "CUDBG_SHT_GLOBAL_MEM";
    LOCAL_MEMORY: u32 = 0x8000_0003, "CUDBG_SHT_LOCAL_MEM";
    SHARED_MEMORY: u32 = 0x8000_0004, "CUDBG_SHT_SHARED_MEM";
    REGISTERS: u32 = 0x8000_0005, "CUDBG_SHT_DEV_REGS";
    RELOCATED_CUBIN: u32 = 0x8000_0007, "CUDBG_SHT_RELF_IMG";
    CALLS: u32 = 0x8000_0008, "CUDBG_SHT_BT";
    DEVICES: u32 = 0x8000_0009, "CUDBG_SHT_DEV_TABLE";
    CONTEXTS: u32 = 0x8000_000a, "CUDBG_SHT_CTX_TABLE";
    SMS: u32 = 0x8000_000b, "CUDBG_SHT_SM_TABLE";
    GRIDS: u32 = 0x8000_000c, "CUDBG_SHT_GRID_TABLE";
    BLOCKS: u32 = 0x8000_000d, "CUDBG_SHT_CTA_TABLE";
    WARPS: u32 = 0x8000_000e, "CUDBG_SHT_WP_TABLE";
    LANES: u32 = 0x8000_000f, "CUDBG_SHT_LN_TABLE";
    MODULES: u32 = 0x8000_0010, "CUDBG_SHT_MOD_TABLE";
    PREDICATES: u32 = 0x8000_0011, "CUDBG_SHT_DEV_PRED";
    PARAMETERS: u32 = 0x8000_0012, "CUDBG_SHT_PARAM_MEM";
    UNIFORM_REGISTERS: u32 = 0x8000_0013, "CUDBG_SHT_DEV_UREGS";
    UNIFORM_PREDICATES: u32 = 0x8000_0014, "CUDBG_SHT_DEV_UPRED";
    BANKS: u32 = 0x8000_0015, "CUDBG_SHT_CB_TABLE";
    BLOCK_BARRIER: u64 = 3, "CUDBG_BARRIER_SCOPE_BLOCK";
    KERNEL_BARRIER: u64 = 5, "CUDBG_BARRIER_SCOPE_KERNEL";

    DEVICE_NAME: Field = (0, 8), "CudbgDeviceTableEntry.devName";
    DEVICE_ARCHITECTURE: Field = (16, 8), "CudbgDeviceTableEntry.smType";
    DEVICE_SMS: Field = (36, 4), "CudbgDeviceTableEntry.numSMs";

    CONTEXT_ID: Field = (0, 8), "CudbgContextTableEntry.contextId";
    CONTEXT_SHARED_WINDOW: Field = (8, 8), "CudbgContextTableEntry.sharedWindowBase";
    CONTEXT_LOCAL_WINDOW: Field = (16, 8), "CudbgContextTableEntry.localWindowBase";

    GRID_ID: Field = (0, 8), "CudbgGridTableEntry.gridId64";
    GRID_CONTEXT: Field = (8, 8), "CudbgGridTableEntry.contextId";
    GRID_ENTRY: Field = (24, 8), "CudbgGridTableEntry.functionEntry";
    GRID_PARAMETERS: Field = (48, 8), "CudbgGridTableEntry.paramsOffset";
    GRID_BLOCKS: Field = (72, 4), "CudbgGridTableEntry.gridDimX";
    GRID_THREADS: Field = (84, 4), "CudbgGridTableEntry.blockDimX";

    BANK_ADDRESS: Field = (0, 8), "CudbgConstBankTableEntry.addr";
    BANK_SIZE: Field = (8, 4), "CudbgConstBankTableEntry.size";
    BANK_ID: Field = (12, 4), "CudbgConstBankTableEntry.bankId";

    SM_ID: Field = (0, 4), "CudbgSmTableEntry.smId";
    SM_EXCEPTION: Field = (8, 4), "CudbgSmTableEntry.exception";
    SM_HAS_ERROR_PC: Field = (12, 4), "CudbgSmTableEntry.errorPCValid";
    SM_ERROR_PC: Field = (16, 8), "CudbgSmTableEntry.errorPC";
    SM_EXCEPTION_TEXT: Field = (40, 8), "CudbgSmTableEntry.exceptionString";

    BLOCK_GRID: Field = (0, 8), "CudbgCTATableEntry.gridId64";
    BLOCK_INDEX: Field = (8, 4), "CudbgCTATableEntry.blockIdxX";

    WARP_ERROR_PC: Field = (0, 8), "CudbgWarpTableEntry.errorPC";
    WARP_ID: Field = (8, 4), "CudbgWarpTableEntry.warpId";
    WARP_VALID: Field = (12, 4), "CudbgWarpTableEntry.validLanesMask";
    WARP_ACTIVE: Field = (16, 4), "CudbgWarpTableEntry.activeLanesMask";
    WARP_IS_BROKEN: Field = (20, 4), "CudbgWarpTableEntry.isWarpBroken";
    WARP_HAS_ERROR_PC: Field = (24, 4), "CudbgWarpTableEntry.errorPCValid";
    WARP_BARRIER: Field = (64, 4), "CudbgWarpTableEntry.barrierScope";

    LANE_PC: Field = (0, 8), "CudbgThreadTableEntry.virtualPC";
    LANE_ID: Field = (16, 4), "CudbgThreadTableEntry.ln";
    LANE_THREAD: Field = (20, 4), "CudbgThreadTableEntry.threadIdxX";
    LANE_EXCEPTION: Field = (32, 4), "CudbgThreadTableEntry.exception";
    LANE_CALL_DEPTH: Field = (36, 4), "CudbgThreadTableEntry.callDepth";

    CALL_RETURN_ADDRESS: Field = (8, 8), "CudbgBacktraceTableEntry.virtualReturnAddress";
    CALL_LEVEL: Field = (16, 4), "CudbgBacktraceTableEntry.level";
}
