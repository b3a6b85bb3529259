//! The command files that connect gdb and lldb, and the folder that has them.

use std::{
    fs::{self, File, Permissions},
    hash::{BuildHasher as _, RandomState},
    io::{self, Write as _},
    os::unix::fs::{MetadataExt as _, OpenOptionsExt as _, PermissionsExt as _, fchown},
    path::{Path, PathBuf},
};

use acctrace_debugger::commands::Session;
use acctrace_symbols::AddressSpace;
use tempfile::TempDir;

use super::{Invitation, Shared, address::is_plain_path, facade};

/// Only acctrace can list it, or add to it. Its files are private.
pub(super) struct Folder {
    folder: TempDir,
    owner: Option<u32>,
}

impl Folder {
    pub(super) fn new(owner: Option<u32>, announce: impl Fn(&Path)) -> io::Result<Self> {
        let usual = Some(std::env::temp_dir()).filter(|it| it.to_str().is_some_and(is_plain_path));
        let name = format!("acctrace-{:016x}", RandomState::new().hash_one(0));
        let parent = usual.unwrap_or("/tmp".into());
        announce(&parent.join(&name));
        let folder = tempfile::Builder::new().prefix(&name).rand_bytes(0).tempdir_in(parent)?;
        fs::set_permissions(folder.path(), Permissions::from_mode(0o711))?;
        Ok(Self { folder, owner })
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(super) fn name_of<'a>(&self, path: &'a Path) -> Option<&'a str> {
        (path.parent() == Some(self.folder.path())).then(|| path.file_name()?.to_str())?
    }

    pub(super) fn write(&self, name: &str, contents: &[u8]) -> io::Result<PathBuf> {
        let mut file =
            File::options().write(true).create_new(true).mode(0o600).open(self.path(name))?;
        file.write_all(contents)?;
        fchown(&file, self.owner, None).map(|()| self.path(name))
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        // Listing it takes a descriptor, and the lack of those may be why the server ends.
        let is_gone = fs::remove_dir(self.folder.path()).is_ok();
        self.folder.disable_cleanup(is_gone);
    }
}

/// Whether each file of code is found here under the path that the process knows it by.
fn has_our_files(space: &AddressSpace) -> bool {
    let code = space.mappings().iter().filter(|each| each.executable && each.inode != 0);
    code.filter(|each| !each.path.starts_with("/memfd:")).all(|mapping| {
        let theirs = space.files().open_mapped(mapping).and_then(|file| file.metadata());
        let stamp = |about: fs::Metadata| (about.ino(), about.len(), about.mtime());
        theirs.is_err() || theirs.map(stamp).ok() == fs::metadata(&mapping.path).map(stamp).ok()
    })
}

impl Shared {
    pub(super) fn write_scripts(&self, session: &Session) -> io::Result<()> {
        let device = self.folder.write(facade::PROGRAM, &facade::program()?)?;
        let has_device = session.device_backend_name().is_some() || session.is_live();
        let device = Some(device.as_path()).filter(|_| has_device);
        let is_here = session.space().is_none_or(has_our_files);
        let program = session.space().map(|space| {
            let program = space.modules().into_iter().next().map(|(path, _)| path);
            program.filter(|path| is_here && path.to_str().is_some_and(is_plain_path))
        });
        let plan = Plan {
            invitation: &self.invitation,
            has_host: program.is_some(),
            program: program
                .flatten()
                .or((self.pid != 0).then(|| format!("/proc/{}/exe", self.pid).into())),
            root: (!is_here && self.pid != 0).then(|| format!("/proc/{}/root", self.pid)),
            is_here: is_here && self.invitation.host.is_local(),
            device,
            is_facade: !self.options.has_true_triple,
            starts_on_device: session.is_on_device(),
        };
        self.folder.write("connect.gdb", plan.for_gdb().as_bytes())?;
        self.folder.write("connect.lldb", plan.for_lldb().as_bytes()).map(drop)
    }
}

struct Plan<'a> {
    invitation: &'a Invitation,
    has_host: bool,
    program: Option<PathBuf>,
    /// Where the process's files are, unless they are ours.
    root: Option<String>,
    is_here: bool,
    /// The facade's program.
    device: Option<&'a Path>,
    is_facade: bool,
    starts_on_device: bool,
}

/// Either target may have moved while the other ran. The hook on `monitor` says which thread is chosen.
const GDB_SETTINGS: &str = "\
set may-call-functions off
set breakpoint pending on
set remotetimeout 60
set print thread-events off
define hook-stop
maintenance flush register-cache
end
define hook-monitor
eval \"thread apply %d -q -s echo\", $_thread
end
";

impl Plan<'_> {
    fn for_gdb(&self) -> String {
        let Invitation { host, device, .. } = self.invitation;
        let mut text =
            format!("{GDB_SETTINGS}set sysroot {}\n", if self.is_here { "/" } else { "target:" });
        if self.has_host {
            text += &format!("target remote {host}\n");
        }
        // gdb refuses an architecture that it does not know.
        if self.device.is_some() && self.is_facade {
            text += if self.has_host {
                "set $acctrace_thread = $_thread\nadd-inferior -no-connection\ninferior 2\n"
            } else {
                ""
            };
            text += &format!("target remote {device}\n");
            text += if self.has_host && !self.starts_on_device {
                "eval \"thread 1.%d\", $acctrace_thread\n"
            } else {
                ""
            };
        }
        text + "monitor info stop\n"
    }

    fn for_lldb(&self) -> String {
        let Invitation { host, device, .. } = self.invitation;
        let connect = "process connect --plugin gdb-remote";
        let mut text = String::from(
            "settings set plugin.process.gdb-remote.packet-timeout 60\n\
             command regex monitor 's/(.*)/process plugin packet monitor %1/'\n",
        );
        if self.has_host {
            text.extend(
                self.root
                    .iter()
                    .map(|root| format!("platform select remote-linux --sysroot {root}\n")),
            );
            text.extend(
                self.program
                    .iter()
                    .map(|it| format!("target create --no-dependents {}\n", it.display())),
            );
            text += &format!("{connect} {}\n", host.url());
        }
        if let Some(program) = self.device {
            text += &format!("target create {}\n", program.display());
            // Both would take the device's instructions for those of an x86-64.
            text += "settings set target.use-fast-stepping false\nsettings set stop-disassembly-display never\n";
            text += &format!("{connect} {}\n", device.url());
            text += if self.has_host && !self.starts_on_device { "target select 0\n" } else { "" };
        }
        text
    }
}
