//! The namespaces and the root folder of a target.

use std::{fs::File, io, os::fd::AsFd as _};

use acctrace_symbols::{FileId, Process};
use anyhow::{Context as _, anyhow};
use nix::{
    fcntl::{OFlag, openat},
    sys::stat::Mode,
    unistd::{chroot, fchdir, getppid},
};

use super::sys;

const NAMESPACES: [&str; 7] = ["cgroup", "ipc", "uts", "net", "pid", "mnt", "user"];

/// A thread's folder in /proc. Once the thread has ended it is empty, whoever gets its number.
pub(super) struct Thread(File);

impl Thread {
    fn open(&self, entry: &str, flags: OFlag) -> io::Result<File> {
        Ok(openat(&self.0, entry, flags | OFlag::O_CLOEXEC, Mode::empty())?.into())
    }

    pub(super) fn memory(&self) -> io::Result<File> {
        self.open("mem", OFlag::O_RDWR)
    }

    pub(super) fn status(&self) -> io::Result<acctrace_symbols::Status> {
        acctrace_symbols::Status::read(self.open("status", OFlag::O_RDONLY)?)
    }
}

/// A process that has only inherited the target's number is not held by our parent's warden.
pub(super) fn held_thread(pid: u32) -> anyhow::Result<Thread> {
    let held = |tid: u32| {
        let thread = Thread(File::open(Process(pid).entry(&format!("task/{tid}"))).ok()?);
        let status = thread.status().ok().filter(|status| !status.has_exited())?;
        let parent = status.tracer()?.status().ok()?.number("PPid")?;
        (parent == getppid().as_raw() as u32).then_some(thread)
    };
    let found = Process(pid).threads().unwrap_or_default().into_iter().find_map(held);
    found.with_context(|| format!("process {pid} is not stopped any more"))
}

pub(super) struct Whereabouts {
    /// Those that are not ours.
    namespaces: Vec<(&'static str, File)>,
    root: File,
    has_other_root: bool,
}

impl Whereabouts {
    pub(super) fn of(thread: &Thread) -> anyhow::Result<Self> {
        let look = || -> io::Result<_> {
            let mut namespaces = Vec::new();
            for name in NAMESPACES {
                // A kernel may lack a kind.
                let Ok(ours) = File::open(format!("/proc/self/ns/{name}")) else { continue };
                let theirs = thread.open(&format!("ns/{name}"), OFlag::O_RDONLY)?;
                if FileId::of(&ours)? != FileId::of(&theirs)? {
                    namespaces.push((name, theirs));
                }
            }
            let root = thread.open("root", OFlag::O_PATH)?;
            Ok(Self { namespaces, has_other_root: !is_our_root(&root)?, root })
        };
        look().map_err(|error| anyhow!("cannot see the process's namespaces: {error}; use sudo"))
    }

    fn has_other(&self, kind: &str) -> bool {
        self.namespaces.iter().any(|(name, _)| *name == kind)
    }

    pub(super) fn has_other_files(&self) -> bool {
        self.has_other_root || self.has_other("mnt")
    }

    pub(super) fn has_other_pids(&self) -> bool {
        self.has_other("pid")
    }

    /// `take_ids` runs while ids still mean what they do here. Only children get the PID namespace.
    pub(super) fn enter(self, take_ids: impl FnOnce() -> anyhow::Result<()>) -> anyhow::Result<()> {
        let refused = |what: &str, error| {
            anyhow!(
                "cannot enter the process's {what}: {error}; run acctrace as root, and in a \
                 container with --privileged"
            )
        };
        take_ids()?;
        // Whoever is in there must not reach the host through this process.
        if self.has_other_files() || !self.namespaces.is_empty() {
            nix::sys::prctl::set_dumpable(false)?;
        }
        // Root may enter the others only before the user namespace, and its owner only after.
        let mut later = self.namespaces;
        later.retain(|(_, namespace)| sys::enter_namespace(namespace.as_fd()).is_err());
        for (name, namespace) in later {
            let what = format!("{name} namespace");
            sys::enter_namespace(namespace.as_fd()).map_err(|error| refused(&what, error))?;
        }
        if !is_our_root(&self.root)? {
            let entered = fchdir(&self.root).and_then(|()| chroot("."));
            entered.map_err(|error| refused("root folder", error))?;
        }
        Ok(())
    }
}

fn is_our_root(root: &File) -> io::Result<bool> {
    let ours = nix::fcntl::open("/", OFlag::O_PATH | OFlag::O_CLOEXEC, Mode::empty())?;
    Ok(FileId::of(root)? == FileId::of(&ours.into())?)
}
