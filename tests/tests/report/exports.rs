//! Exports, read back by Perfetto's trace processor, by Go's pprof, and by an XML parser.

use std::{fs, process::Command};

use acctrace_tests::{CommandExt as _, Workshop, assert_contains, dependencies_folder};

use crate::{
    FORMAT_1, folder, report,
    traces::{ODD_NAME_SHOWN, WALL_CLOCK, json, other_host, training},
};

/// The rows of each `select`, which has one column. The import must have had no error.
pub(crate) fn perfetto<const N: usize>(
    folder: &Workshop,
    file: &str,
    selections: [&str; N],
) -> [Vec<String>; N] {
    let errors = "name from stats where severity != 'info' and value > 0";
    let queries = [errors].into_iter().chain(selections).map(|selection| {
        format!("with rows(text) as (select {selection}) select json_group_array(text) from rows")
    });
    let mut node = Command::new("node");
    node.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/readers/trace_processor.js"));
    node.arg(dependencies_folder().join("perfetto-ui")).arg(folder.path(file)).args(queries);
    let answers = node.run().with_status(0).stdout;
    let mut answers =
        answers.lines().map(|line| serde_json::from_str::<Vec<String>>(line).unwrap());
    assert_eq!(answers.next().unwrap(), [""; 0]);
    selections.map(|_| answers.next().unwrap())
}

pub(crate) fn pprof(folder: &Workshop, view: &str, file: &str) -> String {
    Command::new("go")
        .args(["tool", "pprof", view])
        .arg(folder.path(file))
        .run()
        .with_status(0)
        .stdout
}

/// The name and the runs of each frame.
pub(crate) fn flame_graph(folder: &Workshop, file: &str) -> Vec<(String, u64)> {
    let svg = fs::read_to_string(folder.path(file)).unwrap();
    let options = roxmltree::ParsingOptions { allow_dtd: true, ..Default::default() };
    let document = roxmltree::Document::parse_with_options(&svg, options).unwrap();
    let frame = |title: roxmltree::Node<'_, '_>| {
        let (name, figures) = title.text().unwrap().rsplit_once(" (").unwrap();
        (name.to_owned(), figures.split(' ').next().unwrap().replace(',', "").parse().unwrap())
    };
    let mut frames: Vec<_> =
        document.descendants().filter(|node| node.has_tag_name("title")).map(frame).collect();
    frames.sort();
    frames
}

fn two_hosts_exported() -> Workshop {
    let folder = folder(&[("a", &json(&training())), ("b", &json(&other_host()))]);
    let run = report(&folder, "a b --perfetto timeline --pprof profile --flamegraph picture");
    assert_eq!(run.with_status(0).stderr, "");
    folder
}

#[test]
fn perfetto_has_launches_and_operations_on_their_threads() {
    let slices = format!(
        "printf('%d %d %s %s', ts - {WALL_CLOCK}, dur, category, name) from slice order by ts, name"
    );
    let [slices, threads, details] = perfetto(
        &two_hosts_exported(),
        "timeline",
        [
            &slices,
            "printf('%s, %s: %d', process.name, thread.name, count(*)) from slice \
             join thread_track on track_id = thread_track.id join thread using (utid) \
             join process using (upid) group by utid order by 1",
            "distinct key || '=' || display_value from args where key like 'debug.%'",
        ],
    );
    let odd = format!("15 0 launch {ODD_NAME_SHOWN}");
    let expected = [
        "10 0 launch gemm",
        &odd,
        "20 0 launch gemm",
        "25 0 launch <unnamed 0xab0>",
        "30 0 launch gemm",
        "40 0 launch gemm",
        "50 0 captured captured: relu",
        "60 0 replay graph 0xab0",
        "70 0 replay graph 0xab0",
        "80 0 launch <unnamed 0xab0>",
        "100 1000 alloc cuMemAlloc",
        "1100 3000 alloc cuMemAlloc",
        "5000 20 copy cuMemcpyAsync",
        "6000 0 captured captured: cuMemcpyAsync",
        "7000 5000000 sync cuCtxSynchronize",
        "1000000000 -1 sync cuCtxSynchronize",
        "1000000000 0 lost lost: buffer_full",
    ];
    assert_eq!(slices, expected);
    let expected = [
        "train (pid 42, node1), main thread: 8",
        "train (pid 42, node1), thread: 6",
        "train (pid 42, node2), main thread: 2",
    ];
    assert_eq!(threads, expected);
    for detail in ["grid=8x2x1", "kernel_01=relu", "bytes=2048", "error=CUDA_ERROR_OUT_OF_MEMORY"] {
        assert!(details.contains(&format!("debug.{detail}")), "{detail} is not in {details:?}");
    }
}

#[test]
fn pprof_has_each_kernel_over_its_stack_and_process() {
    let folder = two_hosts_exported();
    let traces = pprof(&folder, "-traces", "profile");
    let one_line = |sample: &str| sample.split_whitespace().collect::<Vec<_>>().join(" ");
    let samples =
        traces.split("-----------+").skip(1).map(|each| one_line(each.trim_start_matches('-')));
    let mut samples: Vec<_> = samples.filter(|sample| !sample.is_empty()).collect();
    samples.sort();
    let odd = format!("1 {ODD_NAME_SHOWN} {ODD_NAME_SHOWN} serve train (pid 42, node2)");
    let expected = [
        &odd,
        "1 <unnamed 0xab0> train (pid 42, node1)",
        "1 <unnamed 0xab0> train (pid 42, node2)",
        "1 gemm train (pid 42, node1)",
        "2 gemm [graph replay] train (pid 42, node1)",
        "3 gemm forward main train (pid 42, node1)",
        "4 relu [graph replay] train (pid 42, node1)",
    ];
    assert_eq!(samples, expected);
    assert_contains(&pprof(&folder, "-raw", "profile"), "forward train.c:7");
}

#[test]
fn the_flame_graph_is_xml_with_every_name_as_text() {
    let expected = [
        (ODD_NAME_SHOWN, 1),
        (ODD_NAME_SHOWN, 1),
        ("<unnamed 0xab0>", 1),
        ("<unnamed 0xab0>", 1),
        ("[graph replay]", 6),
        ("all", 13),
        ("forward", 3),
        ("gemm", 1),
        ("gemm", 2),
        ("gemm", 3),
        ("main", 3),
        ("relu", 4),
        ("serve", 1),
        ("train (pid 42, node1)", 11),
        ("train (pid 42, node2)", 2),
    ];
    let frames = flame_graph(&two_hosts_exported(), "picture");
    assert_eq!(frames, expected.map(|(name, runs)| (name.to_owned(), runs)));
}

#[test]
fn exports_follow_the_pattern_even_to_nothing() {
    let folder = folder(&[("t", &FORMAT_1)]);
    for (pattern, runs) in [("softmax", 3), ("nothing", 0)] {
        report(&folder, &format!("t --kernel {pattern} --perfetto a --pprof b --flamegraph c"))
            .with_status(0);
        assert_eq!(perfetto(&folder, "a", ["name from slice"]), [vec![pattern; runs]]);
        assert_contains(&pprof(&folder, "-top", "b"), &format!("of {runs} total"));
        let widest = flame_graph(&folder, "c").into_iter().map(|(_, runs)| runs).max();
        assert_eq!(widest.unwrap_or(0), runs as u64);
    }
}
