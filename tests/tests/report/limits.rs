//! Full tables: totals stay right, and what is not listed is shown as such.

use acctrace_model::record::Record;
use acctrace_tests::assert_contains;

use crate::{
    exports::{flame_graph, perfetto, pprof},
    folder, report,
    traces::{json, launch, opening, stack},
};

#[test]
fn kernels_and_shapes_past_the_limits_are_still_counted() {
    let mut records = opening("node1", 0, false);
    records.extend((0..300).map(|x| launch(x, "reshaped", |it| it.grid = Some([x, 1, 1]))));
    records.extend((0..20_009).map(|number| launch(number, &format!("k{number}"), |_| {})));
    let folder = folder(&[("t", &json(&records))]);
    let overview = &report(&folder, "t --json").records()[..2];
    assert_eq!([&overview[0]["count"], &overview[0]["unlisted_kernels"]["count"]], [20_309, 10]);
    assert_eq!(overview[1]["unlisted_shapes"], 44);
    let text = report(&folder, "t --flamegraph f").stdout;
    for part in ["over 20,000 kernels", "over 253 more shapes: 297 runs", "10 launches are in"] {
        assert_contains(&text, part);
    }
    assert!(flame_graph(&folder, "f").contains(&("[too thin to show]".into(), 20_009)));
}

#[test]
fn a_full_profile_keeps_its_total() {
    let mut records = opening("node1", 0, false);
    let deep = stack(1, &["recurse"; 200]);
    records.push(Record::Stack(deep.clone()));
    records.extend((1..=2000).map(|pid| {
        launch(0, "k", |it| (it.pid, it.tid, it.stack) = (pid, pid, Some(deep.clone())))
    }));
    let folder = folder(&[("t", &json(&records))]);
    let run = report(&folder, "t --pprof p").with_status(0);
    assert_contains(&run.stderr, "the profile is full, so 20 runs are in one frame");
    assert_contains(&pprof(&folder, "-top", "p"), "of 2000 total");
}

#[test]
fn perfetto_names_stay_right_when_their_table_starts_over() {
    let name = |number: u64| format!("{}{}", "n".repeat(60_000), number % 150);
    let mut records = opening("node1", 0, false);
    records.extend((0..160).map(|number| launch(number, &name(number), |_| {})));
    let folder = folder(&[("t", &json(&records))]);
    report(&folder, "t --perfetto p -o summary").with_status(0);
    let [names] = perfetto(&folder, "p", ["substr(name, 60001) from slice order by ts"]);
    assert_eq!(names, Vec::from_iter((0..160).map(|number| (number % 150).to_string())));
}
