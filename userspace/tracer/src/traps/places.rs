//! Where one process has its traps.

use acctrace_abi::Cookie;
use acctrace_symbols::{AddressSpace, Mapping, ModuleCache, Process};
use foldhash::HashMap;

use crate::exits;

const MAX_CALLERS: usize = 256;

/// One load of a file's code. It stays the same when the process splits the mapping.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Loaded {
    inode: u64,
    /// Where the file's first byte would be.
    base: u64,
}

impl Loaded {
    pub fn of(mapping: &Mapping) -> Self {
        Self { inode: mapping.inode, base: mapping.range.start.wrapping_sub(mapping.offset) }
    }

    pub(super) fn address_of(self, offset: u64) -> u64 {
        self.base.wrapping_add(offset)
    }

    /// A trap in writable code could be read as data, or reach the file.
    fn holds(self, address: u64, code: &[Mapping]) -> bool {
        let is_it = |each: &Mapping| Self::of(each) == self && each.executable && !each.writable;
        code.iter().any(|each| each.range.contains(&address) && is_it(each))
    }
}

#[derive(Clone, Copy)]
pub(super) enum Role {
    Runtime(Cookie),
    Loader,
}

#[derive(Clone, Default)]
pub(super) struct Places {
    by_address: HashMap<u64, (Loaded, Role)>,
    /// By return address: the place behind it, if one can have a trap.
    callers: HashMap<u64, Option<(Loaded, u64)>>,
    /// The warden has exactly these.
    pub(super) are_planted: bool,
}

impl Places {
    /// Says whether any of the file offsets are in this load.
    pub(super) fn add(
        &mut self,
        (loaded, code): (Loaded, &[Mapping]),
        offsets: impl Iterator<Item = (u64, Role)>,
    ) -> bool {
        let addresses = offsets.map(|(offset, role)| (loaded.address_of(offset), (loaded, role)));
        let held: Vec<_> = addresses.filter(|(address, _)| loaded.holds(*address, code)).collect();
        self.are_planted &= held.is_empty();
        self.by_address.extend(held.iter().copied());
        !held.is_empty()
    }

    /// Drops those whose code is no longer mapped.
    pub(super) fn keep_within(&mut self, code: &[Mapping]) {
        let before = self.addresses().count();
        let is_mapped = |loaded: Loaded| code.iter().any(|each| Loaded::of(each) == loaded);
        self.by_address.retain(|_, (loaded, _)| is_mapped(*loaded));
        self.callers.retain(|_, caller| caller.is_some_and(|(loaded, _)| is_mapped(loaded)));
        self.are_planted &= self.addresses().count() == before;
    }

    pub(super) fn role_at(&self, address: u64) -> Option<Role> {
        self.by_address.get(&address).map(|(_, role)| *role)
    }

    pub(super) fn addresses(&self) -> impl Iterator<Item = u64> {
        self.by_address.keys().copied().chain(self.callers.values().flatten().map(|(_, at)| *at))
    }

    /// The place at which a return to `address` shows.
    pub(super) fn behind(&mut self, address: u64, tid: u32, files: &ModuleCache) -> Option<u64> {
        let find = || {
            let space = AddressSpace::read(Process(tid), files).ok()?;
            let (file, loaded) =
                (space.module_at(address)?, Loaded::of(space.mapping_at(address)?));
            let place = exits::after_call(file.elf(), address.wrapping_sub(file.bias))?;
            let place = place.wrapping_add(file.bias);
            (loaded.inode != 0 && loaded.holds(place, space.mappings())).then_some((loaded, place))
        };
        if !self.callers.contains_key(&address) && self.callers.len() < MAX_CALLERS {
            let found = find();
            self.are_planted &= found.is_none();
            self.callers.insert(address, found);
        }
        self.callers.get(&address)?.map(|(_, place)| place)
    }
}
