//! What a kernel's parameters point to: `print`, `x`, `stats`, `dump` and `has_nan`, on PoCL.

use std::{fs, os::unix::fs::MetadataExt as _, path::Path, process::Command};

use acctrace_tests::{
    CommandExt as _, Prompt, Runtime, Workshop, acctrace, assert_contains, batch, line_of,
    program_source,
};
use serde_json::json;

fn on_arrays(workshop: &Workshop, command: &mut Command, arguments: &[&str]) -> Prompt {
    let program = workshop.program_with("device/arrays", Runtime::Pocl, &["-O0"]);
    Prompt::at_first_stop(command.launching(&program, arguments))
}

fn debugger(options: &[&str]) -> Command {
    let mut command = acctrace(&["--break-on-launch", "probe", "--json"]);
    command.args(options);
    command
}

fn python() -> Command {
    Command::new("/usr/bin/python3")
}

/// An expression over the array `a` that numpy loads from `path`.
fn loaded(path: &Path, expression: &str) -> String {
    let script = format!("import numpy, sys; a = numpy.load(sys.argv[1]); print({expression})");
    python().args(["-c", &script]).arg(path).run().with_status(0).stdout.trim().into()
}

#[test]
fn parameters_are_read_through_by_their_types() {
    let workshop = Workshop::default();
    let mut prompt = on_arrays(&workshop, &mut debugger(&[]), &[]);
    for (expression, expected) in [
        ("a[5]", "2.5"),
        ("*a@4", "{0, 0.5, 1, 1.5}"),
        ("(a + 2)[1] + (&a[63])[-1]", "32.5"),
        ("&a[64] - a", "64"),
        ("/x ((int *)arg0)[2]", "0x3f800000"),
        ("((bf16 *)a)[5]", "1"),
        ("((__nv_fp8_e4m3 *)a)[11] * 2", "3.75"),
        ("halves[0]@3", "{1, -2.5, inf}"),
        ("quads[1]", "{2, 2.5, 3, 3.5}"),
        ("quads[2].y", "4.5"),
        ("triples[1]", "{2, 2.5, 3}"),
        ("pairs[1]", "{key = 2, weight = 0.75}"),
        ("pairs->weight", "0.25"),
        ("large[1]", "18446744073709551614"),
        ("$kept = a + 8, $kept[1]", "4.5"),
    ] {
        assert_eq!(prompt.print(expression), expected, "{expression}");
    }
    assert_eq!(prompt.ok("x/2f a + 3")["value"]["rows"][0]["values"], json!(["1.5", "2.0"]));
    assert_eq!(prompt.ok("x/s raw")["value"]["rows"][0]["values"], json!(["\"\""]));
    for command in ["p a[64]", "p a[-1]", "p a[60]@5", "p a[0]@1000000", "p a[1L << 62]", "x/65f a"]
    {
        assert_contains(&prompt.error(command), "the buffer, which has 256 bytes");
    }
    assert_contains(&prompt.error("p pairs[2]"), "16 bytes, or 2 of 'Pair'");
    assert_contains(&prompt.error("p *nothing"), "null");
    for command in ["set var a[1] = 3", "p pairs->key++"] {
        assert_contains(&prompt.error(command), "cannot be changed at a launch");
    }
    let snapshot = workshop.path("saved");
    prompt.ok(&format!("snapshot {}", snapshot.display()));
    assert_contains(&prompt.run_out(), "done");
    let opened = acctrace(&["open", "--batch", "--json", "--ex", "p a[5]"]).arg(snapshot).run();
    assert_contains(&opened.stdout, "device memory, which was not saved");
}

#[test]
fn statistics_and_dumps_of_every_type_agree_with_numpy() {
    let workshop = Workshop::default();
    let numpy = |verb| {
        let script = program_source("device/arrays.py");
        python().arg(script).arg(verb).arg(workshop.path("")).run().with_status(0).stdout
    };
    let (arrays, raw) = (numpy("make"), workshop.path("raw"));
    let mut prompt = on_arrays(&workshop, &mut debugger(&[]), &[raw.to_str().unwrap()]);
    for (index, line) in arrays.lines().enumerate() {
        let [element, offset, bytes] = Vec::from_iter(line.split(' '))[..] else {
            panic!("{line}")
        };
        let (array, file) =
            (format!("/{element} raw[{offset}]@{bytes}"), workshop.path(&index.to_string()));
        // As text, since reading JSON here may cost a float its last bit.
        prompt.send(&format!("stats{array}"));
        let line = prompt.expect(r#"{"type":"result""#);
        fs::write(file.with_extension("json"), line).unwrap();
        let dumped = prompt.ok(&format!("dump{array} {}.npy", file.display()));
        assert_eq!(
            dumped["value"]["note"].is_string(),
            element.starts_with(['b', 'e']),
            "{dumped}"
        );
    }
    prompt.run_out();
    numpy("check");
}

#[test]
fn statistics_follow_the_declared_type_on_the_device_and_on_the_host() {
    let workshop = Workshop::default();
    let mut prompt = on_arrays(&workshop, &mut debugger(&["--if", "turn == 5"]), &[]);
    let text = prompt.text("stats a");
    let expected = "count  64 of f32\nmin    0 (of the finite)\nmax    31.5 (of the finite)\n\
        mean   15.879032 (of the finite)\nNaN    1, the first at index 7\n\
        Inf    1, the first at index 40\nzeros  1\n  [0, 4)    7  ############################\n";
    assert!(text.starts_with(expected), "{text}");
    assert_contains(&text, "the end of the allocation, which may be more than the array");
    for (expression, element, count, max) in [
        ("a + 60", "f32", 4, json!(31.5)),
        ("halves", "f16", 3, json!(1.0)),
        ("triples", "f32", 48, json!(31.0)),
        ("large", "u64", 2, json!("18446744073709551615")),
        ("main::values", "f32", 64, json!(31.5)),
        ("main::raw[0]@3000000", "u8", 3_000_000, json!(0)),
    ] {
        let found = &prompt.ok(&format!("stats {expression}"))["value"];
        assert_eq!(
            json!([found["element"], found["count"], found["max"]]),
            json!([element, count, max])
        );
    }
    let empty = prompt.text("stats/f32 raw");
    assert_contains(&empty, "count  0 of f32\nmin    none");
    assert_contains(&empty, "3 bytes at the end left out");
    for (command, error) in [
        ("stats pairs", "name the type, as in 'stats/f32'"),
        ("stats main::raw", "POINTER[0]@COUNT"),
        ("stats n", "neither an array nor a pointer"),
        ("stats/f33 a", "write one of f64 f32"),
        ("stats", "usage"),
    ] {
        assert_contains(&prompt.error(command), error);
    }
    prompt.run_out();
}

#[test]
fn a_dump_has_its_shape_and_its_owner_and_spares_what_it_cannot_replace() {
    let workshop = Workshop::default();
    let mut prompt = on_arrays(&workshop, debugger(&[]).env("HOME", workshop.path("")), &[]);
    let path = workshop.path("my array.npy");
    for (arguments, expected) in [
        ("triples '~/my array.npy'", "(16, 3) [2.  2.5 3. ]"),
        ("quads[0]@2 ~/my\\ array.npy", "(2, 4) [2.  2.5 3.  3.5]"),
        ("a + 1 \"~/my array.npy\" 3x2", "(3, 2) [1.5 2. ]"),
    ] {
        prompt.ok(&format!("dump {arguments}"));
        assert_eq!(loaded(&path, "a.shape, a[1]"), expected);
    }
    let before = fs::read(&path).unwrap();
    for (arguments, error) in [
        ("a '~/my array.npy' 8x9", "takes 72 numbers, but there are 64"),
        ("a[0]@8 '~/my array.npy' 2x2", "takes 4 numbers, but there are 8"),
        ("*(char *)8@2000000 '~/my array.npy'", "cannot read memory"),
        ("a ~/absent/a.npy", "absent/a.npy"),
        ("a ~/notes.txt", "FILE.npy"),
    ] {
        assert_contains(&prompt.error(&format!("dump {arguments}")), error);
    }
    assert_eq!(fs::read(&path).unwrap(), before);
    prompt.run_out();

    let mut with_sudo = batch("probe", &[&format!("dump a '{}'", path.display())]);
    with_sudo.envs([("SUDO_UID", "65534"), ("SUDO_GID", "65534")]);
    // The user has no home for PoCL's cache.
    let cache = workshop.path("cache");
    fs::create_dir(&cache).unwrap();
    std::os::unix::fs::chown(&cache, Some(65534), None).unwrap();
    with_sudo.env("POCL_CACHE_DIR", cache).launching(&workshop.path("device_arrays"), &[]);
    with_sudo.run().with_status(0);
    assert_eq!((fs::metadata(&path).unwrap().uid(), &*loaded(&path, "a.shape")), (65534, "(64,)"));
}

#[test]
fn a_search_stops_at_the_first_launch_whose_input_meets_it() {
    let workshop = Workshop::default();
    let program = workshop.program("device/arrays", Runtime::Pocl);
    for (condition, turn, reason) in [
        ("has_nan(a)", "4", "a has NaN at index 7, of 64 f32"),
        ("has_inf(arg0, f32) || has_nan(nothing)", "5", "arg0 has Inf at index 40"),
        ("has_nan(a) && !has_inf(a) && hits % 2 == 0", "4", "a has no Inf"),
        ("!has_nan(a@n) && hits == 6", "6", "a has no NaN"),
        ("has_nan(a@turn) || has_nan(a@8) && turn > 4", "5", "at index 7, of 8 f32"),
        ("has_nan(b)", "1", "cannot be decided: the kernel has no parameter 'b'"),
        ("hits > 1 && has_nan(pairs)", "2", "add it, as in 'has_nan(pairs, f32)'"),
        ("has_nan(large)", "1", "u64, which has no NaN"),
    ] {
        for no_bpf in [None, Some(("ACCTRACE_NO_BPF", "1"))] {
            let mut command = batch("probe", &["print turn", "info breakpoints"]);
            command.args(["--if", condition]).envs(no_bpf);
            let finished = command.launching(&program, &[]).run().with_status(0);
            let values = finished.each("result", "/value");
            assert_eq!(values[0]["value"], turn, "{condition}");
            assert_eq!(values[1]["breakpoints"][0]["hits"], 1);
            assert_contains(finished.each("stop", "/reason")[0].as_str().unwrap(), reason);
        }
    }
    let mut never = batch("probe", &["bt"]);
    let finished =
        never.args(["--if", "has_nan(a@4)"]).launching(&program, &[]).run().with_status(0);
    assert_contains(&finished.stderr, "the condition was false for 6 launches");
    assert_contains(&finished.stdout, "done");
    let trace = acctrace(&["trace", "--if", "has_nan(a)"]).launching(&program, &[]).run();
    assert_contains(&trace.with_status(2).stderr, "use 'acctrace --break-on-launch");
}

#[test]
fn a_launch_that_passes_leaves_steps_and_other_breakpoints_alone() {
    let workshop = Workshop::default();
    let mut prompt = on_arrays(&workshop, &mut debugger(&[]), &[]);
    let line = |marker| line_of("device/arrays.c", marker);
    prompt.all_ok(&[
        "condition 1 has_inf(a)",
        &format!("tbreak arrays.c:{}", line("/* the call */")),
    ]);
    prompt.run("continue");
    assert_eq!(prompt.run("next")["cause"], "step");
    assert_eq!(prompt.print("turn"), "2");
    prompt.all_ok(&["break launch probe if has_nan(a)", "break launch probe if turn == 3"]);
    for turn in ["3", "4", "5"] {
        prompt.run("continue");
        assert_eq!(prompt.print("arg8"), turn);
    }
    let listed = prompt.ok("info breakpoints");
    let hits = listed["value"]["breakpoints"].as_array().unwrap().iter().map(|each| &each["hits"]);
    assert_eq!(json!(Vec::from_iter(hits)), json!([2, 1, 1]));
    assert_contains(&prompt.run_out(), "done");
}

#[test]
fn a_lane_has_its_own_arrays_and_the_extents_of_the_launch() {
    let workshop = Workshop::default();
    let mut prompt = on_arrays(&workshop, &mut debugger(&["--device-debug"]), &[]);
    prompt.run("enter");
    prompt.ok("break :9 thread 2,0,0");
    prompt.run("continue");
    let arguments = prompt.ok("info args")["value"]["variables"].take();
    let names = arguments.as_array().unwrap().iter().map(|each| each["name"].as_str().unwrap());
    let names = Vec::from_iter(names);
    assert!(names.starts_with(&["a"]) && names.ends_with(&["turn", "n"]), "{names:?}");
    for (expression, expected) in [
        ("me", "2"),
        ("own", "{2, 3, 4, 5, 6}"),
        ("triple", "{4, 4.5, 5}"),
        ("triples[me].z", "5"),
        ("a[me]", "1"),
    ] {
        assert_eq!(prompt.print(expression), expected, "{expression}");
    }
    for (expression, count, max) in [("a", 64, 31.5), ("own", 5, 6.0), ("triples", 48, 31.0)] {
        let found = &prompt.ok(&format!("stats {expression}"))["value"];
        assert_eq!(json!([found["count"], found["max"]]), json!([count, max]), "{expression}");
    }
    assert_eq!(prompt.ok("x/f a + 3")["value"]["rows"][0]["values"], json!(["1.5"]));
    assert_contains(&prompt.run_out(), "done");
}
