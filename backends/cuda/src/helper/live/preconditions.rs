//! What must hold for an attach. Nothing here writes to the process or runs in it.

use std::{
    fs,
    os::unix::process::ExitStatusExt as _,
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use acctrace_helper::{Host, Outcome, Process};

use super::{
    attach::When,
    environment::Environment,
    ffi::{Api, codes::error, system},
    target::{self, Target},
    wait_until,
};

const ENGINE: &str = "libcudadebugger.so";
const ENGINE_SONAME: &str = "libcudadebugger.so.1";
const MPS_FOLDER: &str = "/tmp/nvidia-mps";
/// How the names of a GPU's device files begin, on Linux and on WSL.
const GPU_FILES: [&str; 2] = ["/dev/nvidia", "/dev/dxg"];
/// For the helper of an acctrace that has just ended.
const DETACH_PATIENCE: Duration = Duration::from_secs(2);
const SHOWN_CHARACTERS: usize = 300;

#[derive(Clone)]
pub(super) struct Libraries {
    pub(super) driver: PathBuf,
    pub(super) engine: PathBuf,
    /// The process would not find the engine by its name.
    pub(super) needs_path: bool,
}

pub(super) fn check(host: &Host, process: &Process, when: When) -> Outcome<(Target, Libraries)> {
    let (target, environment) = (Target::find(host, process)?, Environment::of(host, process.pid));
    no_mps(&environment)?;
    no_other_debugger(&target)?;
    let libraries = Libraries::find(host, process, &environment)?;
    // Once the engine's threads run here, neither a fork nor `setenv` is safe.
    static HAS_PASSED: AtomicBool = AtomicBool::new(false);
    if !HAS_PASSED.load(Ordering::Relaxed) {
        environment.adopt();
        // At the start, the session's own `initialize` comes early enough to find no device.
        libraries.try_out(when == When::Late && !has_gpu_open(process.pid))?;
        HAS_PASSED.store(true, Ordering::Relaxed);
    }
    Ok((target, libraries))
}

fn has_gpu_open(pid: u32) -> bool {
    let open = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
    let mut paths = open.filter_map(|fd| fs::read_link(fd.path()).ok());
    paths.any(|path| GPU_FILES.iter().any(|start| path.to_string_lossy().starts_with(start)))
}

fn no_mps(environment: &Environment) -> Outcome<()> {
    let folder = environment.path("CUDA_MPS_PIPE_DIRECTORY").unwrap_or_else(|| MPS_FOLDER.into());
    let control = folder.join("control");
    if !control.exists() {
        return Ok(());
    }
    Err(format!(
        "the process uses MPS ({} exists), under which kernels cannot be debugged; stop MPS, or \
         start the program with CUDA_MPS_PIPE_DIRECTORY set to an empty folder",
        control.display()
    ))
}

fn no_other_debugger(target: &Target) -> Outcome<()> {
    let client = target.get(target::CLIENT_PID)?;
    let is_in_use = target.get(target::IPC_FLAG)? != 0 || target.get(target::INITIALIZED)? != 0;
    let has_gone = || {
        let status = fs::read_to_string(format!("/proc/{client}/status"));
        Ok(status.map_or(true, |status| status.contains("State:\tZ")))
    };
    if !is_in_use || client == std::process::id() || wait_until(DETACH_PATIENCE, has_gone)? {
        return Ok(());
    }
    Err(format!("another debugger, process {client}, is attached to the device; detach it first"))
}

/// Such as `590.48.01`, where the file's name has it.
fn driver_version(library: &Path) -> Option<String> {
    let name = fs::canonicalize(library).ok()?.file_name()?.to_str()?.to_owned();
    Some(name.split_once(".so.")?.1.to_owned()).filter(|version| version.len() > 4)
}

impl Libraries {
    fn find(host: &Host, process: &Process, environment: &Environment) -> Outcome<Self> {
        let driver = PathBuf::from(&process.runtime);
        if !driver.is_file() {
            return Err(format!(
                "the process's {} is no longer on disk, as after a driver upgrade; restart the program",
                driver.display()
            ));
        }
        let is_engine = |path: &PathBuf| {
            path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(ENGINE))
        };
        let mapped = host.mappings()?.into_iter().map(|it| PathBuf::from(it.path)).find(is_engine);
        let searched = environment.library_folders().into_iter().map(|it| it.join(ENGINE_SONAME));
        let chosen = mapped.into_iter().chain(environment.path("CUDBG_INJECTION_PATH"));
        let own_choice = chosen.chain(searched).find(|path| path.is_file());
        let beside = Some(driver.with_file_name(ENGINE_SONAME)).filter(|path| path.is_file());
        let is_in_system = ["/usr/lib", "/usr/lib64", "/lib", "/lib64"]
            .iter()
            .any(|folder| driver.starts_with(folder));
        let needs_path = own_choice.is_none() && beside.is_some() && !is_in_system;
        let engine = own_choice.or(beside).unwrap_or_else(|| ENGINE_SONAME.into());
        match driver_version(&driver).zip(driver_version(&engine)) {
            Some((ours, theirs)) if ours != theirs => Err(format!(
                "the versions do not match: libcuda is {ours}, and {} is {theirs}; install the \
                 libcudadebugger of driver {ours}",
                engine.display()
            )),
            _ => Ok(Self { driver, engine, needs_path }),
        }
    }

    /// A library that crashes as it is loaded would do so in the process too.
    fn try_out(&self, may_lack_device: bool) -> Outcome<()> {
        let work = || {
            let api = Api::open(&self.driver, &self.engine)?;
            if !may_lack_device {
                return Ok(());
            }
            match api.initialize() {
                Err(failure) if failure.code == error::NO_DEVICE_AVAILABLE => Err(failure.into()),
                Err(_) => Ok(()),
                Ok(()) => api.finalize().or(Ok(())),
            }
        };
        let trial = system::try_apart(|| work().err().unwrap_or_default()).map_err(|error| {
            format!("cannot start a process: {error}; raise the program's limits")
        })?;
        if trial.status.success() {
            return if trial.answer.is_empty() { Ok(()) } else { Err(trial.answer) };
        }
        let words = trial.printed.lines().map(str::trim).find(|line| !line.is_empty());
        let words = words.unwrap_or("nothing printed").chars().take(SHOWN_CHARACTERS);
        let how = if trial.status.signal() == Some(libc::SIGALRM) { "hangs" } else { "crashes" };
        Err(format!(
            "{} {how} when it is loaded ({}; {}), so it was kept out of the process; install \
             another build of the driver",
            self.engine.display(),
            trial.status,
            String::from_iter(words)
        ))
    }
}
