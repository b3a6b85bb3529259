//! The conformance program on a simulated AMD GPU, with amd-dbgapi beside its runtime.

use std::{
    fs,
    os::unix::fs::PermissionsExt as _,
    path::{Path, PathBuf},
    process::Command,
    sync::OnceLock,
    thread,
};

use crate::{
    Runtime, Workshop,
    build::sources,
    dbgapi_folder,
    device_code::{hipcc, llvm_tool, output_of},
    program_source,
    simulated::Files,
};

const RUNTIME: &str = "libamdhip64.so.7";
const DEBUGGER: &str = "librocm-dbgapi.so.0";
const DRIVER: &str = "kfd";
const KERNELS: &str = "conformance.hsaco";
const ARCHITECTURES: [&str; 2] = ["gfx90a", "gfx1030"];

/// Run it as `program kernels MODE`.
pub struct AmdGpu {
    pub program: PathBuf,
    /// The code object.
    pub kernels: PathBuf,
    workshop: Workshop,
    settings: String,
}

pub struct AmdCores {
    /// Device memory and the note. The list of code objects is in the host's memory.
    pub gpu: PathBuf,
    pub host: PathBuf,
    /// Both, as `roccoremerge` joins them.
    pub joined: PathBuf,
}

impl Default for AmdGpu {
    fn default() -> Self {
        Self::new(ARCHITECTURES[0], &[])
    }
}

impl AmdGpu {
    /// `gfx90a` has waves of 64 lanes, and `gfx1030` of 32 and no precise faults. The settings:
    /// - `file_uri`: the code object is named by a place in a file, not in memory;
    /// - `lazy`: it is loaded by the first launch;
    /// - `version=0.N`: amd-dbgapi poses as that version;
    /// - `real_library`: amd-dbgapi is AMD's own, and `acctrace` gives it a driver; gfx90a only;
    /// - `in_use`: that driver has another debugger;
    /// - `unprepared`: `environment` is empty.
    pub fn new(architecture: &str, settings: &[&str]) -> Self {
        static LIBRARIES: OnceLock<Files> = OnceLock::new();
        static DRIVER_FILES: OnceLock<Files> = OnceLock::new();
        static CODE: [OnceLock<Files>; 2] = [const { OnceLock::new() }; 2];
        let code = &CODE[ARCHITECTURES.iter().position(|each| *each == architecture).unwrap()];
        let workshop = Workshop::default();
        workshop.install(code.get_or_init(|| build_kernels(architecture)));
        workshop.install(LIBRARIES.get_or_init(build_libraries));
        if settings.contains(&"real_library") {
            workshop.install(DRIVER_FILES.get_or_init(build_driver));
            fs::set_permissions(workshop.path(DRIVER), fs::Permissions::from_mode(0o755)).unwrap();
            fs::copy(dbgapi_folder().join("lib").join(DEBUGGER), workshop.path(DEBUGGER)).unwrap();
        }
        let settings = format!("{architecture}\n{}\n", settings.join("\n"));
        fs::write(workshop.path("settings"), &settings).unwrap();
        let program = workshop.program_with("device/conformance", Runtime::HipStandIn, &["-O0"]);
        Self { program, kernels: workshop.path(KERNELS), workshop, settings }
    }

    /// Without it, gfx90a notes no dispatch or coordinates in a wave that starts before the attach.
    pub fn environment(&self) -> Vec<(String, String)> {
        let is_prepared = !self.settings.contains("unprepared");
        Vec::from_iter(is_prepared.then(|| ("HSA_ENABLE_DEBUG".into(), "1".into())))
    }

    pub fn acctrace(&self, arguments: &[&str]) -> Command {
        if !self.path(DRIVER).exists() {
            return crate::acctrace(arguments);
        }
        let mut command = crate::acctrace_at(&self.path(DRIVER), &[]);
        command.arg(crate::binary()).args(arguments);
        command
    }

    pub fn workshop(&self) -> &Workshop {
        &self.workshop
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.workshop.path(name)
    }

    /// Lines such as `event: attached`, `event: detached` and `event: the client died`.
    pub fn notes(&self) -> String {
        self.workshop.notes()
    }

    /// No call broke a rule of amd-dbgapi, and the simulator could run all that it was given.
    #[track_caller]
    pub fn assert_no_violation(&self) {
        self.workshop.assert_no_violation();
    }

    /// `acctrace open --json`, with the amd-dbgapi that is beside the runtime.
    pub fn open(&self, files: &[&Path]) -> Command {
        let mut command = crate::acctrace(&["open", "--json"]);
        command.args(files).env("LD_LIBRARY_PATH", self.path(""));
        command
    }

    /// Runs the program until a wave faults, or fails an assertion at a line, in a block `X,Y,Z`.
    pub fn cores(&self, mode: &str, place: Option<(usize, &str)>) -> AmdCores {
        let [gpu, host, joined] = ["gpucore", "hostcore", "joinedcore"].map(|it| self.path(it));
        let request = place.map(|(line, block)| format!("core_at={line} {block}\n"));
        let request = request.unwrap_or_default();
        fs::write(self.path("settings"), format!("{request}{}write_core", self.settings)).unwrap();
        let mut gdb = Command::new("gdb");
        gdb.args(["-nx", "-batch", "-ex", "run", "-ex", &format!("gcore {}", host.display())]);
        gdb.arg("--args").args([&self.program, &self.kernels]).arg(mode);
        // A second arena would add 64 MB to the core.
        gdb.env("MALLOC_ARENA_MAX", "1").env_remove("DEBUGINFOD_URLS");
        output_of(gdb.envs(self.environment()));
        fs::write(self.path("settings"), &self.settings).unwrap();
        self.assert_no_violation();
        fs::write(&joined, join(fs::read(&host).unwrap(), &fs::read(&gpu).unwrap())).unwrap();
        AmdCores { gpu, host, joined }
    }
}

/// Appends the second core to the first, and then a table of the segments of both.
fn join(mut host: Vec<u8>, gpu: &[u8]) -> Vec<u8> {
    const TABLE: usize = 32;
    const COUNT: usize = 56;
    const ENTRY_BYTES: usize = 56;
    const OFFSET: usize = 8;
    let word = |bytes: &[u8], at: usize| usize::from_le_bytes(*bytes[at..].first_chunk().unwrap());
    let table_of = |core: &[u8]| {
        core[word(core, TABLE)..][..(word(core, COUNT) & 0xffff) * ENTRY_BYTES].to_vec()
    };
    let (mut table, start) = (table_of(&host), host.len().next_multiple_of(8));
    for entry in table_of(gpu).chunks_mut(ENTRY_BYTES) {
        let moved = word(entry, OFFSET) + start;
        entry[OFFSET..][..8].copy_from_slice(&moved.to_le_bytes());
        table.extend(&*entry);
    }
    host.resize(start, 0);
    host.extend(gpu);
    let end = host.len().next_multiple_of(8);
    host.resize(end, 0);
    host[TABLE..][..8].copy_from_slice(&end.to_le_bytes());
    host[COUNT..][..2].copy_from_slice(&((table.len() / ENTRY_BYTES) as u16).to_le_bytes());
    [host, table].concat()
}

fn build_kernels(architecture: &str) -> Files {
    let workshop = Workshop::default();
    let options = ["--genco", "--no-gpu-bundle-output", "-O0", "-g"];
    let mut hipcc = hipcc(&[architecture]);
    hipcc.args(options).arg(program_source("device/conformance.cu"));
    output_of(hipcc.arg("-o").arg(workshop.path(KERNELS)));
    let listing =
        output_of(llvm_tool("llvm-objdump").args(["-d", "-l"]).arg(workshop.path(KERNELS)));
    vec![(KERNELS, fs::read(workshop.path(KERNELS)).unwrap()), ("listing", listing.into())]
}

/// The kernel's headers for the driver are newer than the system's.
fn compile(mut compiler: Command, output: PathBuf, source: &str, inputs: &[&Path]) -> PathBuf {
    let kernel = dbgapi_folder().join("kernel/usr/include");
    compiler.args(["-fPIC", "-pthread", "-D_GNU_SOURCE", "-Wall", "-Werror"]);
    compiler.arg("-I").arg(dbgapi_folder().join("include"));
    compiler.arg("-iquote").arg(kernel.join("linux")).arg("-idirafter").arg(kernel);
    compiler.arg(sources().join("stand-ins").join(source)).args(inputs);
    output_of(compiler.arg("-o").arg(&output));
    output
}

fn build_driver() -> Files {
    let (workshop, mut gcc) = (Workshop::default(), Command::new("gcc"));
    gcc.args(["-O1", "-g"]);
    let shared = sources().join("stand-ins/gpu/gpu.c");
    compile(gcc, workshop.path(DRIVER), "amd/driver/kfd.c", &[&shared]);
    workshop.contents(&[DRIVER])
}

fn build_libraries() -> Files {
    let (workshop, real) = (Workshop::default(), dbgapi_folder().join("lib"));
    let compile = |compiler: &str, output: &str, source: &str, flags: &[&str], inputs: &[&Path]| {
        let mut compiler = Command::new(compiler);
        compiler.args(flags);
        compile(compiler, workshop.path(output), source, inputs)
    };
    let shared = compile("gcc", "gpu.o", "gpu/gpu.c", &["-c", "-O2", "-g"], &[]);
    thread::scope(|scope| {
        scope.spawn(|| {
            // Without a SONAME, so that its need of that name is met by AMD's library.
            let path = format!("-Wl,--no-as-needed,--disable-new-dtags,-rpath,{}", real.display());
            let (flags, real) = (["-shared", "-std=c++20", &path], real.join(DEBUGGER));
            compile("g++", DEBUGGER, "amd/dbgapi/dbgapi.cpp", &flags, &[&shared, &real])
        });
        let calls = compile("gcc", "runtime.o", "amd/runtime/runtime.c", &["-c", "-O2", "-g"], &[]);
        let name = format!("-Wl,-soname,{RUNTIME}");
        let flags = ["-shared", "-std=c++20", "-O1", "-fvisibility=hidden", &name];
        compile("g++", RUNTIME, "amd/device/device.cpp", &flags, &[&shared, &calls]);
    });
    workshop.contents(&[RUNTIME, DEBUGGER])
}
