//! Moves each thread on that has no reason to stay where it is.

use acctrace_symbols::Process;
use iced_x86::Mnemonic;

use super::{
    Server,
    code::INT3,
    debug_registers::Slot,
    detour::{Detour, decode, enters_kernel},
    emulate::emulate,
    followed::Followed,
    gentle::Moment,
    relay::Relay,
    thread::Step,
};
use crate::{
    Event, Listener, Motion, Owner,
    sys::{self, Run},
    tracee::State,
};

/// With it, a debug register lets the next instruction pass.
const RESUME_FLAG: u64 = 1 << 16;
const POP_FLAGS: [Mnemonic; 5] =
    [Mnemonic::Popf, Mnemonic::Popfq, Mnemonic::Iret, Mnemonic::Iretd, Mnemonic::Iretq];

impl Server {
    /// Returns whether some thread is about to stop, or is being watched for the moment to.
    pub(super) fn advance_all(&mut self) -> bool {
        let mut is_expecting = false;
        for tid in self.threads.keys().copied().collect::<Vec<_>>() {
            is_expecting |= self.advance(tid).is_some();
        }
        let is_left = |pid: &u32, process: &mut Followed| {
            !process.is_owned() && self.threads.values().all(|thread| thread.host != *pid)
        };
        for (_, process) in self.followed.extract_if(.., is_left) {
            self.bequest.add(&process);
        }
        is_expecting
    }

    fn advance(&mut self, tid: u32) -> Option<()> {
        let thread = self.threads.get_mut(&tid)?;
        let process = self.followed.get(&thread.host).filter(|process| process.is_owned());
        let debug = process.filter(|_| !thread.is_guest()).map(|p| p.debug).unwrap_or_default();
        // Its parent's stop may yet put traps into the memory that they share.
        let is_guest_of_stop =
            thread.is_guest() && self.stop.as_ref().is_some_and(|stop| stop.pid == thread.host);
        let is_let_go = process.is_none()
            && !is_guest_of_stop
            && !self.relays.get(&tid).is_some_and(Relay::is_debugging);
        let is_in_stop = self.stop.as_ref().is_some_and(|stop| stop.covers(thread));
        if !thread.tracee.is_stopped() {
            if let Some(call) = &thread.call {
                let Some(outcome) = call.while_running(&mut thread.tracee) else { return Some(()) };
                thread.call = None;
                self.tell(Listener::Control, Event::Returned(outcome));
                return None;
            }
            let is_wanted = !is_in_stop && (is_let_go || thread.debug != debug);
            // A main thread that has exited is not reported until the last, and never stops.
            if (is_wanted || thread.tracee.is_interrupted)
                && tid == thread.tracee.pid
                && !Process(tid).is_live()
            {
                (thread.debug, thread.was_stepping) = (debug, false);
                (thread.tracee.is_interrupted, thread.tracee.is_stepping) = (false, false);
                return None;
            }
            if is_wanted && !thread.tracee.is_interrupted {
                match self.gentle.moment(tid) {
                    Moment::Now => thread.tracee.interrupt(),
                    Moment::Soon => return Some(()),
                    Moment::InTransfer => {
                        if !debug.is_empty()
                            && !std::mem::replace(&mut thread.is_known_unwatched, true)
                        {
                            self.tell(Listener::Traps(Owner::Session), Event::Unwatched { tid });
                        }
                        return None;
                    }
                }
            }
            return thread.tracee.is_interrupted.then_some(());
        }
        // One that the kernel refuses is not tried again; `plant` has told the owner.
        if std::mem::replace(&mut thread.debug, debug) != debug {
            let _ = debug.install(tid);
        }
        if thread.call.is_none() && (is_in_stop || thread.waits_for_client()) {
            if is_in_stop && thread.tracee.is_stepping && thread.tracee.state == State::Stopped {
                thread.tracee.stop_anew();
                return Some(());
            }
            if let Some(token) = thread.catch.take() {
                self.tell(Listener::Control, Event::Caught { tid, token });
            }
            return None;
        }
        if thread.call.is_none() && is_let_go {
            return thread
                .tracee
                .detach()
                .then(|| self.threads.remove(&tid))
                .is_none()
                .then_some(());
        }
        if std::mem::take(&mut thread.must_stop_anew) && thread.tracee.state == State::Stopped {
            thread.tracee.stop_anew();
            return Some(());
        }
        let is_calling = thread.call.is_some();
        let how = self.prepare_to_run(tid)?;
        self.threads.get_mut(&tid)?.tracee.run(how);
        is_calling.then_some(())
    }

    /// `None` while the thread must wait its turn to pass a trap.
    fn prepare_to_run(&mut self, tid: u32) -> Option<Run> {
        let thread = self.threads.get_mut(&tid)?;
        let how = match (&thread.call, &thread.motion, thread.tracee.state) {
            (Some(_), ..) => Run::ToSystemCall,
            (_, _, State::Suspended) => return Some(Run::WhenContinued),
            (_, Motion::Step(_), _) => Run::OneInstruction,
            (_, Motion::Free, _) => Run::Freely,
        };
        let is_plain = how != Run::OneInstruction && thread.passing.is_none();
        let process = self.followed.get_mut(&thread.host).filter(|_| !is_plain);
        let (Some(process), Ok(mut registers)) = (process, sys::registers(tid)) else {
            return Some(how);
        };
        let address = registers.rip;
        let comes_next =
            !registers.is_in_system_call() && !matches!(thread.tracee.state, State::AtSignal(_));
        let is_passing = thread.passing == Some(address) && comes_next;
        let Some(bytes) = process.instruction(address) else { return Some(how) };
        let instruction = decode(&bytes, address);
        let pushes_flags = matches!(instruction.mnemonic(), Mnemonic::Pushf | Mnemonic::Pushfq);
        let pops_flags = POP_FLAGS.contains(&instruction.mnemonic());
        let meets_trap = process.is_planted(address) && !is_passing;
        let enters = registers.is_in_system_call() || (enters_kernel(&instruction) && !meets_trap);
        thread.step = Some(Step {
            pushes_flags,
            pops_flags,
            enters_kernel: enters,
            is_probed: bytes[0] == INT3,
        });

        let is_repeated = instruction.is_string_instruction()
            && (instruction.has_rep_prefix() || instruction.has_repne_prefix())
            && matches!(&thread.motion, Motion::Step(range) if !range.is_empty());
        let needs_detour = match process.is_planted(address) {
            true => is_passing,
            false if bytes[0] == INT3 || enters_kernel(&instruction) => false,
            false => comes_next && how == Run::OneInstruction && (is_passing || is_repeated),
        };
        if !needs_detour {
            if is_passing && thread.debug.slots().any(|slot| slot == Slot::Code(address)) {
                registers.eflags |= RESUME_FLAG;
                let _ = sys::set_registers(tid, registers);
            }
            thread.passing = None;
            return Some(how);
        }
        if how != Run::OneInstruction
            && thread.debug.is_empty()
            && emulate(tid, &instruction, &mut registers).is_some()
        {
            thread.passing = None;
            return sys::set_registers(tid, registers).map(|()| how).ok().or(Some(how));
        }
        process.passer.is_none().then_some(())?;
        let (detour, how) = Detour::begin(process, tid, registers, bytes, &self.modules);
        thread.detour = Some(detour);
        Some(how)
    }
}
