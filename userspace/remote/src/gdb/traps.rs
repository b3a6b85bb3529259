//! The client's breakpoints and watchpoints.

use acctrace_debugger::commands::{Sight, TargetKind, Trap};
use acctrace_symbols::is_loader;

use super::{Refusal, Reply, client::Planted, exchange::Exchange, facade, numbers, ok};

const MAX_TRAPS: usize = 1 << 14;

/// `None` for a watchpoint on reads alone, which the processor does not have.
fn parse(arguments: &str) -> Result<Option<Trap>, Refusal> {
    let [kind, address, bytes] = numbers(arguments)?;
    Ok(match kind {
        0 | 1 => Some(Trap::Code(address)),
        2 | 4 => Some(Trap::Data { address, bytes, reads: kind == 4 }),
        _ => None,
    })
}

impl Exchange<'_> {
    pub(super) fn add_trap(&mut self, arguments: &str) -> Reply {
        let Some(trap) = parse(arguments)? else { return Ok(Vec::new()) };
        // Nothing runs in a file, or in the facade's own code.
        let is_idle = !self.session.is_live()
            || matches!(trap, Trap::Code(address) if !self.is_host() && facade::is_own(address));
        if is_idle || self.client.traps.contains_key(&trap) {
            return ok();
        }
        if self.client.traps.len() >= MAX_TRAPS {
            return Err("there are too many breakpoints; delete some".into());
        }
        let sight = self.sight()?;
        let is_in_loader = matches!(trap, Trap::Code(address)
            if sight.machine.space().mapping_at(address).is_some_and(|code| is_loader(&code.path)));
        let number = self.session.add_trap(self.client.target, trap)?;
        self.client.traps.insert(trap, Planted { number, is_in_loader });
        ok()
    }

    pub(super) fn remove_trap(&mut self, arguments: &str) -> Reply {
        let Some(trap) = parse(arguments)? else { return Ok(Vec::new()) };
        if let Some(planted) = self.client.traps.remove(&trap) {
            self.session.remove_breakpoint(planted.number);
            self.client.lifted.extend((self.client.lifted.len() < MAX_TRAPS).then_some(trap));
        }
        ok()
    }

    /// A client takes its breakpoint out to step a lane past it, and other blocks would pass too.
    /// With the breakpoint in, they wait there until the step is over.
    pub(super) fn guard_lane_step(&mut self, sight: &Sight, tid: u32) {
        let here = sight.calls(tid).first().map(|pc| Trap::Code(*pc));
        let lifted =
            |it: &Trap| self.client.lifted.contains(it) && !self.client.traps.contains_key(it);
        let add = |trap| self.session.add_trap(TargetKind::Device, trap).ok();
        self.client.guard = here.filter(lifted).and_then(add);
    }

    /// A new breakpoint at a return address is for `next` or `finish`. The client would take the
    /// lane with the same number in another block for its own.
    pub(super) fn confine_returns(&mut self, sight: &Sight, tid: u32) {
        let returns = Vec::from_iter(sight.calls(tid).into_iter().skip(1).map(Trap::Code));
        let earlier = std::mem::take(&mut self.client.standing);
        for (trap, planted) in &self.client.traps {
            let is_own = returns.contains(trap) && !earlier.contains(trap);
            self.session.confine_trap(planted.number, is_own.then_some(tid));
            self.client.standing.extend((!is_own).then_some(*trap));
        }
    }
}
