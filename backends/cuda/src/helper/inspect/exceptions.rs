//! The names of `CUDBGException_t`, as cuda-gdb and its manual have them.

pub(crate) fn exception_name(code: u32) -> String {
    let name = match code {
        4 => "warp illegal instruction",
        5 => "warp out of range address",
        6 => "warp misaligned address",
        7 => "warp invalid address space",
        8 => "warp invalid PC",
        9 => "warp hardware stack overflow",
        10 => "device illegal address",
        12 => "warp assert",
        14 => "warp illegal address",
        17 => "cluster out of range address",
        18 => "cluster target block not present",
        19 => "warp stack canary",
        20 => "warp tensor memory access check",
        21 => "warp tensor memory leak",
        22 => "warp call requires newer driver",
        23 => "warp misaligned PC",
        24 => "warp PC overflow",
        25 => "warp misaligned register",
        26 => "warp illegal instruction encoding",
        27 => "warp illegal instruction parameter",
        28 => "warp out of range register",
        29 => "warp illegal constant address access",
        30 => "warp MMU fault",
        31 => "warp barrier arrival mismatch",
        32 => "warp shared memory issue",
        33 => "warp API stack error",
        34 => "warp block not present",
        35 => "warp user stack overflow",
        u32::MAX => return "an exception of unknown kind".into(),
        _ => return format!("CUDA exception {code}"),
    };
    format!("{name} (CUDA exception {code})")
}
