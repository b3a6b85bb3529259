//! Compiles the test programs against a stand-in or a real runtime.

use std::{
    env, fs,
    os::unix::fs::PermissionsExt as _,
    path::{Path, PathBuf},
    process::Command,
};

use tempfile::TempDir;

pub const NVIDIA_DRIVERS: [&str; 2] = ["590.48.01", "595.45.04"];
/// The oldest whose debugger API is supported.
pub const OLDEST_NVIDIA_DRIVER: &str = "575.57.08";

/// Where `cargo xtask` keeps what it downloads and builds for development.
pub fn dependencies_folder() -> PathBuf {
    env::var_os("ACCTRACE_DEPENDENCIES").map(PathBuf::from).unwrap_or_else(|| {
        let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
        cache
            .unwrap_or_else(|| env::home_dir().unwrap_or_default().join(".cache"))
            .join("acctrace-dev")
    })
}

/// The conda environment with one driver's libcuda, and with cuda.h.
pub fn nvidia_folder(driver: &str) -> PathBuf {
    dependencies_folder().join(format!("nvidia-{driver}"))
}

/// Debian's amd-dbgapi: `include`, and `lib` with all that it needs. `old/lib` has ROCm 5's.
pub fn dbgapi_folder() -> PathBuf {
    dependencies_folder().join("amd-dbgapi")
}

/// Kubernetes's servers and helm in `bin`, Prometheus in `usr/bin`, and OTLP's schema in `otlp`.
pub fn fleet_folder() -> PathBuf {
    dependencies_folder().join("fleet")
}

/// The Python environment with pyopencl and tinygrad.
pub fn frameworks_folder() -> PathBuf {
    dependencies_folder().join("frameworks")
}

pub(crate) fn sources() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Runtime {
    None,
    CudaStandIn,
    /// The stand-in, with NVIDIA's own header for the program.
    CudaHeader,
    Nvidia(&'static str),
    HipStandIn,
    Amd,
    Pocl,
}

/// A folder of one test's own. Its stand-ins are files that no other test has probes in.
pub struct Workshop(TempDir);

impl Default for Workshop {
    fn default() -> Self {
        let open_to_all = fs::Permissions::from_mode(0o755);
        Self(
            tempfile::Builder::new()
                .prefix("acctrace-")
                .permissions(open_to_all)
                .tempdir()
                .unwrap(),
        )
    }
}

impl Workshop {
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Builds `programs/NAME.c`, optimised and without frame pointers.
    pub fn program(&self, name: &str, runtime: Runtime) -> PathBuf {
        self.program_with(name, runtime, &[])
    }

    /// As `program`, with flags that override the usual ones.
    pub fn program_with(&self, name: &str, runtime: Runtime, flags: &[&str]) -> PathBuf {
        self.build(name, "c", runtime, flags)
    }

    /// Builds `programs/NAME.cpp`.
    pub fn program_in_cpp(&self, name: &str, runtime: Runtime) -> PathBuf {
        self.build(name, "cpp", runtime, &["-lstdc++"])
    }

    /// Builds `programs/NAME.EXTENSION`.
    pub fn build(&self, name: &str, extension: &str, runtime: Runtime, flags: &[&str]) -> PathBuf {
        let output = name.replace('/', "_");
        let mut compiler = self.compiler(&output, &format!("programs/{name}.{extension}"));
        compiler.args(flags);
        match runtime {
            Runtime::None => &mut compiler,
            Runtime::CudaStandIn => compiler
                .arg("-DCUDA")
                .arg("-I")
                .arg(sources().join("stand-ins"))
                .arg(self.cuda_stand_in()),
            Runtime::CudaHeader => compiler
                .args(["-DCUDA", "-I"])
                .arg(nvidia_folder(NVIDIA_DRIVERS[1]).join("targets/x86_64-linux/include"))
                .arg(self.cuda_stand_in()),
            Runtime::Nvidia(driver) => {
                let folder = nvidia_folder(driver);
                assert!(
                    folder.exists(),
                    "libcuda {driver} is not installed; run 'cargo xtask test'"
                );
                compiler
                    .args(["-DCUDA", "-DNO_DEVICE", "-I"])
                    .arg(folder.join("targets/x86_64-linux/include"));
                let library = folder.join("cuda-compat");
                compiler
                    .arg(library.join("libcuda.so.1"))
                    .arg(format!("-Wl,-rpath,{}", library.display()))
            }
            Runtime::HipStandIn => {
                compiler.arg("-DHIP").arg(self.stand_in("hip", "libamdhip64.so.7"))
            }
            Runtime::Amd => compiler.args(["-DHIP", "-DNO_DEVICE", "-lamdhip64"]),
            Runtime::Pocl => compiler.args(["-DOPENCL", "-lOpenCL"]),
        };
        compile(compiler.arg(format!("-Wl,-rpath,{}", self.0.path().display())));
        self.path(&output)
    }

    pub fn cuda_stand_in(&self) -> PathBuf {
        self.stand_in("cuda", "libcuda.so.1")
    }

    /// Another build of the CUDA stand-in, with its usual SONAME under any file name.
    pub fn cuda_stand_in_linked(&self, name: &str, flags: &[&str]) -> PathBuf {
        let mut compiler = self.compiler(name, "stand-ins/cuda.c");
        compile(compiler.args(["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1"]).args(flags));
        self.path(name)
    }

    fn stand_in(&self, source: &str, name: &str) -> PathBuf {
        if !self.path(name).exists() {
            let mut compiler = self.compiler(name, &format!("stand-ins/{source}.c"));
            compile(compiler.args([
                "-shared",
                "-fPIC",
                "-fcf-protection",
                &format!("-Wl,-soname,{name}"),
            ]));
        }
        self.path(name)
    }

    fn compiler(&self, output: &str, source: &str) -> Command {
        let mut compiler = Command::new("gcc");
        compiler.args(["-O2", "-g", "-fomit-frame-pointer", "-pthread", "-D_GNU_SOURCE"]);
        compiler.args(["-Wall", "-Wno-deprecated-declarations", "-D__HIP_PLATFORM_AMD__"]);
        compiler
            .args(["-Wl,--no-as-needed,-z,now", "-o"])
            .arg(self.path(output))
            .arg(sources().join(source));
        compiler
    }
}

fn compile(compiler: &mut Command) {
    let output = compiler.output().expect("gcc is not installed; run 'cargo xtask test'");
    assert!(output.status.success(), "{compiler:?}\n{}", String::from_utf8_lossy(&output.stderr));
}
