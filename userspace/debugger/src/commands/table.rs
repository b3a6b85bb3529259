//! The commands: how each is spelled, what it needs of the process, and who carries it out.

use super::{Answer, Outcome, Session, stacks::DEFAULT_FRAMES};
use crate::run::{Goal, Side};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Needs {
    /// At most the current thread's stack, which a copy has too.
    Stack,
    Stacks,
    /// What it saves can be taken beforehand.
    Saving,
    Process,
    /// It lets the process go, and answers nothing.
    Ending,
}

#[derive(Clone, Copy)]
pub(super) struct Syntax {
    /// The first is the command's name.
    pub(super) spellings: &'static [&'static str],
    pub(super) usage: &'static str,
    pub(super) summary: &'static str,
    pub(super) needs: Needs,
    pub(super) run: fn(&mut Session, &str) -> Answer,
}

impl Syntax {
    /// A copy lacks the far end of a deep stack, so what may reach there needs the process.
    pub(super) fn given(self, arguments: &str) -> Self {
        let counts_frames =
            ["bt", "thread apply all bt", "frame", "up"].contains(&self.spellings[0]);
        let is_near = arguments.is_empty()
            || arguments.parse().is_ok_and(|count: usize| count <= DEFAULT_FRAMES);
        Self { needs: if counts_frames && !is_near { Needs::Process } else { self.needs }, ..self }
    }
}

macro_rules! commands {
    ($($topic:literal: $([$($spelling:literal),+] $usage:literal $needs:ident $summary:literal $run:expr,)+;)+) => {
        /// By topic.
        pub(super) const COMMANDS: &[(&str, &[Syntax])] = &[$(($topic, &[$(Syntax {
            spellings: &[$($spelling),+],
            usage: $usage,
            summary: $summary,
            needs: Needs::$needs,
            run: $run,
        }),+])),+];
    };
}

commands! {
    "Stacks and threads":
    ["info launch", "i launch"] "info launch" Stack
        "the launch at which the process is stopped" Session::info_launch,
    ["bt", "backtrace", "where"] "bt [COUNT or -COUNT]" Stack
        "the thread's native and Python frames; -COUNT for the outermost" Session::backtrace,
    ["bt full", "backtrace full", "where full"] "bt full [COUNT]" Process
        "the same, with arguments and locals" Session::full_backtrace,
    ["py-bt"] "py-bt" Stack "the Python frames alone" Session::python_backtrace,
    ["thread apply all bt", "thread apply all backtrace", "t a a bt"] "thread apply all bt [COUNT]" Stacks
        "the stack of every thread" Session::all_backtraces,
    ["thread apply all bt full", "thread apply all backtrace full", "t a a bt full"] "thread apply all bt full [COUNT]" Process
        "the same, with arguments and locals" |s, count| s.apply(&format!("all bt full {count}")),
    ["thread apply", "t a"] "thread apply all|NUMBER... COMMAND" Process
        "a command that does not resume, in each thread" Session::apply,
    ["info threads", "i threads", "info thread", "info th", "i th"] "info threads" Stacks
        "the threads, and where each is" Session::info_threads,
    ["thread", "t"] "thread [NUMBER or TID]" Stacks "show or choose the current thread" Session::thread,
    ["frame", "f"] "frame [NUMBER or FUNCTION]" Stack "show or choose the current frame" Session::frame,
    ["info frame", "i frame", "info f", "i f"] "info frame" Stack
        "its addresses, and where it has saved registers" Session::info_frame,
    ["up"] "up [COUNT]" Stack "go to the caller's frame" |s, count| s.move_frame(count, 1),
    ["down"] "down [COUNT]" Stack "go to the callee's frame" |s, count| s.move_frame(count, -1),
    ;
    "The device":
    ["info targets", "i targets", "info target"] "info targets" Process "the host and the device, and the state of each" Session::info_targets,
    ["target"] "target [host|device]" Process "show or choose the one that commands are about" Session::choose_target,
    ["enter"] "enter" Process "let the held launch go on, and stop at its first instruction" Session::enter,
    ["focus"] "focus [block X,Y,Z] [thread X,Y,Z]" Process
        "show or choose the lane; also 'kernel ID', 'warp N', 'lane N'" Session::focus,
    ["info devices", "i devices", "info device"] "info devices" Process "the devices of the process" Session::info_devices,
    ["info kernels", "i kernels", "info kernel"] "info kernels" Process "the kernels in flight" Session::info_kernels,
    ["info warps", "i warps"] "info warps [kernel ID] [block X,Y,Z]" Process "their warps, as ranges" Session::info_warps,
    ["info lanes", "i lanes"] "info lanes [kernel ID] [block X,Y,Z]" Process "their lanes, as ranges" Session::info_lanes,
    ["info spaces", "i spaces"] "info spaces" Process "the address spaces, as in x/4f shared#0x10" Session::info_spaces,
    ;
    "Values":
    ["info args", "i args"] "info args" Process "the frame's arguments" |s, rest| s.variables(rest, true),
    ["info locals", "i locals", "i lo"] "info locals" Process
        "the frame's local variables" |s, rest| s.variables(rest, false),
    ["print", "p", "inspect"] "print[/FORMAT] EXPRESSION" Process
        "a value, as in p a[0]@16; formats x d u o t c f a s z r" Session::print,
    ["output"] "output[/FORMAT] EXPRESSION" Process "the same, without a number in the history" Session::output,
    ["echo"] "echo TEXT" Stack "the text, in which \\n begins a line" |_, text| super::values::echo(text),
    ["set var", "set variable", "set"] "set var NAME = EXPRESSION" Process
        "change a variable, memory or a register" Session::set_variable,
    ["whatis"] "whatis EXPRESSION" Process "the name of its type" |s, rest| s.show_type(rest, false),
    ["ptype"] "ptype EXPRESSION or TYPE" Process "its type in full" |s, rest| s.show_type(rest, true),
    ["info registers", "i registers", "info reg", "info r", "i r"] "info registers [NAME]..." Stack
        "the frame's general registers, or any by name" Session::info_registers,
    ["x"] "x[/COUNT FORMAT SIZE] ADDRESS" Process
        "memory, as in x/4xg $rsp; formats x d u o t c f a s i, sizes b h w g" Session::examine,
    ["stats"] "stats[/TYPE] EXPRESSION" Process
        "an array's range, mean, NaNs and histogram; types such as f32, bf16, e4m3, i8" Session::stats,
    ["dump"] "dump[/TYPE] EXPRESSION FILE.npy [SHAPE]" Process
        "save an array for numpy, as in dump a a.npy 64x64" Session::dump,
    ;
    "Code":
    ["list", "l"] "list [LOCATION or FIRST,LAST]" Stack "source lines; again for more, - for earlier" Session::list,
    ["info line", "i line"] "info line [LOCATION]" Stack "a line's file and addresses" Session::info_line,
    ["info source", "i source"] "info source" Stack "the frame's source file" Session::info_source,
    ["info symbol", "i symbol", "info sym"] "info symbol ADDRESS" Process "the symbol that covers it" Session::info_symbol,
    ["disassemble", "disas", "disass"] "disassemble[/r] [START[,END]]" Process
        "the instructions of a function or a range" Session::disassemble,
    ["set disassembly-flavor"] "set disassembly-flavor att|intel" Stack "choose their syntax" Session::set_flavour,
    ["info sharedlibrary", "info shared", "info modules", "i sh"] "info sharedlibrary" Stack
        "the loaded files, and which have debug information" Session::info_modules,
    ;
    "Breakpoints":
    ["break", "b", "br"] "break [LOCATION] [if CONDITION]" Process
        "stop at [FILE:]FUNCTION, [FILE:]LINE, +LINES or *ADDRESS; add 'thread N' for one thread, or on the device 'block X,Y,Z thread X,Y,Z'" |s, rest| s.add_breakpoint(rest, false),
    ["tbreak", "tb"] "tbreak [LOCATION] [if CONDITION]" Process "the same, once" |s, rest| s.add_breakpoint(rest, true),
    ["break-on-launch", "catch launch"] "break-on-launch PATTERN [if CONDITION]" Process
        "stop at launches that match; also 'break launch PATTERN'" |s, rest| s.add_launch_breakpoint(rest, false),
    ["watch"] "watch EXPRESSION [if CONDITION]" Process
        "stop when the value at its address changes" |s, rest| s.add_watchpoint(rest, false),
    ["awatch"] "awatch EXPRESSION [if CONDITION]" Process
        "stop when it is read or written" |s, rest| s.add_watchpoint(rest, true),
    ["info breakpoints", "info break", "info b", "i b", "i breakpoints", "info watchpoints"] "info breakpoints" Process
        "list all of these" Session::info_breakpoints,
    ["delete", "d", "del"] "delete [NUMBER]..." Process "remove these, or all" Session::delete,
    ["clear"] "clear [LOCATION]" Process "remove those at a location, or here" Session::clear,
    ["disable"] "disable [NUMBER]..." Process "keep these from stopping" |s, rest| s.enable(rest, false),
    ["enable"] "enable [NUMBER]..." Process "let them stop again" |s, rest| s.enable(rest, true),
    ["condition", "cond"] "condition NUMBER [CONDITION]" Process "change or remove a condition" Session::set_condition,
    ["ignore"] "ignore NUMBER COUNT" Process "pass its next hits" Session::ignore,
    ;
    "Running":
    ["continue", "c", "cont"] "continue" Ending "run to the next stop" Session::go_on,
    ["continue", "c", "cont"] "continue COUNT" Process "run to this breakpoint's COUNTth next hit" Session::go_past,
    ["continue host", "c host", "cont host"] "continue host [TIME]" Process
        "run the host, and leave the device stopped" |s, time| s.go_alone(time, Side::Host),
    ["continue device", "c device", "cont device"] "continue device [TIME]" Process
        "run the device, and leave the host stopped" |s, time| s.go_alone(time, Side::Device),
    ["advance", "until", "adv", "u"] "advance LOCATION" Process
        "run until this thread is there, or to an earlier stop" Session::advance,
    ["next", "n"] "next [COUNT]" Process
        "run to the frame's next line" |s, count| s.step(count, Goal::Line { into: false }),
    ["step", "s"] "step [COUNT]" Process
        "the same, but go into calls" |s, count| s.step(count, Goal::Line { into: true }),
    ["nexti", "ni"] "nexti [COUNT]" Process
        "run one instruction, or a whole call" |s, count| s.step(count, Goal::Instruction { into: false }),
    ["stepi", "si"] "stepi [COUNT]" Process
        "run one instruction" |s, count| s.step(count, Goal::Instruction { into: true }),
    ["finish", "fin"] "finish" Process "run until the frame returns, and show its result" Session::finish,
    ;
    "The session":
    ["snapshot"] "snapshot [--core] [FILE]" Saving
        "save the launch and all stacks; with --core, a core file too" Session::snapshot,
    ["device-core"] "device-core [--small] [FILE]" Process
        "save the device for 'acctrace open'; with --small, without global memory" Session::save_device_core,
    ["hold"] "hold [TIME]" Process "start the stop's time limit again; 0 lifts it" Session::hold,
    ["handoff"] "handoff DEBUGGER [ARGUMENTS...]" Process
        "pass the process to gdb, lldb or a vendor's gdb, with a breakpoint on the kernel" Session::handoff,
    ["detach"] "detach" Ending "let the process run on, and leave" leave,
    ["quit", "q", "exit"] "quit" Ending "the same as detach; the process is never killed" leave,
    ["help", "h"] "help [COMMAND]" Stack "this list, or a part of it" |_, topic| super::parse::help(topic),
    ;
}

fn leave(_: &mut Session, rest: &str) -> Answer {
    super::parse::nothing(rest).map(|()| Outcome::Detach)
}
