//! The daemon's part in a call: it keeps its own ledger, and leaves a waiting thread to a guest.

use acctrace_abi::{self as abi, Call};
use acctrace_model::{api::Effect, operation::Entry, record::Record};

use super::Stream;
use crate::{
    decode,
    reader::Pieces,
    sites::{Role, Site},
};

impl Stream {
    pub(super) fn host_call(
        &mut self,
        mut call: Call,
        site: &Site,
        pieces: &Pieces,
        context: &acctrace_ledger::Call<'_>,
    ) {
        let awaits_return = self.shared.compiled[usize::from(call.site)].has(abi::AWAITS_RETURN);
        self.traps.count(&call, awaits_return);
        if self.guests.as_ref().is_some_and(|guests| guests.overlook(&call)) {
            self.shared.end_wait(call.ticket());
            return;
        }
        let launch = site.launch().map(|function| {
            let mut launch =
                decode::launch(&call, site, function, self.shared.unidentified.clone());
            self.ledger.identify(context, function.handle_type, &mut launch);
            launch
        });
        if launch.is_none() {
            if self.follow(&call, site, pieces, context) {
                call.flags |= abi::RETURNS_PROBED;
            }
            self.outbox.extend(entry(&call, site).map(Record::Entry));
        }
        let is_taken = self.guests.as_mut().is_some_and(|guests| {
            guests.pass_call(&call, pieces, launch.as_ref(), context.is_waiting)
        });
        // Its guest has just left, or it shares a row of the map with a guest's process.
        if context.is_waiting && !is_taken {
            let key = launch.as_ref().map(|_| self.key(&call));
            if let Some((ring, key)) = self.ring.as_mut().zip(key) {
                ring.verdicts.set(key, false, &[], None);
            }
            self.shared.end_wait(call.ticket());
        }
        self.outbox.extend(launch.map(Record::Launch));
    }

    pub(crate) fn tend_guests(&mut self) {
        if let Some((guests, ring)) = self.guests.as_mut().zip(self.ring.as_ref()) {
            guests.tend(&self.shared, &ring.verdicts);
        }
    }
}

fn entry(call: &Call, site: &Site) -> Option<Entry> {
    let Role::Follow(function) = site.role else { return None };
    let may_wait = matches!(
        function.effect,
        Effect::Sync | Effect::Copy { .. } | Effect::Allocate { .. } | Effect::Free { .. }
    );
    may_wait.then(|| Entry {
        time_ns: call.time_ns,
        pid: call.pid,
        tid: call.tid,
        backend: site.api.backend.name,
        api: site.name,
        stream: function.stream.and_then(|at| *decode::arguments(call).get(usize::from(at))?),
        frame: call.stack_pointer,
        return_address: call.words[abi::RETURN_WORD],
        is_followed: call.flags & abi::RETURNS_PROBED != 0,
    })
}
