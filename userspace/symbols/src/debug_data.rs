//! What is known of a module beyond its own file, shared by all processes that map it.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use acctrace_model::sync::lock;

use crate::{DebugInfo, Elf, Module, Place, debug_file::Origin, memo::Memo};

/// Rises when debug files have been fetched, so that those who missed one look again.
pub(crate) static FETCHES: AtomicU64 = AtomicU64::new(1);

#[derive(Default)]
pub(crate) struct DebugData {
    pub(crate) separate: Option<Elf>,
    pub(crate) dwarf: Option<Arc<DebugInfo>>,
    /// The build id of a supplementary file that was not found.
    pub(crate) missing_supplement: Option<Vec<u8>>,
    pub(crate) places: Memo<u64, Vec<Place>>,
    pub(crate) callees: Memo<String, Option<u64>>,
}

/// A module's way to its files.
pub(crate) struct Finder {
    pub(crate) origin: Origin,
    /// `FETCHES` at the last search from this origin.
    pub(crate) searched: AtomicU64,
}

impl DebugData {
    fn find(elf: &Elf, origin: &Origin) -> Self {
        let has_dwarf = |elf: &Elf| elf.stored(".debug_info").is_some();
        let (separate, path) = (!has_dwarf(elf)).then(|| origin.debug_file(elf)).flatten().unzip();
        let (debug, path) = (separate.as_ref().unwrap_or(elf), path.unwrap_or(origin.path.clone()));
        let supplement = origin.supplement(debug, &path);
        let link = debug.supplement_link().filter(|_| supplement.is_none());
        let missing_supplement = link.map(|(_, id)| id.to_vec());
        let dwarf = has_dwarf(debug)
            .then(|| DebugInfo::new(debug, path, supplement.as_ref(), origin.clone()).into());
        Self { separate, dwarf, missing_supplement, ..Self::default() }
    }

    /// 3 when there is nothing more to find.
    fn completeness(&self) -> u8 {
        match &self.dwarf {
            Some(_) => 2 + u8::from(self.missing_supplement.is_none()),
            None => self.separate.is_some().into(),
        }
    }
}

impl Module {
    /// Another process may see a debug file that this one does not, so each searches once.
    pub(crate) fn debug_data(&self) -> Arc<DebugData> {
        let mut known = lock(&self.image.debug);
        let fetches = FETCHES.load(Ordering::Relaxed);
        if known.completeness() < 3
            && self.finder.searched.swap(fetches, Ordering::Relaxed) != fetches
        {
            let found = DebugData::find(self.elf(), &self.finder.origin);
            if found.completeness() > known.completeness() {
                *known = found.into();
            }
        }
        known.clone()
    }

    /// From the file itself or a separate one. This never uses the network.
    pub fn debug_info(&self) -> Option<Arc<DebugInfo>> {
        self.debug_data().dwarf.clone()
    }

    /// Whether the debug information refers to a file of dwz's that was not found.
    pub fn lacks_supplement(&self) -> bool {
        self.debug_data().missing_supplement.is_some()
    }

    /// Asks the separate debug file, which has more symbols, and then the module's own.
    pub(crate) fn in_either_file<T>(&self, mut ask: impl FnMut(&Elf) -> Option<T>) -> Option<T> {
        self.debug_data().separate.as_ref().and_then(&mut ask).or_else(|| ask(self.elf()))
    }
}
