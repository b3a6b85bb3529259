//! Between the editor's files and those that the debug information names.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    fs::File,
    io::Read as _,
    path::{Path, PathBuf},
};

use acctrace_symbols::{AddressSpace, Process};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Answer;

const MAX_SOURCE_BYTES: u64 = 4 << 20;
const MAX_KEPT_TEXTS: usize = 64;

pub(super) struct Sources {
    /// From a folder at build time to the editor's.
    folders: BTreeMap<PathBuf, PathBuf>,
    first_line: u32,
    /// Those in which the editor has had breakpoints.
    edited: BTreeSet<PathBuf>,
    known: HashMap<String, Value>,
    /// Of files that only the process can see, by reference less one.
    texts: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Reference {
    source_reference: usize,
}

fn read(file: std::io::Result<File>) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    file.ok()?.take(MAX_SOURCE_BYTES).read_to_end(&mut bytes).ok().map(|_| bytes)
}

/// It opens only regular files.
fn read_ours(path: &Path) -> Option<Vec<u8>> {
    read(Process::own().open_path(path))
}

/// Whether the editor's file has the text of the process's.
pub(super) fn is_copy(space: &AddressSpace, theirs: &str, ours: &Path) -> bool {
    let texts = read(space.files().open_path(theirs.as_ref())).zip(read_ours(ours));
    texts.is_some_and(|(theirs, ours)| theirs.trim_ascii_end() == ours.trim_ascii_end())
}

fn moved<'a>(
    path: &Path,
    mut folders: impl Iterator<Item = (&'a PathBuf, &'a PathBuf)>,
) -> PathBuf {
    folders
        .find_map(|(from, to)| Some(to.join(path.strip_prefix(from).ok()?)))
        .unwrap_or(path.into())
}

impl Sources {
    pub(super) fn new(folders: BTreeMap<PathBuf, PathBuf>, first_line: u32) -> Self {
        let (edited, known, texts) = Default::default();
        Self { folders, first_line, edited, known, texts }
    }

    pub(super) fn shown_line(&self, line: u32) -> u32 {
        (line + self.first_line).saturating_sub(1)
    }

    pub(super) fn own_line(&self, shown: u32) -> u32 {
        shown.saturating_add(1 - self.first_line)
    }

    pub(super) fn compiled_path(&self, path: &Path) -> String {
        moved(path, self.folders.iter().rev().map(|(built, ours)| (ours, built)))
            .to_string_lossy()
            .into()
    }

    pub(super) fn note(&mut self, path: &Path) {
        if self.edited.insert(path.into()) {
            self.known.retain(|_, source| source.get("sourceReference").is_some());
        }
    }

    pub(super) fn describe(&mut self, space: &AddressSpace, file: &str) -> Value {
        if let Some(source) = self.known.get(file) {
            return source.clone();
        }
        let mapped = moved(file.as_ref(), self.folders.iter().rev());
        let copy = || self.edited.iter().find(|path| is_copy(space, file, path)).cloned();
        let path = if self.edited.contains(&mapped) { mapped } else { copy().unwrap_or(mapped) };
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let mut source = json!({"name": name, "path": path.to_string_lossy()});
        if !path.is_file() {
            match read(space.files().open_path(file.as_ref()))
                .filter(|_| self.texts.len() < MAX_KEPT_TEXTS)
            {
                Some(text) => {
                    self.texts.push(String::from_utf8_lossy(&text).into());
                    source["sourceReference"] = self.texts.len().into();
                }
                None => source["presentationHint"] = "deemphasize".into(),
            }
        }
        self.known.entry(file.into()).or_insert(source).clone()
    }

    pub(super) fn contents(&self, Reference { source_reference }: Reference) -> Answer {
        let text = self.texts.get(source_reference.wrapping_sub(1));
        Ok(json!({"content": text.ok_or("this source file was not found; set \"sourceMap\"")?}))
    }
}
