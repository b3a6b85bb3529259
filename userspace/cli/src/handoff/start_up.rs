//! The command line with which a debugger attaches, sets its breakpoints and lets the launch go.

use std::path::Path;

use super::debuggers::Kind;

/// The loop's frame and the signal frame come before the program's own.
const FIRST_OWN_FRAME: u32 = 2;

pub(super) struct StartUp<'a> {
    pub(super) pid: u32,
    /// Each has passed `is_plain`.
    pub(super) breakpoints: &'a [String],
    /// The kernel has no name to break on.
    pub(super) breaks_at_any_kernel: bool,
    pub(super) held: Option<Held>,
    /// The process sees other files than we do.
    pub(super) has_own_root: bool,
    pub(super) has_own_pids: bool,
}

pub(super) struct Held {
    pub(super) tid: u32,
    /// gdb has no name for a thread's id, but this register tells threads apart too.
    pub(super) fs_base: u64,
    pub(super) release_address: u64,
}

/// Whether a name can stand between quotes, in any debugger's commands, and stay a name.
pub(super) fn is_plain(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|each| each.is_alphanumeric() || "_.$".contains(each))
}

impl StartUp<'_> {
    /// gdb writes to `report` when it is through, whether or not it could attach.
    pub(super) fn arguments(&self, kind: Kind, report: Option<&Path>) -> Vec<String> {
        let (first, flag, commands) = match kind {
            Kind::Lldb => (self.lldb_options(), "-o", self.lldb_commands()),
            _ => (vec!["-q".into()], "-ex", self.gdb_commands(kind, report)),
        };
        let commands = commands.into_iter().flat_map(|command| [flag.into(), command]);
        first.into_iter().chain(["-p".into(), self.pid.to_string()]).chain(commands).collect()
    }

    /// `with` leaves the user's settings alone, and needs gdb 9.
    fn gdb_commands(&self, kind: Kind, report: Option<&Path>) -> Vec<String> {
        let in_c = |command: String| format!("with language c -- {command}");
        let pending = "with breakpoint pending on -- break -qualified -function";
        let mut commands =
            Vec::from_iter(self.breakpoints.iter().map(|name| format!("{pending} '{name}'")));
        if self.breaks_at_any_kernel && kind == Kind::CudaGdb {
            commands.push("set cuda break_on_launch application".into());
        }
        if let Some(Held { fs_base, release_address, .. }) = self.held {
            let find = format!("$held_thread = $fs_base == {fs_base:#x} ? $_thread : $held_thread");
            commands.push(in_c(format!("set var *(int *){release_address:#x} = 1")));
            commands.extend(report.map(|path| in_c(format!("append value {} 1", path.display()))));
            commands.extend([
                in_c(format!("thread apply all -q -s set var {find}")),
                "thread $held_thread".into(),
                format!("frame {FIRST_OWN_FRAME}"),
            ]);
        }
        commands
    }

    /// gdb enters the mount namespace by itself.
    fn lldb_options(&self) -> Vec<String> {
        let folder = format!("/proc/{}", self.pid);
        let commands = [
            format!("target create {folder}/exe"),
            format!("target modules search-paths add / {folder}/root/"),
        ];
        let needed = commands.into_iter().filter(|_| self.has_own_root);
        needed.flat_map(|command| ["-O".into(), command]).collect()
    }

    fn lldb_commands(&self) -> Vec<String> {
        let set = |name| format!("breakpoint set --name '{name}'");
        let mut commands = Vec::from_iter(self.breakpoints.iter().map(set));
        // There its own SIGSTOPs have no sender, so it takes them for the program's.
        if self.has_own_pids {
            commands.push("process handle SIGSTOP --pass false --stop false --notify false".into());
        }
        if let Some(Held { tid, release_address, .. }) = self.held {
            commands.extend([
                format!("memory write --size 4 {release_address:#x} 1"),
                format!("thread select --thread-id {tid}"),
                format!("frame select --relative {FIRST_OWN_FRAME}"),
            ]);
        }
        commands
    }
}
