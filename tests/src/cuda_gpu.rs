//! The conformance program on a stand-in for NVIDIA's driver, which has a simulated GPU and the
//! debugger API. See `stand-ins/cuda`.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::OnceLock,
};

use crate::{
    Runtime, Workshop,
    build::sources,
    device_code::{cuda_debugger_headers, cuda_tool, output_of, source},
    simulated::Files,
};

const DRIVER: &str = "libcuda.so.1";
const ENGINE: &str = "libcudadebugger.so.1";
const KERNELS: &str = "conformance.cubin";
const LISTING: &str = "kernels.sass";
/// Of the driver and the engine.
const COMMON: &str = "common.o";
const FIRST_WITH_ATTACH_FD: u32 = 590;

pub struct CudaGpu {
    /// Its arguments are `kernels` and a mode.
    pub program: PathBuf,
    pub kernels: PathBuf,
    workshop: Workshop,
}

impl Default for CudaGpu {
    fn default() -> Self {
        Self::new(590, &[])
    }
}

impl CudaGpu {
    /// Poses as driver 570, 575, 580, 590 or 595. The settings are `eager` for no lazy loading,
    /// `load_at_launch` for the laziest, `no_device`, `fault_after_exit`, `flag_first` for no events
    /// before `cudbgIpcFlag` is set, and `busy=N` for so many refusals by `cudbgApiAttach`.
    pub fn new(driver: u32, settings: &[&str]) -> Self {
        static SHARED: OnceLock<Files> = OnceLock::new();
        static DRIVERS: [OnceLock<Files>; 2] = [const { OnceLock::new() }; 2];
        let (workshop, has_attach_fd) = (Workshop::default(), driver >= FIRST_WITH_ATTACH_FD);
        workshop.install(SHARED.get_or_init(|| build_shared(&workshop)));
        workshop.install(
            DRIVERS[usize::from(has_attach_fd)]
                .get_or_init(|| build_driver(&workshop, has_attach_fd)),
        );
        fs::write(workshop.path("settings"), format!("{driver} {}", settings.join(" "))).unwrap();
        let library = workshop.path(DRIVER).display().to_string();
        let flags = ["-O0", "-DCUDA", &library];
        let program = workshop.program_with("device/conformance", Runtime::None, &flags);
        Self { program, kernels: workshop.path(KERNELS), workshop }
    }

    pub fn workshop(&self) -> &Workshop {
        &self.workshop
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.workshop.path(name)
    }

    /// A line for each attach, detach and death of a client, which begins with `event: `, and for
    /// each `violation: ` of the API's rules or `failure: ` of the stand-in.
    pub fn notes(&self) -> String {
        self.workshop.notes()
    }

    #[track_caller]
    pub fn assert_no_violation(&self) {
        self.workshop.assert_no_violation();
    }
}

fn build_shared(workshop: &Workshop) -> Files {
    let cubin = workshop.path(KERNELS);
    let options = ["-G", "-cubin", "-arch=sm_90", &source("device/conformance.cu"), "-o"];
    output_of(cuda_tool("nvcc").args(options).arg(&cubin));
    let listing = output_of(cuda_tool("nvdisasm").arg("-c").arg(&cubin));
    fs::write(workshop.path(LISTING), listing).unwrap();
    let folders = ["gpu", "cuda", "cuda/core", "cuda/device"];
    output_of(compiler(workshop, COMMON, &folders).args(["-O1", "-r"]));
    output_of(&mut linker(workshop, ENGINE, "cuda/engine"));
    workshop.contents(&[KERNELS, LISTING, COMMON, ENGINE])
}

fn build_driver(workshop: &Workshop, has_attach_fd: bool) -> Files {
    let mut linker = linker(workshop, DRIVER, "cuda/driver");
    output_of(linker.args(has_attach_fd.then_some("-DHAS_ATTACH_FD")));
    workshop.contents(&[DRIVER])
}

fn linker(workshop: &Workshop, library: &str, folder: &str) -> Command {
    let mut linker = compiler(workshop, library, &[folder]);
    // Its thread outlives a `dlclose`.
    linker.args(["-shared", "-Wl,-z,defs,-z,nodelete", &format!("-Wl,-soname,{library}")]);
    linker.arg(workshop.path(COMMON));
    linker
}

fn compiler(workshop: &Workshop, output: &str, folders: &[&str]) -> Command {
    let mut compiler = Command::new("gcc");
    compiler.args(["-fPIC", "-fvisibility=hidden", "-fno-strict-aliasing", "-pthread", "-Wall"]);
    compiler.args(["-D_GNU_SOURCE", "-Werror=incompatible-pointer-types", "-I"]);
    compiler.arg(cuda_debugger_headers()).arg("-o").arg(workshop.path(output));
    for folder in folders {
        compiler.args(c_files(&sources().join("stand-ins").join(folder)));
    }
    compiler
}

fn c_files(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "c"))
}
