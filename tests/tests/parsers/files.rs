//! The limits of host cores, snapshots, traces and saved reports.

use std::{
    fs::{self, File},
    io::{self, Read},
    os::unix::fs::FileExt as _,
    path::Path,
};

use acctrace_fuzz::HOST_CORE;
use acctrace_helper::Host;
use acctrace_report::{Reader, Summary};
use acctrace_saved::Opened;
use acctrace_signature::image::number;
use acctrace_tests::{CommandExt as _, Workshop, acctrace, assert_contains};

use crate::{
    assert_refused,
    capped::{capped, capped_after},
    nested,
};

fn open(path: &Path) -> Opened {
    acctrace_saved::open(path, &Default::default(), &Default::default()).unwrap()
}

#[test]
fn host_cores() {
    capped_after(HOST_CORE.seeds, |seeds| {
        const TABLE: u64 = 1 << 32;
        let (workshop, with_amd_note) = (Workshop::default(), &seeds[2]);
        let path = workshop.path("core");
        let file = File::create(&path).unwrap();
        let put = |at, value: u64| file.write_all_at(&value.to_le_bytes(), at).unwrap();
        file.write_all_at(with_amd_note, 0).unwrap();

        let read_note = || {
            acctrace_hip::helper::fuzzing::read_core(
                path.to_str().unwrap(),
                Host::gone().unwrap(),
                &[],
            )
        };
        file.set_len(2 * TABLE).unwrap();
        put(64 + 32, 16 << 20);
        read_note().unwrap();
        put(64 + 32, (256 << 20) + 1);
        assert_refused(read_note(), "no core with an AMDGPU note");

        // The table of segments goes among the holes, and its length into a section's header.
        let own = number(with_amd_note, 56, 2).unwrap() as usize;
        file.write_all_at(&with_amd_note[64..][..56 * own], TABLE).unwrap();
        [(32, TABLE), (40, TABLE - 64), (56, 0x40_ffff)].into_iter().for_each(|it| put(it.0, it.1));
        let is_cut = |segments| {
            put(TABLE - 64 + 44, segments);
            open(&path).warnings.concat().contains("only the first 1048592 segments")
        };
        assert_eq!([100_000, (1 << 20) + 17].map(is_cut), [false, true]);
    });
}

#[test]
fn snapshots() {
    capped(|| {
        let (workshop, whole) =
            (Workshop::default(), include_str!("../../snapshots/version-1.jsonl"));
        let with = |record: String| {
            let (before, end) = whole.trim_end().rsplit_once('\n').unwrap();
            fs::write(workshop.path("snapshot"), [before, &record, end].join("\n")).unwrap();
            open(&workshop.path("snapshot"))
        };
        let thread = whole.lines().find(|line| line.contains("\"plain\"")).unwrap();
        let thread = thread.replace("10306", "5");
        let frame = r#"{"address":"0x1","function":"recurse","inlined":false},"#;
        let frames = format!("\"frames\":[{}", frame.repeat(9990));
        let deep = with(thread.replace("\"frames\":[", &frames)).machine.backtrace(5, 10_000);
        assert!(deep.unwrap().frames.len() > 9990);

        let more = format!("\"more\":{},\"tid\"", nested("[", "", "]", 1 << 20));
        assert!(with(thread.replace("\"tid\"", &more)).machine.backtrace(5, 1).is_ok());
        let opened = with(" ".repeat(33 << 20));
        assert_contains(
            &opened.warnings[0],
            "a record may have 32 MiB, and a snapshot 1 GiB; open",
        );
        assert_eq!(opened.machine.threads().len(), 7);
    });
}

#[test]
fn traces() {
    capped(|| {
        let header =
            include_str!("../../traces/format-1.jsonl").split_inclusive('\n').next().unwrap();
        let read = |records: &mut dyn Read| {
            let (mut summary, input) = (Summary::default(), header.as_bytes().chain(records));
            let remarks = Reader::new(Vec::new()).read(input, &mut [&mut summary]).unwrap();
            (summary.launches(), remarks.sentences().concat())
        };
        let launch = |more: String| {
            let start = r#"{"type":"launch","time_ns":1,"pid":1,"tid":1,"backend":"b","api":"a""#;
            format!("{start},\"handle\":1,{more}}}\n")
        };
        let kernels = vec![r#"{"kernel":"k","handle":2}"#; 50_000].join(",");
        let graph = launch(format!("\"kernels\":[{kernels}]"));
        let deep = launch(format!("\"more\":{}", nested("[", "", "]", 1 << 20)));
        assert_eq!(read(&mut [&*graph, &deep].concat().as_bytes()), (2, String::new()));
        let mut long = io::repeat(b'[').take(32 << 20).chain(&b"\n"[..]).chain(graph.as_bytes());
        assert_eq!(read(&mut long), (1, "skipped 1 line longer than 32 MiB (at line 2)".into()));
    });
}

#[test]
fn reports_of_why() {
    capped(|| {
        let workshop = Workshop::default();
        let path = workshop.path("reports");
        let why = || acctrace(&["why"]).arg(&path).run();
        let with = |text: String| fs::write(&path, text).map(|()| why()).unwrap();
        let history = include_str!("../../fixtures/history-1.json");
        let rank = |pid: usize| history.replace("4190001", &pid.to_string());
        let ranks = Vec::from_iter((1..=2048).map(rank)).join(" , ");
        assert_contains(&with(format!("[ {ranks} ]")).with_status(0).stdout, "and 2032 more");

        let deep = format!(r#"{{"type":"why","more":{}}}"#, nested("[", "", "]", 128));
        assert_contains(&with(deep).with_status(1).stderr, "recursion limit");
        let cure = "; keep only the reports that matter";
        let many = with(r#"{"type":"why"}"#.repeat((1 << 17) + 1)).with_status(1);
        assert_contains(&many.stderr, &format!("more than 131,072 reports{cure}"));
        let threads = format!(r#"{{"type":"why","threads":[{}{{}}]}}"#, "{},".repeat(16 << 20));
        assert_contains(&with(threads).with_status(1).stderr, &format!("33 million values{cure}"));
        File::create(&path).unwrap().set_len((256 << 20) + 1).unwrap();
        assert_contains(&why().with_status(1).stderr, &format!("more than 256 MiB{cure}"));
    });
}
