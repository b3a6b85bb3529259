//! The kernel handles of one process, from creation to unload.

use std::sync::Arc;

use acctrace_model::{backend::HandleType, kernel::Kernel, selection::Selection};
use foldhash::HashMap;

use crate::Parameters;

/// When the table passes this, it starts afresh, and names are read from memory again.
const MAX_BYTES: usize = 128 << 20;
const MAX_SET_ARGUMENTS: usize = 1024;

#[derive(Clone, Default)]
pub(crate) enum Name {
    #[default]
    NotAsked,
    /// Programs register thousands of kernels that they never launch, so demangling waits.
    Raw {
        symbol: Arc<str>,
        source: &'static str,
    },
    Judged(Judged),
}

#[derive(Clone)]
pub(crate) struct Judged {
    pub(crate) kernel: Arc<Kernel>,
    pub(crate) matches: bool,
    /// Only a call in the process itself could name it.
    pub(crate) needs_call: bool,
    /// When to try again; `u64::MAX` for never.
    pub(crate) retry_ns: u64,
}

#[derive(Clone, Default)]
pub(crate) struct Handle {
    pub(crate) name: Name,
    pub(crate) module: Option<u64>,
    pub(crate) since_ns: u64,
    /// References beyond the first. An old handle may have more than this.
    retained: u32,
    pub(crate) parameters: Option<Arc<Parameters>>,
    /// Arguments that were set on the handle, by index.
    pub(crate) arguments: Vec<Option<SetArgument>>,
}

#[derive(Clone)]
pub(crate) struct SetArgument {
    pub(crate) size: u64,
    /// `None` when the call gave only a size.
    pub(crate) bytes: Option<Box<[u8]>>,
}

impl Handle {
    pub(crate) fn named(symbol: &str, source: &'static str, module: Option<u64>) -> Self {
        Self { name: Name::Raw { symbol: symbol.into(), source }, module, ..Self::default() }
    }

    pub(crate) fn symbol(&self) -> Option<&str> {
        match &self.name {
            Name::NotAsked => None,
            Name::Raw { symbol, .. } => Some(symbol),
            Name::Judged(judged) => judged.kernel.name().map(|name| &*name.symbol),
        }
    }

    fn bytes(&self) -> usize {
        let set = self.arguments.iter().flatten().filter_map(|set| set.bytes.as_deref());
        size_of::<Self>() + self.symbol().map_or(0, str::len) + set.map(<[u8]>::len).sum::<usize>()
    }
}

/// A type is known by its address.
type Key = (usize, u64);

fn key(handle_type: &'static HandleType, handle: u64) -> Key {
    (std::ptr::from_ref(handle_type).addr(), handle)
}

#[derive(Default)]
pub(crate) struct Handles {
    table: HashMap<Key, Handle>,
    /// Never less than what the table holds.
    bytes: usize,
}

impl Handles {
    pub(crate) fn get(&self, handle_type: &'static HandleType, handle: u64) -> Option<&Handle> {
        self.table.get(&key(handle_type, handle))
    }

    pub(crate) fn entry(
        &mut self,
        handle_type: &'static HandleType,
        handle: u64,
        now_ns: u64,
    ) -> &mut Handle {
        self.make_room(0);
        self.table.entry(key(handle_type, handle)).or_insert_with(|| {
            self.bytes += size_of::<Handle>();
            Handle { since_ns: now_ns, ..Handle::default() }
        })
    }

    /// The handle is new, whatever was at its address before.
    pub(crate) fn insert(
        &mut self,
        handle_type: &'static HandleType,
        handle: u64,
        new: Handle,
        now_ns: u64,
    ) {
        // Some programs look a kernel up in its module for each launch.
        let is_same = |old: &Handle| old.module == new.module && old.symbol() == new.symbol();
        if new.module.is_some() && self.get(handle_type, handle).is_some_and(is_same) {
            self.entry(handle_type, handle, now_ns).since_ns = now_ns;
            return;
        }
        self.make_room(new.bytes());
        self.table
            .insert(key(handle_type, handle), Handle { since_ns: now_ns, retained: 0, ..new });
    }

    pub(crate) fn set_argument(
        &mut self,
        (handle_type, handle): (&'static HandleType, u64),
        index: usize,
        value: SetArgument,
        now_ns: u64,
    ) {
        if index < MAX_SET_ARGUMENTS {
            self.make_room(value.bytes.as_ref().map_or(0, |bytes| bytes.len()));
            let arguments = &mut self.entry(handle_type, handle, now_ns).arguments;
            arguments.resize(arguments.len().max(index + 1), None);
            arguments[index] = Some(value);
        }
    }

    pub(crate) fn add_reference(&mut self, handle_type: &'static HandleType, handle: u64) {
        if let Some(known) = self.table.get_mut(&key(handle_type, handle)) {
            known.retained = known.retained.saturating_add(1);
        }
    }

    pub(crate) fn drop_reference(&mut self, handle_type: &'static HandleType, handle: u64) {
        match self.table.get_mut(&key(handle_type, handle)) {
            Some(Handle { retained: retained @ 1.., .. }) => *retained -= 1,
            _ => drop(self.table.remove(&key(handle_type, handle))),
        }
    }

    pub(crate) fn retain(&mut self, keep: impl Fn(&Handle) -> bool) {
        self.table.retain(|_, handle| keep(handle));
    }

    pub(crate) fn judge_again(&mut self, selection: &Selection) {
        for handle in self.table.values_mut() {
            if let Name::Judged(judged) = &mut handle.name {
                judged.matches = selection.matches(&judged.kernel);
            }
        }
    }

    /// Handles of one type whose names are known, each with its symbol.
    pub(crate) fn named(
        &self,
        handle_type: &'static HandleType,
    ) -> impl Iterator<Item = (u64, &str)> {
        let of_type =
            self.table.iter().filter(move |((kind, _), _)| *kind == key(handle_type, 0).0);
        of_type.filter_map(|((_, address), handle)| Some((*address, handle.symbol()?)))
    }

    fn make_room(&mut self, more: usize) {
        if self.bytes > MAX_BYTES {
            self.bytes = self.table.values().map(Handle::bytes).sum();
            if self.bytes > MAX_BYTES / 2 {
                *self = Self::default();
            }
        }
        self.bytes += more;
    }
}
