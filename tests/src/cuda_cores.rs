//! CUDA cores made around real cubins, and the cuda-gdb that opens them too.

use std::{
    env,
    fmt::Write as _,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use crate::{
    Workshop,
    build::sources,
    device_code::{
        cuda_debugger_headers, cuda_gdb_folder, cuda_tool, nvcc_folder, output_of, source,
    },
};

// As in `programs/cores/seeded.c`. The managed memory follows the buffer.
pub const BUFFER: u64 = 0x7f10_0000_0000;
pub const SHARED_WINDOW: u64 = 0x7ffe_0000_0000;
pub const LOCAL_WINDOW: u64 = 0x7ffd_0000_0000;
pub const STACK_TOP: u64 = 0xff_fdc0;

pub const H100_LANES: u64 = 132 * 2048;

/// A `PATH` with nvdisasm and cuobjdump.
pub fn path_with_cuda_tools() -> std::ffi::OsString {
    let folders = [
        cuda_gdb_folder().join("bin"),
        nvcc_folder().join("bin"),
        "/usr/bin".into(),
        "/bin".into(),
    ];
    env::join_paths(folders).unwrap()
}

/// It shows only what the core has: it neither guesses at dead registers nor remembers them.
pub fn cuda_gdb(core: &Path) -> Command {
    let mut command = Command::new(cuda_gdb_folder().join("bin/cuda-gdb"));
    command.env("PATH", path_with_cuda_tools()).env("TMPDIR", core.parent().unwrap());
    command.args([
        "-nx",
        "-q",
        "-ex",
        "set cuda value_extrapolation off",
        "-ex",
        "set cuda ptx_cache off",
    ]);
    command.arg("-ex").arg(format!("target cudacore {}", core.display()));
    command
}

impl Workshop {
    /// Lane 1 has faulted in `product`, which `matmul` has called.
    pub fn faulted_cuda_core(&self) -> PathBuf {
        let cubin = self.cubin_of("device/conformance.cu", 90, &["-G"]);
        let description = format!(
            "core 580 5 32 256 1 device 90 1 cubin {}
        grid 3 .text.matmul+0 0x210 2 2 1 8 8 1 sm 0 0 0 block 3 1 0 0
        warp 5 0 3 0 0 0
        lanes 1 0 1 .text._Z7productff+0x50 .text.matmul+0x730
        lanes 2 14 1 .text._Z7productff+0x50 .text.matmul+0x730",
            cubin.display()
        );
        self.cuda_core(&description)
    }

    /// `program` is a file of `programs/`.
    pub fn cubin_of(&self, program: &str, architecture: u32, options: &[&str]) -> PathBuf {
        let cubin = self.path(&format!(
            "{}{architecture}{}.cubin",
            program.replace('/', "_"),
            options.concat()
        ));
        let mut nvcc = cuda_tool("nvcc");
        nvcc.args(["-cubin", &format!("-arch=sm_{architecture}"), &source(program)]);
        output_of(nvcc.args(options).arg("-o").arg(&cubin));
        cubin
    }

    /// `programs/cores/seeded.c` tells how to write a `description`.
    pub fn cuda_core(&self, description: &str) -> PathBuf {
        let [writer, input, core] =
            ["seeded", "description", "core.nvcudmp"].map(|name| self.path(name));
        if !writer.exists() {
            let mut gcc = Command::new("gcc");
            gcc.args(["-Wall", "-Werror", "-D_GNU_SOURCE", "-I"]).arg(cuda_debugger_headers());
            gcc.arg(source("cores/seeded.c")).arg(sources().join("stand-ins/cuda/core/core.c"));
            output_of(gcc.arg("-o").arg(&writer));
        }
        fs::write(&input, description).unwrap();
        output_of(Command::new(writer).arg(&core).stdin(fs::File::open(input).unwrap()));
        core
    }

    /// All of an H100's lanes are in the kernel `fault`, and the very last has faulted at its store.
    pub fn full_h100_core(&self) -> PathBuf {
        let cubin = self.cubin_of("device/conformance.cu", 90, &["-G"]);
        let listing = output_of(cuda_tool("nvdisasm").arg("-c").arg(&cubin));
        let code = listing.lines().skip_while(|line| *line != "fault:");
        let store = code.into_iter().find(|line| line.contains(" ST.E ")).unwrap();
        let store = format!(".text.fault+0x{}", &store.trim()[2..6]);
        let mut text = format!("core 580 1 32 64 1\ndevice 90 132\ncubin {}\n", cubin.display());
        text += "grid 1 .text.fault+0 0x210 1056 1 1 256 1 1\n";
        for sm in 0..132 {
            writeln!(text, "sm {sm} 0 0").unwrap();
            for warp in 0..64 {
                if warp % 8 == 0 {
                    writeln!(text, "block 1 {} 0 0", warp / 8 * 132 + sm).unwrap();
                }
                let is_last = (sm, warp) == (131, 63);
                let (origin, faulted) = if is_last { (&*store, 1u32 << 31) } else { ("0", 0) };
                writeln!(text, "warp {warp} {} 0xffffffff 0 0 {origin}", warp % 8 * 32).unwrap();
                writeln!(text, "lanes {} 0 0 {store} lanes {faulted} 14 0 {store}", !faulted)
                    .unwrap();
            }
        }
        self.cuda_core(&text)
    }
}
