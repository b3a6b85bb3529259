//! The traces to read, and the progress through them.

use std::{
    fs::{self, File, Metadata},
    io::{self, Read},
    os::{fd::AsFd as _, unix::fs::MetadataExt as _},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use acctrace_model::text::safe_path;
use acctrace_report::{Reader, Sink};
use anyhow::{anyhow, bail};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::{printer::status, screen};

/// Quick work shows no progress.
const PROGRESS_AFTER: Duration = Duration::from_millis(300);

pub(super) struct Inputs(Vec<(PathBuf, Metadata)>);

impl Inputs {
    /// Finds a mistyped name before any long work. The files are opened one at a time, later.
    pub(super) fn check(paths: Vec<PathBuf>) -> anyhow::Result<Self> {
        let mut inputs = Self(Vec::new());
        for path in paths {
            let about = if path == *"-" {
                open(&path).and_then(|file| file.metadata())
            } else {
                fs::metadata(&path)
            };
            let about = about.map_err(|error| cannot_open(&path, &error))?;
            if about.is_dir() {
                let (folder, example) = (safe_path(&path), safe_path(&path.join("*.jsonl")));
                bail!(
                    "cannot read {folder}: it is a directory; name the traces in it, as in {example}"
                );
            }
            match inputs.includes(&about) {
                true => status!("{} is given twice, and read once", name_of(&path)),
                false => inputs.0.push((path, about)),
            }
        }
        Ok(inputs)
    }

    pub(super) fn includes(&self, file: &Metadata) -> bool {
        self.0.iter().any(|(_, input)| (input.dev(), input.ino()) == (file.dev(), file.ino()))
    }

    pub(super) fn read(
        &self,
        reader: &mut Reader,
        sinks: &mut [&mut dyn Sink],
    ) -> anyhow::Result<()> {
        let sizes = self.0.iter().map(|(_, about)| about.is_file().then_some(about.len()));
        let mut progress = Progress::new(sizes.sum());
        for (path, _) in &self.0 {
            let file = open(path).map_err(|error| cannot_open(path, &error))?;
            let remarks = reader.read(Watched { file, progress: &mut progress }, sinks);
            let name = name_of(path);
            let remarks = remarks.map_err(|error| anyhow!("cannot read {name}: {error}"))?;
            for sentence in remarks.sentences() {
                progress.bar.suspend(|| status!("{name}: {sentence}"));
            }
        }
        Ok(())
    }
}

fn name_of(path: &Path) -> String {
    if path == "-" { "standard input".into() } else { safe_path(path) }
}

fn open(path: &Path) -> io::Result<File> {
    if path == "-" {
        io::stdin().as_fd().try_clone_to_owned().map(File::from)
    } else {
        File::open(path)
    }
}

fn cannot_open(path: &Path, error: &io::Error) -> anyhow::Error {
    let cure = match error.kind() {
        io::ErrorKind::PermissionDenied => "have its owner make it readable, with 'chmod a+r'",
        _ => "give a file that 'acctrace trace --json -o FILE' wrote",
    };
    anyhow!("cannot read {}: {error}; {cure}", name_of(path))
}

struct Progress {
    bar: ProgressBar,
    show_at: Option<Instant>,
}

impl Progress {
    fn new(total_bytes: Option<u64>) -> Self {
        let template = match total_bytes {
            Some(_) => "reading {wide_bar} {bytes} of {total_bytes}, {eta} left",
            None => "reading: {bytes} so far",
        };
        let bar = ProgressBar::with_draw_target(total_bytes, ProgressDrawTarget::hidden());
        ProgressStyle::with_template(template).into_iter().for_each(|style| bar.set_style(style));
        let show_at = screen::can_redraw(io::stderr()).then(|| Instant::now() + PROGRESS_AFTER);
        Self { bar, show_at }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

struct Watched<'a> {
    file: File,
    progress: &'a mut Progress,
}

impl Read for Watched<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(buffer)?;
        let Progress { bar, show_at } = self.progress;
        if show_at.take_if(|time| Instant::now() >= *time).is_some() {
            bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        bar.inc(count as u64);
        Ok(count)
    }
}
