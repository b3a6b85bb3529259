//! A process whose threads all stay under ptrace, and the traps in it.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
};

use acctrace_symbols::Process;

use super::{
    Code, DebugRegisters, Original,
    code::{INT3, trap},
    debug_registers::Slot,
};
use crate::{Owner, PlantError, Traps};

/// A trap is remembered after it was taken out: a thread or a forked child may have met it.
#[derive(Clone, Copy)]
struct Site {
    original: Original,
    is_planted: bool,
    /// While it stays wanted, other code at its address must not get it.
    is_wanted: bool,
}

/// Which owners' traps are in the code now.
pub(super) type Active = [bool; 2];

pub(super) struct Followed {
    pub(super) code: Code,
    /// By owner. With none left, the threads are on their way out of ptrace.
    wanted: [Option<Traps>; 2],
    sites: BTreeMap<u64, Site>,
    /// What each thread is to have.
    pub(super) debug: DebugRegisters,
    /// The thread that is passing a trap. One does so at a time.
    pub(super) passer: Option<u32>,
    /// The trap that is out for the moment, so that `passer` can run the instruction in place.
    opened: Option<u64>,
    /// Where instructions are run out of place; found on first use.
    pub(super) scratch: Option<u64>,
    /// The failures that are known to the owners.
    pub(super) failed: BTreeSet<u64>,
    /// Code that never faults on purpose.
    pub(super) strict_code: Vec<std::ops::Range<u64>>,
}

impl Followed {
    pub(super) fn open(thread: Process) -> io::Result<Self> {
        let (wanted, sites, debug, passer, opened, scratch, failed) = Default::default();
        Ok(Self {
            code: Code::open(thread)?,
            wanted,
            sites,
            debug,
            passer,
            opened,
            scratch,
            failed,
            strict_code: Vec::new(),
        })
    }

    /// A forked copy of this process, with no trap in it.
    pub(super) fn clean_copy(&self, child: Process) -> io::Result<Self> {
        let copy =
            Self { scratch: self.scratch, failed: self.failed.clone(), ..Self::open(child)? };
        self.originals().for_each(|(address, original)| copy.code.restore(address, original));
        Ok(copy)
    }

    pub(super) fn originals(&self) -> impl Iterator<Item = (u64, Original)> {
        self.sites.iter().map(|(address, site)| (*address, site.original))
    }

    pub(super) fn traps(&self, owner: Owner) -> Option<&Traps> {
        self.wanted[owner as usize].as_ref()
    }

    pub(super) fn want(&mut self, owner: Owner, mut traps: Option<Traps>) {
        traps.iter_mut().for_each(|traps| traps.code.sort_unstable());
        self.wanted[owner as usize] = traps;
    }

    pub(super) fn owners(&self) -> impl Iterator<Item = Owner> {
        Owner::ALL.into_iter().filter(|owner| self.traps(*owner).is_some())
    }

    pub(super) fn is_owned(&self) -> bool {
        self.owners().next().is_some()
    }

    pub(super) fn wants(&self, owner: Owner, address: u64) -> bool {
        self.traps(owner).is_some_and(|traps| traps.code.binary_search(&address).is_ok())
    }

    pub(super) fn is_planted(&self, address: u64) -> bool {
        self.sites.get(&address).is_some_and(|site| site.is_planted)
    }

    /// Whether a trap that a thread has met at `address` was ours.
    pub(super) fn explains(&self, address: u64) -> bool {
        let is_gone = || self.code.read(address) != Some([trap()]);
        self.sites.get(&address).is_some_and(|site| site.is_planted || is_gone())
    }

    /// The code as it would be without our traps.
    pub(super) fn instruction(&self, address: u64) -> Option<[u8; 15]> {
        let mut bytes: [u8; 15] = self.code.read(address)?;
        for (at, site) in self.sites.range(address..address.saturating_add(bytes.len() as u64)) {
            let byte = &mut bytes[(at - address) as usize];
            if site.is_planted && *byte == trap() {
                *byte = site.original.first();
            }
        }
        Some(bytes)
    }

    pub(super) fn open_site(&mut self, address: u64) {
        self.opened = Some(address);
        if let Some(site) = self.sites.get(&address).filter(|site| site.is_planted) {
            self.code.restore(address, site.original);
        }
    }

    pub(super) fn close_site(&mut self) {
        if let Some(address) = self.opened.take().filter(|address| self.is_planted(*address)) {
            let _ = self.plant(address);
        }
    }

    /// Brings the code and `debug` in line with what is wanted, and returns what cannot be had.
    pub(super) fn apply(&mut self, active: Active) -> Vec<(u64, PlantError)> {
        let in_force =
            || self.wanted.iter().zip(active).filter_map(|(t, on)| t.as_ref().filter(|_| on));
        let code: BTreeSet<u64> = in_force().flat_map(|traps| traps.code.clone()).collect();
        let mut slots: Vec<_> =
            in_force().flat_map(|traps| &traps.watches).map(|watch| Slot::Data(*watch)).collect();
        let unused: Vec<_> = self.sites.keys().copied().filter(|at| !code.contains(at)).collect();
        for address in unused {
            let is_wanted = Owner::ALL.into_iter().any(|owner| self.wants(owner, address));
            let Some(site) = self.sites.get_mut(&address) else { continue };
            site.is_wanted &= is_wanted;
            if std::mem::take(&mut site.is_planted) {
                self.code.restore(address, site.original);
            }
        }
        let mut failures = Vec::new();
        for address in code {
            match self.plant(address) {
                Ok(true) => {}
                Ok(false) => slots.push(Slot::Code(address)),
                Err(error) => failures.push((address, error)),
            }
        }
        self.debug = DebugRegisters::default();
        slots.retain(|slot| !self.debug.add(*slot));
        failures.extend(slots.iter().map(|slot| (slot.address(), PlantError::NoRegister)));
        failures
    }

    /// False where somebody else's trap is: a uprobe, as a rule.
    fn plant(&mut self, address: u64) -> Result<bool, PlantError> {
        let present = self.code.read(address).map(Original);
        let known = self.sites.get_mut(&address).filter(|site| site.is_wanted);
        let was_planted = known.as_ref().is_some_and(|site| site.is_planted);
        let earlier = known.map(|site| {
            site.is_planted = false;
            site.original
        });
        let present = present.ok_or(PlantError::NotWritable)?;
        let is_there = was_planted && present.first() == trap();
        let original = match earlier {
            Some(earlier) if !earlier.is_same_code(present) => return Err(PlantError::Replaced),
            Some(earlier) if is_there => earlier,
            _ if present.first() == INT3 || present.first() == trap() => return Ok(false),
            _ => present,
        };
        if !is_there && self.opened != Some(address) && !self.code.write(address, &[trap()]) {
            return Err(PlantError::NotWritable);
        }
        self.sites.insert(address, Site { original, is_planted: true, is_wanted: true });
        Ok(true)
    }
}
