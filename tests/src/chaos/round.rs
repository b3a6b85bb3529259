//! What a seed stands for.

use std::time::Duration;

use nix::sys::signal::Signal;

use super::script::{Phase, SCRIPTS, Script, Victim};
use crate::Random;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Probes {
    Own,
    OfDaemon,
    Breakpoints,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Blow {
    Kill,
    Signal(Signal),
    /// SIGSTOP for a moment, and then this.
    Pause(Signal),
    /// SIGSTOP until the target has run on without it.
    Freeze,
    StarveOfTime,
    StarveOfDescriptors,
    StarveOfMemory,
}

#[derive(Debug)]
pub struct Round {
    pub(super) script: &'static Script,
    pub(super) probes: Probes,
    /// The blow comes `delay` after this step was begun.
    pub(super) step: usize,
    pub(super) delay: Duration,
    pub(super) victim: Victim,
    pub blow: Blow,
    pub(super) length: Duration,
    /// The target is told this as that step begins.
    pub(super) exec: Option<&'static str>,
}

impl Round {
    pub fn of(seed: u64) -> Self {
        let mut random = Random(seed.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1);
        // The first numbers of neighbouring seeds are alike.
        (0..4).for_each(|_| _ = random.below(2));
        let scripts = SCRIPTS.iter().flat_map(|script| std::iter::repeat_n(script, script.weight));
        let script = random.pick(&Vec::from_iter(scripts));
        let probes = match script.has_probes {
            true => random.pick(&[Probes::Own, Probes::Own, Probes::OfDaemon, Probes::Breakpoints]),
            false => Probes::Own,
        };
        let step = random.below(script.steps.len());

        let mut victims = vec![Victim::Acctrace, Victim::Acctrace, Victim::Warden];
        victims.extend(script.other.iter().flat_map(|other| [other; 2]));
        victims.extend([Victim::Daemon; 4].into_iter().filter(|_| probes == Probes::OfDaemon));
        let victim = random.pick(&victims);

        let mut blows = vec![Blow::Pause(Signal::SIGCONT), Blow::StarveOfTime];
        if victim != Victim::Warden || !(script.has_traps || probes == Probes::Breakpoints) {
            blows.extend([Blow::Kill, Blow::Kill, Blow::Kill, Blow::Pause(Signal::SIGKILL)]);
        }
        if victim != Victim::Warden {
            let signal = random.pick(&[Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP]);
            blows.extend([Blow::Signal(signal), Blow::StarveOfDescriptors, Blow::StarveOfMemory]);
        }
        // It is rare because it waits out the time limits.
        let freezes = victim != Victim::Warden && random.below(100) == 0;
        let blow = if freezes { Blow::Freeze } else { random.pick(&blows) };

        // Each order of magnitude is as likely, from 64 µs on.
        let doublings = if script.steps[step].0 == Phase::Attaching { 8..13 } else { 0..11 };
        let most = 64 << (doublings.start + random.below(doublings.len()));
        let delay = Duration::from_micros(random.below(most) as u64);
        let length = Duration::from_millis(random.below(60) as u64);
        let exec = (random.below(12) == 0).then(|| random.pick(&["exec", "exec-in-thread"]));
        Self { script, probes, step, delay, victim, blow, length, exec }
    }

    pub fn phase(&self) -> Phase {
        self.script.steps[self.step].0
    }
}
