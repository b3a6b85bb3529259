//! gdb's commands that acctrace lacks on purpose, and what to do instead.

/// The first spelling is the name.
pub(super) const LEFT_OUT: &[(&[&str], &str)] = &[
    (
        &["run", "r", "start", "starti"],
        "the process is already running, so use 'continue'; 'acctrace --break-on-launch PATTERN -- COMMAND' starts one",
    ),
    (&["kill", "k"], "it never ends a process; 'detach', and use the shell's kill"),
    (&["signal"], "it sends no signals; use the shell's kill"),
    (&["handle"], "only a signal that would end the process is a stop, and all are passed on"),
    (&["call"], "a call could harm the process; 'print' evaluates other expressions"),
    (&["return"], "skipping code could harm the process; 'finish' runs to the frame's end"),
    (&["jump", "j"], "skipping code could harm the process; 'advance LOCATION' runs to a place"),
    (&["catch throw"], "use 'break __cxa_throw'"),
    (&["catch catch"], "use 'break __cxa_begin_catch'"),
    (&["rwatch"], "the processor cannot watch reads alone; use 'awatch'"),
    (&["display", "undisplay"], "use 'print' at each stop, or 'watch'"),
    (&["commands"], "the --ex commands after a 'continue' run at the next stop"),
    (&["source"], "give the file as standard input, or its lines with --ex"),
    (&["shell"], "the process would wait meanwhile; use another terminal"),
    (&["printf"], "use 'print/FORMAT', 'output' or 'echo'"),
];
