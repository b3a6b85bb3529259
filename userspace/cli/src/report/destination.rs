//! Output files that appear whole or not at all, and never in the place of a trace.

use std::{
    fs::{self, File},
    io::{self, BufWriter, Read as _, Write},
    os::fd::AsFd as _,
    path::{Path, PathBuf},
};

use acctrace_model::text::safe_path;
use acctrace_saved::Staged;
use anyhow::{anyhow, bail, ensure};
use nix::unistd::{AccessFlags, access};

use super::inputs::Inputs;

const USUAL_MODE: u32 = 0o666;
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

/// Opens the file of each option that has one, so that a bad one is found before any long work.
pub(super) fn open_all<const N: usize>(
    wanted: [(&'static str, Option<PathBuf>); N],
    inputs: &Inputs,
) -> anyhow::Result<[Option<Destination>; N]> {
    let mut opened = [const { None::<Destination> }; N];
    for (place, (option, path)) in wanted.into_iter().enumerate() {
        let Some(path) = path else { continue };
        protect_traces(option, &path, inputs)?;
        let name = safe_path(&path);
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
    let name = safe_path(path);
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
        None => Staged::folder_of(path).canonicalize()?.join(path.file_name().unwrap_or_default()),
    };
    let staged = Staged::create(&target, USUAL_MODE)?;
    if let Some(about) = existing {
        // Some file systems have no modes.
        let _ = staged.file().set_permissions(about.permissions());
    }
    Ok((staged.file().try_clone()?, Some(staged)))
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
        self.staged.as_ref().map(Staged::path)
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
        let Self { name, option, staged, .. } = self;
        match written.and_then(|()| staged.map_or(Ok(()), Staged::commit)) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(anyhow!(
                "cannot write to {name}: {error}; make room, or choose another file with {option}"
            )),
            _ => Ok(()),
        }
    }
}
