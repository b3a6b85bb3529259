//! Compiles `programs/kernels.cu` with the vendors' compilers, none of which needs a GPU.

use std::{path::PathBuf, process::Command};

use crate::{Workshop, build::sources, dependencies_folder};

pub const NVCC: &str = "13.0";
pub const LLVM: u32 = 22;

/// `scale(float *data, float factor, int count, Pair pair)`, with C and with C++ linkage.
pub const SCALE: &str = "scale";
pub const MANGLED_SCALE: &str = "_ZN3ops5scaleEPffi4Pair";

pub fn nvcc_folder() -> PathBuf {
    dependencies_folder().join(format!("nvcc-{NVCC}"))
}

/// With nvdisasm, and the headers of the debugger API and of cores.
pub fn cuda_gdb_folder() -> PathBuf {
    dependencies_folder().join("cuda-gdb")
}

pub fn cuda_debugger_headers() -> PathBuf {
    cuda_gdb_folder().join("targets/x86_64-linux/include")
}

pub fn source(name: &str) -> String {
    sources().join("programs").join(name).display().to_string()
}

pub fn cuda_tool(name: &str) -> Command {
    Command::new(nvcc_folder().join("bin").join(name))
}

pub fn llvm_tool(name: &str) -> Command {
    Command::new(format!("{name}-{LLVM}"))
}

pub fn hipcc(architectures: &[&str]) -> Command {
    let mut hipcc = Command::new("hipcc");
    hipcc.args(architectures.iter().map(|each| format!("--offload-arch={each}")));
    // Debian's hipcc would prefer the system's lld to its own, even one too old for its bitcode.
    hipcc.env("HIP_PLATFORM", "amd").arg("-B/usr/lib/llvm-15/bin");
    hipcc
}

/// The standard output of a tool that must succeed.
#[track_caller]
pub fn output_of(tool: &mut Command) -> String {
    let output = tool.output();
    let output = output.unwrap_or_else(|error| panic!("{tool:?}: {error}; run 'cargo xtask test'"));
    assert!(output.status.success(), "{tool:?}\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// In `options`, `-G` for nvcc and `-g` for hipcc add the parameters' names.
impl Workshop {
    pub fn cubin(&self, options: &[&str]) -> PathBuf {
        self.nvcc("kernels.cubin", &[&["-cubin", "-arch=sm_90"], options].concat())
    }

    /// With a cubin and PTX.
    pub fn fatbin(&self, options: &[&str]) -> PathBuf {
        self.nvcc("kernels.fatbin", &[&["-fatbin", "-arch=sm_90"], options].concat())
    }

    /// With code objects for two architectures.
    pub fn amdgpu_bundle(&self, options: &[&str]) -> PathBuf {
        self.hipcc("kernels.hipfb", &[&["--genco"], options].concat())
    }

    /// Builds a program, unless the options ask for something else.
    pub fn nvcc(&self, output: &str, options: &[&str]) -> PathBuf {
        self.compile_kernels(cuda_tool("nvcc").arg("--extended-lambda"), output, options)
    }

    /// Builds a program, unless the options ask for something else.
    pub fn hipcc(&self, output: &str, options: &[&str]) -> PathBuf {
        self.compile_kernels(&mut hipcc(&["gfx906", "gfx1030"]), output, options)
    }

    fn compile_kernels(&self, compiler: &mut Command, output: &str, options: &[&str]) -> PathBuf {
        compiler.current_dir(self.path("")).args(["-std=c++17", &source("kernels.cu")]);
        output_of(compiler.args(options).arg("-o").arg(self.path(output)));
        self.path(output)
    }
}
