//! The probes' side of `LaunchGate`.

use std::{
    os::fd::{AsFd as _, BorrowedFd},
    sync::Arc,
};

use acctrace_abi::{self as abi, HandleKey, HeldCall, Ticket};
use acctrace_model::gate::{HeldLaunch, LaunchGate, Verdict};
use aya::maps::{HashMap, MapData, RingBuf};
use zerocopy::{FromBytes as _, transmute};

use crate::{
    TracerError, decode,
    maps::{Shared, lock},
    monotonic_ns,
    program::BpfObject,
    sys::Plain,
};

pub struct ProbeGate {
    ring: RingBuf<MapData>,
    verdicts: HashMap<MapData, Plain<HandleKey>, Plain<abi::Verdict>>,
    shared: Arc<Shared>,
}

impl ProbeGate {
    pub(crate) fn take(object: &mut BpfObject, shared: Arc<Shared>) -> Result<Self, TracerError> {
        let (ring, verdicts) = (object.take_map("LAUNCH_HOLDS")?, object.take_map("VERDICTS")?);
        Ok(Self { ring, verdicts, shared })
    }
}

fn ticket(held: &HeldLaunch) -> Ticket {
    Ticket { time_ns: held.launch.time_ns, tid: held.launch.tid.into() }
}

impl LaunchGate for ProbeGate {
    fn ready(&self) -> BorrowedFd<'_> {
        self.ring.as_fd()
    }

    fn next_held(&mut self) -> Option<HeldLaunch> {
        let HeldCall { call, key, probe_address } =
            HeldCall::read_from_bytes(&self.ring.next()?).ok()?;
        let site = self.shared.sites.get(call.site)?;
        let function = site.launch()?;
        let kernel = lock(&self.shared.kernels).get(call.name_id);
        Some(HeldLaunch {
            launch: decode::launch(&call, site, function, kernel),
            handle_type: function.handle_type,
            probe_address,
            key: transmute!(key),
        })
    }

    fn is_waiting(&self, held: &HeldLaunch) -> bool {
        self.shared.is_waiting(ticket(held))
    }

    fn release(&mut self, held: &HeldLaunch) -> bool {
        self.shared.end_wait(ticket(held))
    }

    fn recall(&self, held: &HeldLaunch) -> Option<Verdict> {
        let Plain(verdict) = self.verdicts.get(&Plain(transmute!(held.key)), 0).ok()?;
        if verdict.expires_ns != 0 && verdict.expires_ns <= monotonic_ns() {
            return None;
        }
        let kernel = lock(&self.shared.kernels).kept(verdict.name_id)?;
        Some(Verdict { kernel, matches: verdict.matches != 0, expires: None })
    }

    fn remember(&mut self, held: &HeldLaunch, verdict: &Verdict) {
        let verdict = abi::Verdict {
            name_id: lock(&self.shared.kernels).id_of(&verdict.kernel),
            matches: verdict.matches.into(),
            retained: 0,
            expires_ns: verdict.expires.map_or(0, |after| monotonic_ns() + after.as_nanos() as u64),
        };
        // If this fails the handle stays unknown, and its next launch asks again.
        let _ = self.verdicts.insert(Plain(transmute!(held.key)), Plain(verdict), 0);
    }

    fn set_stopped_process(&mut self, pid: Option<u32>) {
        self.shared.configure(|config| config.stopped_pid = pid.unwrap_or(0));
    }

    fn disarm(&mut self) {
        self.shared.configure(|config| config.flags &= !(abi::HOLD_UNKNOWN | abi::HOLD_MATCH));
    }
}
