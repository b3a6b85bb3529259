//! Learns where a library build keeps the name in its handles, from handles whose names are known.
//!
//! This is for a runtime whose own name function cannot be followed. It spares all but the first
//! few handles a call in the process.

use acctrace_dry_run::DryRun;
use acctrace_model::{backend::HandleType, kernel::MAX_NAME_BYTES};
use acctrace_symbols::{AddressSpace, FileId};
use foldhash::HashMap;

use crate::{Call, book::thread_of, handles::Handles};

/// How far into an object a pointer is looked for.
const WORDS_SEARCHED: u64 = 48;
/// A way to the name must hold for this many different names.
const WITNESSES: usize = 3;
const MAX_SAMPLES: usize = 12;
const MAX_BUILDS: usize = 64;
/// An object begins with a tag or a pointer to its class, and relocation leaves these bits alone.
const MARK_BITS: u64 = 0xfff;

/// The offsets of the pointers to follow from a handle to its name.
type Path = Vec<u64>;

/// For each build, type of handle and mark: every path that held for all samples.
#[derive(Default)]
pub(crate) struct Offsets(HashMap<(FileId, usize, u64), Vec<Path>>);

impl Offsets {
    /// The name, if the handle bears the mark of those learned from and every path agrees on it.
    pub(crate) fn read(
        &mut self,
        call: &Call<'_>,
        space: &AddressSpace,
        handle_type: &'static HandleType,
        handles: &Handles,
        handle: u64,
    ) -> Option<String> {
        let thread = thread_of(call);
        let library = thread.open_mapped(space.mapping_at(call.probe_address)?).ok()?;
        let mut memory = DryRun::new(thread, space);
        let mark = memory.word(handle).ok()? & MARK_BITS;
        let key = (FileId::of(&library).ok()?, std::ptr::from_ref(handle_type).addr(), mark);

        let mut samples: Vec<(u64, &str)> = Vec::new();
        for (known, name) in handles.named(handle_type).take(16 * MAX_SAMPLES) {
            if samples.len() < MAX_SAMPLES
                && samples.iter().all(|(_, other)| *other != name)
                && memory.word(known).is_ok_and(|word| word & MARK_BITS == mark)
                && !call.history.released_since(call, known)
            {
                samples.push((known, name));
            }
        }
        if !self.0.contains_key(&key) && samples.len() < WITNESSES {
            return None;
        }
        if self.0.len() >= MAX_BUILDS {
            self.0.retain(|other, _| *other == key);
        }
        let paths = self.0.entry(key).or_insert_with(all_paths);
        for (known, name) in samples {
            let limit = name.len() + 1;
            paths.retain(|path| text_at(&mut memory, known, path, limit).as_deref() == Some(name));
        }
        // A longer path may lead through a neighbour that happens to be in the same state.
        let shortest = paths.iter().map(Vec::len).min()?;
        let mut names = (paths.iter().filter(|path| path.len() == shortest))
            .map(|path| text_at(&mut memory, handle, path, MAX_NAME_BYTES));
        let name = names.next()?.filter(|name| is_symbol(name))?;
        names.all(|other| other.as_ref() == Some(&name)).then_some(name)
    }
}

fn all_paths() -> Vec<Path> {
    let offsets = || (0..WORDS_SEARCHED).map(|word| word * 8);
    let through_another =
        offsets().flat_map(|first| offsets().map(move |second| vec![first, second]));
    offsets().map(|offset| vec![offset]).chain(through_another).collect()
}

fn text_at(memory: &mut DryRun<'_>, handle: u64, path: &Path, limit: usize) -> Option<String> {
    let address =
        path.iter().try_fold(handle, |at, offset| memory.word(at.checked_add(*offset)?).ok())?;
    String::from_utf8(memory.string(address, limit).ok()?).ok()
}

fn is_symbol(text: &str) -> bool {
    text.len() < MAX_NAME_BYTES
        && text.starts_with(|first: char| !first.is_ascii_digit())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_$.".contains(&byte))
}
