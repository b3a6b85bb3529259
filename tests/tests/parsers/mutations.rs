//! The same changes to every harness's seeds at each run. `ACCTRACE_MUTATIONS` sets how many.

use std::{env, fs, panic};

use acctrace_fuzz::{Form, Target, mutate};
use acctrace_tests::{CommandExt as _, Random, Workshop, acctrace};

fn survives(name: &str, Target { form, seeds, run }: Target, rounds: usize) {
    let rounds = env::var("ACCTRACE_MUTATIONS").map_or(rounds, |it| it.parse().unwrap());
    let (seeds, mut random) = (seeds(), Random(0x9e37_79b9_7f4a_7c15));
    let run = |input: &[u8]| {
        panic::catch_unwind(|| run(input)).unwrap_or_else(|_| {
            let path = format!("{}/{name}", env!("CARGO_TARGET_TMPDIR"));
            fs::write(&path, input).unwrap();
            panic!("the input is in {path}")
        })
    };
    // A harness that stops at the door would pass whatever lies behind it.
    for (index, seed) in seeds.iter().enumerate() {
        assert!(run(seed), "seed {index} is refused: {:.200}", String::from_utf8_lossy(seed));
    }
    let mut accepted = 0;
    for seed in seeds.iter().cycle().take(rounds) {
        let mut input = seed.clone();
        (0..1 << random.below(4)).for_each(|_| mutate(&mut input, form, &mut random));
        accepted += usize::from(run(&input));
    }
    assert!(accepted > rounds / 50, "only {accepted} of {rounds} changed inputs are accepted");
}

macro_rules! targets {
    ($($name:ident: $target:expr, $rounds:literal;)+) => {
        $(#[test]
        fn $name() {
            survives(stringify!($name), $target, $rounds);
        })+
    };
}

targets! {
    fatbin: acctrace_fuzz::FATBIN, 200;
    cubin: acctrace_fuzz::CUBIN, 100;
    ptx: acctrace_fuzz::PTX, 300;
    bundle: acctrace_fuzz::BUNDLE, 200;
    code_object: acctrace_fuzz::CODE_OBJECT, 300;
    cuda_core: acctrace_fuzz::CUDA_CORE, 200;
    host_core: acctrace_fuzz::HOST_CORE, 200;
    debug_info: acctrace_fuzz::DEBUG_INFO, 100;
    snapshot: acctrace_fuzz::SNAPSHOT, 100;
    trace: acctrace_fuzz::TRACE, 300;
    gdb_remote: acctrace_fuzz::GDB_REMOTE, 200;
    dap: acctrace_fuzz::DAP, 200;
    daemon_messages: acctrace_fuzz::DAEMON_MESSAGES, 5000;
    helper: acctrace_fuzz::HELPER, 100;
    expression: acctrace_fuzz::EXPRESSION, 200;
    command: acctrace_fuzz::COMMAND, 300;
    options: acctrace_fuzz::OPTIONS, 1000;
    signature: acctrace_fuzz::SIGNATURE, 3000;
    settings: acctrace_fuzz::SETTINGS, 1000;
    why: WHY, 150;
}

/// Its reader is in the binary, where libFuzzer cannot reach it.
const WHY: Target = Target { form: Form::Text, seeds: reports, run: ask_why };

fn reports() -> Vec<Vec<u8>> {
    let history = include_str!("../../fixtures/history-1.json").trim();
    let waiting = history.replace("4190001", "7").replace(r#""rank":3"#, r#""rank":0"#).replace(
        r#""waits":[]"#,
        r#""waits":[{"time_ns":5,"tid":7,"api":"cuCtxSynchronize","stream":16}]"#,
    );
    let threads = r#"[{"tid":7,"name":"a","call":"cuCtxSynchronize","frames":[
        {"function":"cuCtxSynchronize","module":"/l.so"},{"function":"main","file":"a.c","line":3}]},
        {"tid":8,"busy":true,"frames":[{"module":"/k.so"}]}]"#;
    let report = format!(r#"{{"type":"why","pid":7,"history":{waiting},"threads":{threads}}}"#);
    [history.into(), format!("[{report}]"), format!("{history}\n{waiting}\n{report}")]
        .map(Vec::from)
        .into()
}

fn ask_why(input: &[u8]) -> bool {
    let workshop = Workshop::default();
    fs::write(workshop.path("reports"), input).unwrap();
    let run = acctrace(&["why"]).arg(workshop.path("reports")).run();
    assert!(matches!(run.status.code(), Some(0 | 1)) && !run.stdout.contains('\x1b'), "{run:?}");
    run.status.success()
}
