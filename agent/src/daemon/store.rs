//! The state folder: histories and snapshots, within limits of size, number and age.
//!
//! A file gets its name only when it is whole and on the disk. A history that cannot be written
//! stays in memory, and is tried again.

use std::{
    collections::BTreeMap,
    fs::{self, DirBuilder, File},
    io::{self, Read as _, Write as _},
    os::unix::fs::{DirBuilderExt as _, OpenOptionsExt as _},
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::{Duration, SystemTime},
};

use acctrace_model::{
    history::{HISTORY_VERSION, History},
    sync::lock,
};
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use serde::{Deserialize, Serialize};

use super::config::Retention;

const HISTORIES: &str = "history";
const SNAPSHOTS: &str = "snapshots";
const UNFINISHED: &str = "unfinished";
const MAX_FILES: usize = 2048;
/// Above a history whose streams are all full of graphs with the longest names.
const MAX_HISTORY_BYTES: u64 = 256 << 20;
const MAX_UNSAVED: usize = 512;
const RETRY_PERIOD: Duration = Duration::from_secs(5);

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Stored<T> {
    History(T),
}

struct Kept {
    bytes: u64,
    modified: SystemTime,
    /// The history of a process that ended well, which is the first to go.
    is_dull: bool,
}

#[derive(Default)]
struct Shelf {
    limits: Retention,
    /// By their paths within the folder.
    files: BTreeMap<String, Kept>,
    unsaved: BTreeMap<String, Arc<History>>,
    failures: u64,
    dropped: u64,
}

pub(super) struct Store {
    folder: PathBuf,
    shelf: Mutex<Shelf>,
    bell: (Sender<()>, Receiver<()>),
    /// Only one writes at a time.
    writing: Mutex<()>,
}

pub(super) struct Usage {
    pub(super) bytes: u64,
    pub(super) failures: u64,
    pub(super) dropped: u64,
}

fn name_of(history: &History) -> String {
    let History { pid, boot_id, start_ticks, .. } = history;
    format!("{HISTORIES}/{pid}-{boot_id:.8}-{start_ticks}.json")
}

fn is_dull(history: &History) -> bool {
    let ended_well = history.end.as_ref().is_some_and(|end| !end.crashed && end.signal.is_none());
    ended_well
        && history.last_error.is_none()
        && history.fault.is_none()
        && history.waits.is_empty()
}

impl Store {
    pub(super) fn open(folder: &Path, limits: Retention) -> io::Result<Self> {
        let (bell, writing) = (crossbeam_channel::bounded(1), Mutex::default());
        let shelf = Shelf { limits, ..Shelf::default() }.into();
        let store = Self { folder: folder.into(), shelf, bell, writing };
        let _ = fs::remove_file(folder.join(UNFINISHED));
        for part in [HISTORIES, SNAPSHOTS] {
            DirBuilder::new().recursive(true).mode(0o700).create(folder.join(part))?;
            for entry in fs::read_dir(folder.join(part))?.flatten() {
                let name = format!("{part}/{}", entry.file_name().display());
                let is_dull = part == HISTORIES && store.read(&name).is_ok_and(|it| is_dull(&it));
                store.note_file(name, is_dull);
            }
        }
        Ok(store)
    }

    fn note_file(&self, name: String, is_dull: bool) {
        let Ok(about) = self.folder.join(&name).symlink_metadata() else { return };
        let (bytes, modified) = (about.len(), about.modified().unwrap_or(SystemTime::UNIX_EPOCH));
        lock(&self.shelf).files.insert(name, Kept { bytes, modified, is_dull });
    }

    pub(super) fn set_limits(&self, limits: Retention) {
        lock(&self.shelf).limits = limits;
        let _ = self.bell.0.try_send(());
    }

    /// It never waits for the disk.
    pub(super) fn put(&self, history: History) {
        let shelf = &mut *lock(&self.shelf);
        shelf.unsaved.insert(name_of(&history), history.into());
        if shelf.unsaved.len() > MAX_UNSAVED {
            let least = shelf.unsaved.iter().min_by_key(|(_, it)| (!is_dull(it), it.time_ns));
            least.map(|(name, _)| name.clone()).map(|name| shelf.unsaved.remove(&name));
            shelf.dropped += 1;
        }
        let _ = self.bell.0.try_send(());
    }

    fn read(&self, name: &str) -> Result<History, String> {
        let (path, mut bytes) = (self.folder.join(name), Vec::new());
        File::open(&path)
            .and_then(|file| file.take(MAX_HISTORY_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        if bytes.len() as u64 > MAX_HISTORY_BYTES {
            return Err(format!("{} has more than 256 MiB; delete it", path.display()));
        }
        match serde_json::from_slice::<Stored<History>>(&bytes) {
            Ok(Stored::History(it)) if it.version <= HISTORY_VERSION => Ok(it),
            Ok(_) => Err(format!("{} is of a later format; upgrade acctrace", path.display())),
            Err(error) => Err(format!("{} is damaged: {error}; delete it", path.display())),
        }
    }

    /// What an earlier daemon has saved of the same process.
    pub(super) fn earlier(&self, fresh: &History) -> Option<History> {
        let (name, shelf) = (name_of(fresh), lock(&self.shelf));
        let (unsaved, is_kept) =
            (shelf.unsaved.get(&name).cloned(), shelf.files.contains_key(&name));
        drop(shelf);
        unsaved.map(Arc::unwrap_or_clone).or_else(|| is_kept.then(|| self.read(&name).ok())?)
    }

    /// Those of all processes that have had the pid.
    pub(super) fn find(&self, pid: u32) -> Vec<Result<History, String>> {
        let (prefix, shelf) = (format!("{HISTORIES}/{pid}-"), lock(&self.shelf));
        let unsaved = shelf.unsaved.iter().filter(|(name, _)| name.starts_with(&prefix));
        let mut found = Vec::from_iter(unsaved.map(|(_, it)| Ok(History::clone(it))));
        let is_only_kept =
            |name: &&String| name.starts_with(&prefix) && !shelf.unsaved.contains_key(*name);
        let kept = Vec::from_iter(shelf.files.keys().filter(is_only_kept).cloned());
        drop(shelf);
        found.extend(kept.iter().map(|name| self.read(name)));
        found
    }

    /// `write` gets the path.
    pub(super) fn add_snapshot<E>(
        &self,
        file_name: &str,
        write: impl FnOnce(&Path) -> Result<(), E>,
    ) -> Result<PathBuf, E> {
        let name = format!("{SNAPSHOTS}/{file_name}");
        let path = self.folder.join(&name);
        write(&path)?;
        self.note_file(name, false);
        let _ = self.bell.0.try_send(());
        Ok(path)
    }

    pub(super) fn usage(&self) -> Usage {
        let Shelf { files, failures, dropped, .. } = &*lock(&self.shelf);
        Usage {
            bytes: files.values().map(|it| it.bytes).sum(),
            failures: *failures,
            dropped: *dropped,
        }
    }

    /// Never returns. `warn` hears of the first of each run of failures.
    pub(super) fn keep_saving(&self, warn: impl Fn(String)) {
        let mut has_failed = false;
        while self.bell.1.recv_timeout(RETRY_PERIOD) != Err(RecvTimeoutError::Disconnected) {
            let failure = self.save().err();
            if let (Some(error), false) = (&failure, has_failed) {
                warn(format!(
                    "cannot write to {}: {error}; histories stay in memory until there is room",
                    self.folder.display()
                ));
            }
            has_failed = failure.is_some();
        }
    }

    pub(super) fn save(&self) -> io::Result<()> {
        let _turn = lock(&self.writing);
        let unsaved = lock(&self.shelf).unsaved.clone();
        let saved = unsaved.into_iter().try_for_each(|(name, history)| {
            self.write(&name, &history).inspect_err(|_| lock(&self.shelf).failures += 1)?;
            self.note_file(name.clone(), is_dull(&history));
            let unsaved = &mut lock(&self.shelf).unsaved;
            if unsaved.get(&name).is_some_and(|latest| Arc::ptr_eq(latest, &history)) {
                unsaved.remove(&name);
            }
            Ok(())
        });
        self.prune();
        saved
    }

    fn write(&self, name: &str, history: &History) -> io::Result<()> {
        let (unfinished, mut options) = (self.folder.join(UNFINISHED), File::options());
        let mut text = serde_json::to_vec(&Stored::History(history))?;
        text.push(b'\n');
        let mut file = options.write(true).create_new(true).mode(0o600).open(&unfinished)?;
        let written = file.write_all(&text).and_then(|()| file.sync_data());
        let named = written.and_then(|()| fs::rename(&unfinished, self.folder.join(name)));
        named.inspect_err(|_| _ = fs::remove_file(&unfinished))
    }

    fn prune(&self) {
        let mut shelf = lock(&self.shelf);
        let Shelf { files, limits, .. } = &mut *shelf;
        let is_old = |it: &Kept| it.modified.elapsed().is_ok_and(|age| age > limits.max_age.0);
        let mut going = Vec::from_iter(files.extract_if(.., |_, it| is_old(it)).map(|it| it.0));
        let mut bytes: u64 = files.values().map(|it| it.bytes).sum();
        while (bytes > limits.max_size.0 || files.len() > MAX_FILES)
            && let Some((name, least)) =
                files.iter().min_by_key(|(_, it)| (!it.is_dull, it.modified))
        {
            bytes -= least.bytes;
            going.push(name.clone());
            going.last().map(|name| files.remove(name));
        }
        drop(shelf);
        going.iter().for_each(|name| _ = fs::remove_file(self.folder.join(name)));
    }
}
