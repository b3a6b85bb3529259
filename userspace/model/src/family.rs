//! Kernel families. Libraries rarely call a matrix product "matmul".

/// Each family, with globs for the names of its members.
pub(crate) const FAMILIES: &[(&str, &[&str])] = &[
    ("matmul", &["*gemm*", "*gemv*", "nvjet_*", "Cijk_*"]),
    ("attention", &["*flash_fwd*", "*flash_bwd*", "*fmha*", "*attn*", "*sdpa*"]),
    ("convolution", &["*conv?d*", "*convolve*", "*fprop*", "*dgrad*", "*wgrad*", "*winograd*"]),
    ("collective", &["nccl*", "rccl*", "*all_reduce*", "*allreduce*", "*all_gather*"]),
];
