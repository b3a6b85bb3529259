//! What a stop among traps means, and who is to hear of it.

use super::{Code, Server, code::trap_code, debug_registers::Slot, signals::is_fatal};
use crate::{Cause, Event, Motion, Owner, Registers, Traps, sys, tracee::State};

const TRACE_FLAG: u64 = 1 << 8;
/// In the `ucontext_t` that a handler gets.
const SAVED_FLAGS_OFFSET: u64 = 176;
/// The `si_code` with which a step into a signal handler is reported.
const ENTERED_HANDLER: i32 = libc::SIGTRAP;

/// A SIGTRAP of our own making.
#[derive(Default)]
struct OurTrap {
    at_breakpoint: bool,
    has_stepped: bool,
    in_handler: bool,
    hits: Vec<Slot>,
}

impl Server {
    pub(super) fn on_stop_among_traps(&mut self, tid: u32, mut registers: Registers) {
        let trap = self.take_our_trap(tid, &mut registers);
        let Some(thread) = self.threads.get_mut(&tid) else { return };
        let Some(process) = self.followed.get_mut(&thread.host) else { return };
        let OurTrap { at_breakpoint, mut has_stepped, in_handler, hits } = trap.unwrap_or_default();
        if let Some(detour) = thread.detour.take() {
            // An instruction that enters the kernel is over only when it comes back.
            let is_past = detour.end(process, tid, &mut registers) || has_stepped;
            has_stepped = is_past && thread.tracee.state != State::AtSystemCall;
            thread.passing.take_if(|_| is_past);
        }
        let (address, pid) = (registers.rip, thread.tracee.pid);
        let range = if let Motion::Step(range) = &thread.motion { Some(range) } else { None };
        let has_stepped = has_stepped && range.is_some();
        let has_arrived = at_breakpoint
            || hits.contains(&Slot::Code(address))
            || (has_stepped && !registers.is_in_system_call());
        let watches =
            hits.iter().filter_map(|hit| if let Slot::Data(w) = hit { Some(*w) } else { None });
        let watches: Vec<_> = watches.collect();
        let meets = |owner| has_arrived && process.wants(owner, address);
        let is_bad_access = |number| {
            [libc::SIGSEGV, libc::SIGBUS].contains(&number)
                && process.strict_code.iter().any(|code| code.contains(&address))
                && sys::fault_address(tid).is_some()
        };
        let cause = match thread.tracee.state {
            State::AtSignal(number) if is_bad_access(number) || is_fatal(tid, number) => {
                Some(Cause::Signal { number, address: sys::fault_address(tid) })
            }
            State::AtSignal(libc::SIGINT)
                if process.traps(Owner::Session).is_some_and(|traps| traps.ctrl_c)
                    && sys::signal_code(tid) == Ok(libc::SI_KERNEL) =>
            {
                thread.tracee.suppress_signal();
                Some(Cause::CtrlC)
            }
            _ if !watches.is_empty() => Some(Cause::Watch(watches)),
            _ if has_stepped && in_handler => Some(Cause::Handler),
            _ if has_stepped
                && (meets(Owner::Session) || !range.is_some_and(|r| r.contains(&address))) =>
            {
                Some(Cause::Step)
            }
            _ => meets(Owner::Session).then_some(Cause::Breakpoint),
        };
        let is_lent = self.stop.as_ref().is_some_and(|stop| stop.pid == pid && stop.loan.is_some());
        let is_wanted = |cause: &Cause, traps: &Traps| {
            !(is_lent && *cause == Cause::Breakpoint && traps.loader.contains(&address))
        };
        let cause = cause
            .filter(|it| process.traps(Owner::Session).is_some_and(|traps| is_wanted(it, traps)));
        let is_probed = meets(Owner::Probes);
        if has_arrived && (cause.is_some() || is_probed || !has_stepped) {
            thread.passing = Some(address);
        }
        if thread.is_guest() || thread.call.is_some() {
            return;
        }
        if is_probed {
            let (time_ns, registers) = (sys::monotonic_ns(), registers.into());
            thread.probed_ns = time_ns;
            self.report(tid, Owner::Probes, Event::Probed { pid, tid, time_ns, registers });
        }
        if let Some(cause) = cause.filter(|_| !(has_arrived && self.reaches_goal(tid, address))) {
            let registers = registers.into();
            self.report(tid, Owner::Session, Event::Trapped { pid, tid, cause, registers });
        }
    }

    /// Keeps the signal from the program, and puts a thread back before a breakpoint.
    fn take_our_trap(&mut self, tid: u32, registers: &mut Registers) -> Option<OurTrap> {
        let thread = self.threads.get_mut(&tid)?;
        let was_stepping = std::mem::take(&mut thread.was_stepping) || thread.tracee.is_stepping;
        let step = thread.step.take();
        let process = self.followed.get(&thread.host)?;
        let has_lost_flag = was_stepping && step.is_some_and(|step| step.pops_flags);
        if has_lost_flag {
            registers.eflags &= !TRACE_FLAG;
            let _ = sys::set_registers(tid, *registers);
            thread.must_stop_anew = true;
        }
        (thread.tracee.state == State::AtSignal(libc::SIGTRAP)).then_some(())?;
        let (code, before) = (sys::signal_code(tid).ok()?, registers.rip.wrapping_sub(1));
        let hits = thread.debug.take_hits(tid);
        let ends_detour = thread.detour.as_ref().is_some_and(|detour| detour.ends_at(before));
        // The end of a stepped system call has our trap's code, and `rt_sigreturn` ends anywhere.
        let ends_call = was_stepping && step.is_some_and(|step| step.enters_kernel);
        let at_breakpoint =
            code == trap_code() && !ends_detour && !ends_call && process.explains(before);
        let has_stepped = was_stepping
            && !at_breakpoint
            && (matches!(code, libc::TRAP_TRACE | libc::TRAP_BRKPT | ENTERED_HANDLER)
                || (code == libc::SI_USER && step.is_some_and(|step| step.is_probed)));
        let is_ours = at_breakpoint || has_stepped || code == libc::TRAP_HWBKPT;
        (is_ours || (ends_detour && code == trap_code())).then_some(())?;
        thread.tracee.suppress_signal();
        if at_breakpoint {
            registers.rip = before;
            let _ = sys::set_registers(tid, *registers);
        }
        let in_handler = code == ENTERED_HANDLER;
        // A later popf would set the flag for good.
        if has_stepped && !in_handler && step.is_some_and(|step| step.pushes_flags) {
            clear_saved_trace_flag(&process.code, registers.rsp);
        }
        if has_lost_flag && in_handler {
            clear_saved_trace_flag(&process.code, registers.rdx.wrapping_add(SAVED_FLAGS_OFFSET));
        }
        Some(OurTrap { at_breakpoint, has_stepped, in_handler, hits })
    }
}

fn clear_saved_trace_flag(memory: &Code, address: u64) {
    if let Some(flags) = memory.read(address).map(u16::from_ne_bytes) {
        memory.write(address, &(flags & !(TRACE_FLAG as u16)).to_ne_bytes());
    }
}
