//! The snapshot format: launches, old files, new files, and files that are something else.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use acctrace_model::{
    argument::{Allocation, Argument, Arguments},
    graph::{Graph, GraphKernel},
    kernel::{Kernel, KernelName},
    launch::Launch,
    origin::Origin,
    parameter::Parameter,
    pattern::Match,
};
use acctrace_tests::{CommandExt as _, Workshop, assert_contains};
use serde_json::{Value, json};

use crate::scene::{LANES, Scene, assert_calls, open_whole, try_open, view, word_at, ymm7};

pub(crate) fn fixture() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("snapshots/version-1.jsonl")
}

/// One with arguments of every kind, and the replay of a graph.
pub(crate) fn launches() -> [(Launch, Match); 2] {
    let (demangled, symbol) = ("scale(float*)".into(), "_Z5scalePf".into());
    let named = Arc::new(Kernel::Named(KernelName { demangled, symbol, source: "host_symbol" }));
    let unnamed = Arc::new(Kernel::unnamed("it was loaded before acctrace came"));
    let argument = |(type_name, bytes): (&str, &[u8])| {
        let mut argument = Argument::default();
        argument.value = Some(Parameter::of_type(type_name).value(bytes));
        (argument.type_name, argument.size) = (Some(type_name.into()), Some(bytes.len() as u32));
        argument
    };
    let values: [(_, &[u8]); _] = [
        ("float*", &0x7f00_0000_1010_u64.to_le_bytes()),
        ("long", &i64::MIN.to_le_bytes()),
        ("float", &0.1f32.to_le_bytes()),
        ("double", &f64::NAN.to_le_bytes()),
        ("bool", &[1]),
        ("int2", &[1, 0, 0, 0, 2, 0, 0, 0]),
        ("Small", &[7, 0]),
        ("Large", &[9; 40]),
    ];
    let mut known = Vec::from(values.map(argument));
    known[0].name = Some("data".into());
    known[0].allocation = Some(Allocation::new(0x7f00_0000_1000, 4096, 16));
    known.push(Argument::default());
    (known[8].local, known[8].size) = (true, Some(256));
    let mut origin = Origin::default();
    (origin.container, origin.rank) = (Some("c0ffee".into()), Some(3));
    (origin.pod, origin.pod_uid) = (Some("trainer-0".into()), Some("1-2".into()));

    let mut launch = Launch::new("cuda", "cuLaunchKernel", named.clone());
    (launch.time_ns, launch.pid, launch.tid, launch.handle) = (5, 6, 7, 0x5500_0000_0010);
    (launch.grid, launch.block, launch.work_items) =
        (Some([2, 3, 4]), Some([8, 1, 1]), Some([16, 3, 4]));
    (launch.shared_bytes, launch.stream, launch.captured) = (Some(48), Some(2), true);
    launch.arguments = Some(Arc::new(Arguments::new(known, Some("two more follow".into()))));
    launch.origin = Some(Arc::new(origin));

    let mut graph = Graph::default();
    graph.kernels = vec![GraphKernel::new(named, 1), GraphKernel::new(unnamed.clone(), 2)];
    (graph.kernels[0].grid, graph.kernels[0].block) = (Some([1, 2, 3]), Some([4, 5, 6]));
    (graph.kernels[0].shared_bytes, graph.incomplete) = (Some(7), Some("it has child graphs"));
    let mut replay = Launch::new("hip", "hipGraphLaunch", unnamed);
    (replay.graph, replay.handle) = (Some(Arc::new(graph)), u64::MAX);
    let matched = Match { pattern: "scale".into(), reason: "the name contains it".into() };
    [(launch, matched.clone()), (replay, matched)]
}

#[test]
fn launches_come_back_equal() {
    let scene = Scene::new();
    let (held, mut about) = (scene.hold(), scene.about());
    for launch in launches() {
        about.launch = Some(launch);
        assert_eq!(open_whole(&scene.snapshot(&held, &about)).about.launch, about.launch);
    }
}

fn records() -> Vec<Value> {
    let text = fs::read_to_string(fixture()).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn lines(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}

#[track_caller]
fn assert_is_the_fixture(path: &Path) {
    let opened = try_open(path).unwrap();
    let (machine, about) = (&*opened.machine, opened.about);
    assert!(opened.warnings.iter().all(|it| it.contains("is not used")), "{:?}", opened.warnings);
    assert_eq!(about.launch, launches().into_iter().next());
    assert_eq!((&*about.name, about.host.as_deref()), ("scene", Some("example")));
    let names: Vec<_> = machine.threads().into_iter().map(|thread| thread.name).collect();
    assert_eq!(
        names,
        ["scene", "plain", "heap-handler", "array-handler", "fiber", "deep", "vectors"]
    );
    assert_eq!(ymm7(&machine.vector_registers(about.tid).unwrap()), LANES);
    let plain = machine.threads()[1].tid;
    assert_calls(machine, plain, &["park", "inlined_step", "plain"]);
    let registers = machine.registers(plain).unwrap();
    assert_eq!((registers.len(), registers[7].name), (26, "rsp"));
    let mut words = (0..32).map(|at| word_at(machine, registers[7].value + 8 * at).unwrap());
    assert!(words.any(|word| word == 0x1122_3344_5566_7788));
}

#[test]
fn a_file_of_version_1_opens_whole_however_it_has_been_passed_on() {
    assert_is_the_fixture(&fixture());
    let (workshop, text) = (Workshop::default(), fs::read_to_string(fixture()).unwrap());
    let mut extended = records();
    extended.iter_mut().for_each(|record| record["later"] = json!({"field": [1]}));
    extended.insert(2, json!({"type": "later"}));
    let by_jq = Command::new("jq").args(["-S", "."]).arg(fixture()).run().with_status(0).stdout;
    let wide = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [text.replace('\n', "\r\n"), format!("\u{feff}{text}"), lines(&extended), by_jq];
    for bytes in texts.map(String::into_bytes).into_iter().chain([wide]) {
        fs::write(workshop.path("copy"), bytes).unwrap();
        assert_is_the_fixture(&workshop.path("copy"));
    }
}

#[test]
fn a_truncated_snapshot_gives_what_it_has() {
    let (workshop, text) = (Workshop::default(), fs::read_to_string(fixture()).unwrap());
    fs::write(workshop.path("cut"), &text[..text.find("heap-handler").unwrap()]).unwrap();
    let opened = try_open(&workshop.path("cut")).unwrap();
    assert_contains(&opened.warnings[0], "truncated");
    assert_eq!(view(&*opened.machine), view(&*try_open(&fixture()).unwrap().machine)[..2]);
    assert_eq!(opened.about.tid, opened.about.pid);
    assert!(opened.about.launch.is_some());
}

#[test]
fn text_that_is_printed_as_it_is_cannot_reach_the_terminal() {
    let (workshop, mut records) = (Workshop::default(), records());
    let fields =
        ["api", "backend", "name_source", "reason", "running", "incomplete", "build_id", "path"];
    for record in &mut records {
        fields.iter().for_each(|field| record[field] = json!("\x1b[2J"));
    }
    fs::write(workshop.path("hostile"), lines(&records)).unwrap();
    let opened = try_open(&workshop.path("hostile")).unwrap();
    let (launch, matched) = opened.about.launch.unwrap();
    let thread = &opened.machine.threads()[0];
    let incomplete = opened.machine.backtrace(thread.tid, 99).unwrap().incomplete.unwrap();
    let (source, running) = (launch.kernel.name().unwrap().source, thread.running.unwrap());
    let warnings = opened.warnings.concat();
    for text in
        [launch.api, launch.backend, source, &matched.reason, running, &incomplete, &warnings]
    {
        assert!(text.contains("[2J") && !text.contains('\x1b'), "{text:?}");
    }
}

#[test]
fn other_files_are_refused_with_the_cure() {
    let (workshop, mut newer) = (Workshop::default(), records());
    newer[0]["version"] = json!(2);
    newer[0]["host"] = json!({"of": "another shape"});
    let packed = |tool: &str| Command::new(tool).arg("-c").arg(fixture()).output().unwrap().stdout;
    let core_for =
        |machine: u8| [b"\x7fELF\x02\x01\x01", &[0; 9][..], &[4, 0, machine], &[0; 45]].concat();
    let traces = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("traces")).unwrap();
    let mut traces = traces.map(|entry| entry.unwrap().path());
    let trace = traces.find(|path| path.extension().is_some_and(|it| it == "jsonl")).unwrap();
    for (bytes, part) in [
        (vec![], "it is empty"),
        (b"hello\n".into(), "neither a snapshot nor a core"),
        (lines(&newer).into(), "version 2, and this acctrace reads up to version 1; upgrade"),
        (lines(&records()[1..]).into(), "without the header"),
        (json!(records()).to_string().into(), "open the original file"),
        (lines(&records()[..2]).into(), "ends before its first thread"),
        (fs::read(trace).unwrap(), "'acctrace report'"),
        (fs::read("/bin/sh").unwrap(), "a program or a library, not a core"),
        (core_for(183), "a core for AArch64"),
        (core_for(62), "it lists no thread"),
        (b"\x7fELF".into(), "ends within its header"),
        (packed("zstd"), "'zstd -d', or 'coredumpctl dump"),
        (packed("lz4"), "'lz4 -d'"),
        (packed("gzip"), "'gunzip'"),
    ] {
        fs::write(workshop.path("other"), bytes).unwrap();
        assert_contains(&try_open(&workshop.path("other")).err().unwrap().to_string(), part);
    }
    nix::unistd::mkfifo(&workshop.path("pipe"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    for (name, part) in [("", "a folder"), ("pipe", "not a regular"), ("none", "No such file")] {
        assert_contains(&try_open(&workshop.path(name)).err().unwrap().to_string(), part);
    }
}
