//! Output files that appear whole or not at all, and never in the place of a trace.

use std::{
    fs::{self, File, Permissions},
    io::{self, BufWriter, Read as _, Write},
    os::{
        fd::{AsFd as _, AsRawFd as _},
        unix::fs::{OpenOptionsExt as _, PermissionsExt as _},
    },
    path::{Path, PathBuf},
};

use anyhow::{anyhow, bail, ensure};
use nix::{
    fcntl::{AT_FDCWD, AtFlags},
    unistd::{AccessFlags, access, linkat},
};
use tempfile::TempPath;

use super::inputs::{Inputs, shown};

const TRACE_START: &[u8] = br#"{"type":"header","format":"acctrace""#;
/// Names for files that are open already, maybe for appending.
const DESCRIPTORS: [&str; 4] = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"];

pub(super) struct Destination {
    file: File,
    name: String,
    option: &'static str,
    /// Not for a pipe or a device, which is written directly.
    staged: Option<Staged>,
}

struct Staged {
    target: PathBuf,
    /// Where the file system allows, the file has no name yet, so that Ctrl-C leaves nothing.
    temporary: Option<TempPath>,
}

/// Opens the file of each option that has one, so that a bad one is found before any long work.
pub(super) fn open_all<const N: usize>(
    wanted: [(&'static str, Option<PathBuf>); N],
    inputs: &Inputs,
) -> anyhow::Result<[Option<Destination>; N]> {
    let mut opened = [const { None::<Destination> }; N];
    for (place, (option, path)) in wanted.into_iter().enumerate() {
        let Some(path) = path else { continue };
        protect_traces(option, &path, inputs)?;
        let name = shown(&path);
        let (file, staged) = create(&path).map_err(|error| {
            anyhow!("cannot write to {name}: {error}; choose another file with {option}")
        })?;
        let new = Destination { file, name, option, staged };
        let is_same = |old: &&Destination| new.target().is_some() && old.target() == new.target();
        if let Some(old) = opened.iter().flatten().find(is_same) {
            bail!(
                "{} and {option} both name {}; give each a file of its own",
                old.option,
                new.name
            );
        }
        opened[place] = Some(new);
    }
    Ok(opened)
}

fn protect_traces(option: &str, path: &Path, inputs: &Inputs) -> anyhow::Result<()> {
    ensure!(path != "-", "standard output has the summary; give {option} a file");
    let Some(about) = fs::metadata(path).ok().filter(fs::Metadata::is_file) else { return Ok(()) };
    let name = shown(path);
    ensure!(
        !inputs.includes(&about),
        "{option} would overwrite {name}, which is an input; choose another file"
    );
    // `--pprof *.jsonl` takes the first trace for the output.
    let mut start = [0; TRACE_START.len()];
    let _ = File::open(path).and_then(|mut file| file.read_exact(&mut start));
    ensure!(
        start != TRACE_START,
        "{option} would overwrite {name}, which is a trace; choose another file, or remove it first"
    );
    Ok(())
}

fn create(path: &Path) -> io::Result<(File, Option<Staged>)> {
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|about| !about.is_file())
        || DESCRIPTORS.iter().any(|start| path.starts_with(start))
    {
        return Ok((File::options().append(true).open(path)?, None));
    }
    let target = match &existing {
        // Renaming would replace even a file that is protected from writing.
        Some(_) => access(path, AccessFlags::W_OK).map(|()| path.canonicalize())??,
        None if path.as_os_str().as_encoded_bytes().ends_with(b"/") => {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        None => folder_of(path).canonicalize()?.join(path.file_name().unwrap_or_default()),
    };
    let folder = folder_of(&target);
    let (file, temporary) =
        match File::options().write(true).custom_flags(libc::O_TMPFILE).open(folder) {
            Ok(file) => (file, None),
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => return Err(error),
            Err(_) => {
                let as_usual = Permissions::from_mode(0o666);
                let named = temporary_names().permissions(as_usual).tempfile_in(folder)?;
                let (file, path) = named.into_parts();
                (file, Some(path))
            }
        };
    if let Some(about) = existing {
        // Some file systems have no modes.
        let _ = file.set_permissions(about.permissions());
    }
    Ok((file, Some(Staged { target, temporary })))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| *folder != "").unwrap_or(Path::new("."))
}

fn temporary_names() -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(".acctrace-");
    builder
}

impl Destination {
    pub(super) fn standard_output() -> io::Result<Self> {
        let file = io::stdout().as_fd().try_clone_to_owned()?.into();
        Ok(Self { file, name: "standard output".into(), option: "-o", staged: None })
    }

    pub(super) fn file(&self) -> &File {
        &self.file
    }

    fn target(&self) -> Option<&Path> {
        self.staged.as_ref().map(|staged| &*staged.target)
    }

    pub(super) fn write(
        self,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> anyhow::Result<()> {
        let mut buffered = BufWriter::new(&self.file);
        let written = fill(&mut buffered).and_then(|()| buffered.flush());
        drop(buffered);
        self.conclude(written)
    }

    /// Puts the file in its place if all of it was written. A reader that has left is no error.
    pub(super) fn conclude(self, written: io::Result<()>) -> anyhow::Result<()> {
        let Self { file, name, option, staged } = self;
        match written.and_then(|()| staged.map_or(Ok(()), |staged| staged.commit(&file))) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(anyhow!(
                "cannot write to {name}: {error}; make room, or choose another file with {option}"
            )),
            _ => Ok(()),
        }
    }
}

impl Staged {
    fn commit(self, file: &File) -> io::Result<()> {
        file.sync_data()?;
        let temporary = match self.temporary {
            Some(path) => path,
            None => {
                let unnamed = format!("/proc/self/fd/{}", file.as_raw_fd());
                let follow = AtFlags::AT_SYMLINK_FOLLOW;
                let link = |name: &Path| Ok(linkat(AT_FDCWD, &*unnamed, AT_FDCWD, name, follow)?);
                temporary_names().make_in(folder_of(&self.target), link)?.into_temp_path()
            }
        };
        Ok(temporary.persist(self.target)?)
    }
}
