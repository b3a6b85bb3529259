//! Makes a thread wait inside the probe until user space is ready for it.
//!
//! A signal would do the same, but SIGSTOP outlives a tracer that dies and every other signal can
//! be blocked. A wait leaves nothing behind: when nobody answers, the thread simply goes on.

use acctrace_abi::{
    Call, Counter, HEARTBEAT, HOLD_LIMIT_NS, LAUNCH, SILENCE_LIMIT_NS, SILENT_AT, Ticket, WAITING,
};
use aya_ebpf::{
    bindings::BPF_RB_FORCE_WAKEUP,
    helpers::generated::{bpf_copy_from_user_task, bpf_get_current_task_btf, bpf_loop},
};

use crate::{
    maps::{self, DOORBELL, PULSE, TICKETS},
    ring,
    task::{self, CAN_SLEEP, with_site},
};

/// The most that `bpf_loop` allows.
const MAX_ROUNDS: u32 = 1 << 23;
/// Makes a round last long enough for `MAX_ROUNDS` to outlast `HOLD_LIMIT_NS`.
const CHECKS_PER_ROUND: u32 = 64;

struct Wait {
    ticket: Ticket,
    readable_address: u64,
    heartbeat: u64,
    heartbeat_seen_ns: u64,
}

checked_apart! {
    /// Records a call, and with `wait` stays until user space has dealt with it. 0 when the ring
    /// has no room.
    fn record(call: *mut Call, fill: u64, wait: u64) -> u64 {
        with_site(call, |call, site| {
            let waits = wait != 0 && take_ticket(call.ticket());
            if waits {
                call.flags |= WAITING;
            }
            let recorded = ring::record(call, true, fill) as u64;
            let mut answered = 0;
            if waits {
                // A full doorbell is ringing already.
                let _ = DOORBELL.output::<u64>(&call.time_ns, BPF_RB_FORCE_WAKEUP as u64);
                answered = redeem(call.time_ns, call.tid as u64, call.stack_pointer, recorded);
            }
            if wait != 0 && recorded != 0 && answered == 0 && site.action == LAUNCH {
                maps::count(Counter::Unanswered, 1);
            }
            Some(recorded)
        })
    }
}

/// False when there is no point in waiting.
#[inline(always)]
pub(crate) fn take_ticket(ticket: Ticket) -> bool {
    CAN_SLEEP && pulse(HEARTBEAT) != pulse(SILENT_AT) && TICKETS.insert(ticket, 0, 0).is_ok()
}

checked_apart! {
    /// Waits for the ticket to go, if user space was told of it. Says whether user space took it.
    fn redeem(time_ns: u64, tid: u64, readable_address: u64, announced: u64) -> u64 {
        let (ticket, heartbeat) = (Ticket { time_ns, tid }, pulse(HEARTBEAT));
        let mut wait = Wait { ticket, readable_address, heartbeat, heartbeat_seen_ns: time_ns };
        if CAN_SLEEP && announced != 0 {
            // SAFETY: `round` takes a `Wait`, and `wait` outlives the loop.
            unsafe { bpf_loop(MAX_ROUNDS, round as *mut _, (&raw mut wait).cast(), 0) };
        }
        // Only one side can delete the ticket, so both agree on who won a close race.
        TICKETS.remove(wait.ticket).is_err() as u64
    }
}

/// Returns 1 to end the wait.
extern "C" fn round(_: u64, wait: &mut Wait) -> i64 {
    for _ in 0..CHECKS_PER_ROUND {
        if TICKETS.get_ptr(wait.ticket).is_none() {
            return 1;
        }
    }
    offer_processor(wait.readable_address);
    let (heartbeat, now) = (pulse(HEARTBEAT), task::now());
    if heartbeat != wait.heartbeat {
        wait.heartbeat = heartbeat;
        wait.heartbeat_seen_ns = now;
    } else if now - wait.heartbeat_seen_ns > SILENCE_LIMIT_NS {
        let _ = PULSE.set(SILENT_AT, heartbeat, 0);
        return 1;
    }
    if now - wait.ticket.time_ns > HOLD_LIMIT_NS { 1 } else { 0 }
}

/// BPF cannot sleep, but this helper's page walk reschedules, even on a kernel without preemption.
#[inline(always)]
fn offer_processor(readable_address: u64) {
    let mut byte = 0u8;
    let (to, from) = ((&raw mut byte).cast(), readable_address as *const _);
    // SAFETY: one byte is copied into `byte`.
    unsafe { bpf_copy_from_user_task(to, 1, from, bpf_get_current_task_btf(), 0) };
}

#[inline(always)]
fn pulse(slot: u32) -> u64 {
    // SAFETY: a reference into the map. Volatile, as user space changes it meanwhile.
    PULSE.get(slot).map_or(0, |value| unsafe { core::ptr::read_volatile(value) })
}
