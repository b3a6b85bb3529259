//! Keeps the breakpoints in the devices in line with those that are wanted.

use std::collections::{BTreeMap, BTreeSet};

use acctrace_helper::{Breakpoint, Outcome, Traps};

use super::Engine;
use crate::helper::live::{ffi::codes::adjust, gpu::asked};

/// A device, and an address of code there.
pub(super) type Site = (u32, u64);

#[derive(Default)]
pub(super) struct Breakpoints {
    /// acctrace's, by the address that the engine has made of each.
    pub(super) asked: BTreeMap<Site, Vec<Breakpoint>>,
    planted: BTreeSet<Site>,
    /// Those whose code was unloaded. It may be back at the same address before acctrace looks.
    homeless: Vec<Breakpoint>,
}

impl Breakpoints {
    pub(super) fn want_none(&mut self) {
        self.asked.clear();
        self.homeless.clear();
    }

    pub(super) fn are_planted(&self) -> bool {
        !self.planted.is_empty()
    }
}

impl Engine {
    pub(in crate::helper::live) fn set_traps(&mut self, traps: Traps) -> Outcome<()> {
        if !traps.watches.is_empty() {
            return Err(
                "NVIDIA's debugger API has no watchpoints; use 'break LOCATION if CONDITION'"
                    .into(),
            );
        }
        self.halt()?;
        let mut asked = BTreeMap::<_, Vec<_>>::new();
        for breakpoint in traps.breakpoints {
            // Code that has just been unloaded is on no device.
            for device in self.inspector.code.devices_at(breakpoint.address) {
                asked
                    .entry(self.site(device, breakpoint.address)?)
                    .or_default()
                    .push(breakpoint.clone());
            }
        }
        let earlier = std::mem::replace(&mut self.breakpoints.asked, asked);
        (self.finding, self.breakpoints.homeless) = (None, Vec::new());
        self.plant(None).inspect_err(|_| {
            self.breakpoints.asked = earlier;
            let _ = self.plant(None);
        })
    }

    /// The engine may have dropped a dead client's breakpoint, or that client have deleted it.
    pub(in crate::helper::live) fn unset_inherited(&self, address: u64) {
        for device in self.inspector.code.devices_at(address) {
            if let Ok((device, address)) = self.site(device, address) {
                let _ = self.api().unsetBreakpoint(device, address);
            }
        }
    }

    pub(super) fn site(&self, device: u32, address: u64) -> Outcome<Site> {
        let adjusted = |to: &mut _| {
            self.api().getAdjustedCodeAddress(device, address, to, adjust::CURRENT_ADDRESS)
        };
        Ok((device, asked(adjusted)?))
    }

    /// Those of `enter` and of a step.
    fn own_sites(&self) -> impl Iterator<Item = Site> {
        let entry = self.entry.iter().filter_map(|entry| entry.site());
        entry.chain(self.step.iter().flat_map(|step| step.stops.iter().copied()))
    }

    pub(super) fn is_trap(&self, site: Site) -> bool {
        self.breakpoints.asked.contains_key(&site) || self.own_sites().any(|own| own == site)
    }

    /// A warp moves off a breakpoint only while that is `lifted`. The devices must be suspended.
    pub(super) fn plant(&mut self, lifted: Option<Site>) -> Outcome<()> {
        let wanted = self.breakpoints.asked.keys().copied().chain(self.own_sites());
        let wanted = BTreeSet::from_iter(wanted.filter(|site| Some(*site) != lifted));
        let (api, planted) = (&self.inspector.gpu.api, &mut self.breakpoints.planted);
        let mut outcome = Ok(());
        for (device, address) in Vec::from_iter(planted.difference(&wanted).copied()) {
            match api.unsetBreakpoint(device, address) {
                Ok(()) => drop(planted.remove(&(device, address))),
                Err(failure) => outcome = Err(failure),
            }
        }
        for (device, address) in Vec::from_iter(wanted.difference(planted).copied()) {
            let refused =
                |failure| format!("there can be no breakpoint at {address:#x}: {failure}");
            api.setBreakpoint(device, address).map_err(refused)?;
            planted.insert((device, address));
        }
        Ok(outcome?)
    }

    /// acctrace has seen the present code, so its breakpoints are meant for that.
    pub(super) fn plant_in_new_code(&mut self) -> Outcome<()> {
        if self.breakpoints.homeless.is_empty() {
            return self.plant(None);
        }
        let Breakpoints { asked, homeless, .. } = &self.breakpoints;
        let breakpoints = asked.values().flatten().chain(homeless).cloned().collect();
        self.set_traps(Traps { breakpoints, ..Traps::default() })
    }

    /// Other code may come to have those addresses.
    pub(super) fn drop_breakpoints_without_code(&mut self) {
        let (code, api) = (&self.inspector.code, &self.inspector.gpu.api);
        let gone = self
            .breakpoints
            .asked
            .extract_if(.., |(device, at), _| !code.devices_at(*at).contains(device));
        for (site @ (device, address), breakpoints) in gone {
            self.breakpoints.homeless.extend(breakpoints);
            if self.breakpoints.planted.remove(&site) {
                // The engine may have dropped it already.
                let _ = api.unsetBreakpoint(device, address);
            }
        }
    }
}
