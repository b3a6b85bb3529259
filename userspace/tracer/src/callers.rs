//! Probes behind the calls of functions that can leave by a jump, so that their returns are seen.

use std::sync::Arc;

use acctrace_abi::{Call, Cookie, Place, RETURN_WORD};
use acctrace_symbols::{AddressSpace, ModuleCache, Process};
use foldhash::HashMap;

use crate::{Attachment, attach::Linker, exits, monotonic_ns};

const MAX_CALLERS_PER_PROCESS: usize = 256;
/// Leaves half of the links to the runtimes.
const MAX_LINKS: usize = acctrace_abi::MAX_LINKS as usize / 2;

struct Probed {
    since_ns: u64,
    attachment: Attachment,
    /// Another library may come to have this address.
    inode: u64,
}

pub(crate) struct Callers {
    /// `None` once no more probes are wanted.
    linker: Option<Arc<Linker>>,
    files: ModuleCache,
    /// By pid and return address; `None` where no probe can go.
    processes: HashMap<u32, HashMap<u64, Option<Probed>>>,
    links: usize,
    retired: Vec<Attachment>,
}

impl Callers {
    pub(crate) fn new(linker: Arc<Linker>) -> Self {
        let (files, processes, links, retired) = Default::default();
        Self { linker: linker.can_filter.then_some(linker), files, processes, links, retired }
    }

    /// Whether this call's return will be seen. If its place is new, later ones will be.
    pub(crate) fn cover(&mut self, call: &Call, is_waiting: bool) -> bool {
        let address = call.words[RETURN_WORD];
        let known = self.processes.entry(call.pid).or_default();
        let space = || AddressSpace::read(Process(call.pid), &self.files).ok();
        if is_waiting && let Some(Some(probed)) = known.get(&address) {
            let inode = space().and_then(|space| Some(space.mapping_at(address)?.inode));
            if inode != Some(probed.inode) {
                self.retired.extend(
                    known.remove(&address).flatten().map(|old| retire(old, &mut self.links)),
                );
            }
        }
        if !known.contains_key(&address) && known.len() < MAX_CALLERS_PER_PROCESS {
            let linker = self.linker.as_ref().filter(|_| self.links < MAX_LINKS);
            let mut probed = linker.and_then(|linker| probe(linker, &space()?, call.pid, address));
            if let Some(probed) = &mut probed {
                self.links += 1;
                probed.since_ns = if is_waiting { call.time_ns } else { monotonic_ns() };
            }
            known.insert(address, probed);
        }
        known
            .get(&address)
            .and_then(Option::as_ref)
            .is_some_and(|probed| probed.since_ns <= call.time_ns)
    }

    /// The process has exited or executed at that time.
    pub(crate) fn forget(&mut self, pid: u32, time_ns: u64) {
        let Some(known) = self.processes.get_mut(&pid) else { return };
        let older = known
            .extract_if(|_, probed| probed.as_ref().is_none_or(|probed| probed.since_ns < time_ns));
        self.retired.extend(older.filter_map(|(_, probed)| Some(retire(probed?, &mut self.links))));
        if known.is_empty() {
            self.processes.remove(&pid);
        }
    }

    pub(crate) fn close(&mut self) {
        self.linker = None;
        for pid in self.processes.keys().copied().collect::<Vec<_>>() {
            self.forget(pid, u64::MAX);
        }
    }

    pub(crate) fn take_retired(&mut self) -> Vec<Attachment> {
        std::mem::take(&mut self.retired)
    }
}

fn retire(probed: Probed, links: &mut usize) -> Attachment {
    *links -= 1;
    probed.attachment.silence();
    probed.attachment
}

fn probe(linker: &Linker, space: &AddressSpace, pid: u32, address: u64) -> Option<Probed> {
    let file = space.module_at(address)?;
    let return_address = address.wrapping_sub(file.bias);
    let place = exits::after_call(file.elf(), return_address)?;
    let cookie = Cookie::at(Place::AfterCall, (place - return_address) as u8);
    let places = [(file.elf().code_offset(place)?, cookie.0)];
    // The address is the process's own word, so the probe must be in no other process.
    let attachment = linker.link(false, &file.elf().path()?, &places, Some(pid), Some(pid)).ok()?;
    Some(Probed { since_ns: 0, attachment, inode: space.mapping_at(address)?.inode })
}
