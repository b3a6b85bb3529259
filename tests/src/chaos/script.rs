//! The sessions that are disturbed.

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Phase {
    Attaching,
    Stopped,
    Running,
    Stepping,
    Calling,
    Detaching,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Victim {
    Acctrace,
    Warden,
    Helper,
    Daemon,
    Client,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Step {
    /// Waits for a record.
    Record(&'static str),
    /// A command that must succeed.
    Command(&'static str),
    /// One that leads to a stop.
    Motion(&'static str),
    /// Starts gdb on the served targets.
    Connect,
    Gdb(&'static str),
    Terminate,
}

#[derive(Debug)]
pub(super) struct Script {
    /// The pid follows them.
    pub(super) arguments: &'static str,
    pub(super) has_probes: bool,
    /// A thread dies of a trap that it meets without a tracer, so this warden is not killed.
    pub(super) has_traps: bool,
    /// Beside acctrace, its warden and the daemon.
    pub(super) other: Option<Victim>,
    pub(super) steps: &'static [(Phase, Step)],
    pub(super) weight: usize,
}

use Phase::*;
use Step::*;

const FIRST_STOP: (Phase, Step) = (Attaching, Record("stop"));
const DETACH: (Phase, Step) = (Detaching, Command("detach"));
const ATTACH: Script = Script {
    arguments: "attach --max-stop 10s",
    has_probes: false,
    has_traps: true,
    other: None,
    steps: &[],
    weight: 4,
};
const TRACE: Script = Script {
    arguments: "trace -p",
    has_probes: true,
    has_traps: false,
    steps: &[(Attaching, Record("ready")), (Calling, Record("launch")), (Detaching, Terminate)],
    ..ATTACH
};

pub(super) const SCRIPTS: &[Script] = &[
    TRACE,
    Script { arguments: "trace --args --stacks -p", weight: 1, ..TRACE },
    Script {
        arguments: "snapshot -o kept",
        has_traps: false,
        steps: &[(Attaching, Record("snapshot"))],
        weight: 2,
        ..ATTACH
    },
    Script {
        arguments: "--break-on-launch =told --max-stop 10s -p",
        other: Some(Victim::Helper),
        steps: &[
            FIRST_STOP,
            (Calling, Command("stats/f32 arg0")),
            (Running, Motion("continue")),
            (Calling, Command("stats/f32 arg0")),
            DETACH,
        ],
        weight: 6,
        ..TRACE
    },
    Script {
        steps: &[
            FIRST_STOP,
            (Stopped, Command("break mix")),
            (Running, Motion("continue")),
            (Stopped, Command("delete")),
            (Stepping, Motion("next 20")),
            (Stepping, Motion("stepi 50")),
            (Stepping, Motion("finish")),
            DETACH,
        ],
        weight: 6,
        ..ATTACH
    },
    Script {
        steps: &[
            FIRST_STOP,
            (Stopped, Command("watch watched if watched < 0")),
            (Stopped, Command("break mix if seed == 0")),
            (Running, Command("continue")),
            (Detaching, Terminate),
        ],
        ..ATTACH
    },
    Script {
        arguments: "--break-on-launch =matmul --max-stop 10s -p",
        has_probes: true,
        other: Some(Victim::Helper),
        steps: &[
            FIRST_STOP,
            (Running, Motion("enter")),
            (Stopped, Command("break product if x < 0")),
            (Stepping, Motion("next 4")),
            (Running, Motion("continue")),
            DETACH,
        ],
        ..ATTACH
    },
    Script {
        arguments: "attach --serve 0 --max-stop 10s",
        other: Some(Victim::Client),
        steps: &[
            (Attaching, Record("serving")),
            (Attaching, Connect),
            (Stopped, Gdb("break mix")),
            (Running, Gdb("continue")),
            (Stepping, Gdb("stepi 5")),
            (Detaching, Gdb("detach")),
        ],
        weight: 1,
        ..ATTACH
    },
];
