//! Traces as they reach people, and files that are none.

use acctrace_tests::assert_contains;
use serde_json::Value;

use crate::{FORMAT_1, folder, report, shell};

fn clean() -> String {
    FORMAT_1.replace("finished\n", "")
}

fn edited(edit: impl Fn(&str) -> String) -> Vec<u8> {
    clean().lines().map(edit).collect::<String>().into()
}

#[test]
fn a_trace_that_was_saved_again_gives_the_same_summary() {
    let utf16 = |mark: &str, to_bytes: fn(u16) -> [u8; 2]| -> Vec<u8> {
        (mark.to_owned() + &clean().replace('\n', "\r\n"))
            .encode_utf16()
            .flat_map(to_bytes)
            .collect()
    };
    let sorted = |line: &str| format!("{}\n", serde_json::from_str::<Value>(line).unwrap());
    let more_fields = |line: &str| line.replace('}', r#","args":[{"type":"launch"}]}"#) + "\n";
    let expected = report(&folder(&[("t", &clean())]), "t --json").stdout;
    for (bytes, remark) in [
        (edited(|line| format!("{line}\r\n")), ""),
        (edited(|line| format!("{line}\r")), ""),
        (format!("\u{feff}{}", clean().trim_end()).into(), ""),
        (utf16("\u{feff}", u16::to_le_bytes), ""),
        (utf16("\u{feff}", u16::to_be_bytes), ""),
        (utf16("", u16::to_le_bytes), ""),
        (edited(sorted), ""),
        (edited(more_fields), ""),
        (edited(|line| format!("{line}\n \n")), "skipped 24 blank lines (first at line 2)"),
        (edited(|line| format!("{line}\n{{\"loss\": 0.5}}\n")), "skipped 24 lines of other output"),
        (edited(|line| format!("epoch 3\0: {line}\n")), "skipped 24 lines of other output"),
        (
            (clean() + "{\"type\":\"sample\"}\n").into(),
            "1 record of an unknown type, such as 'sample'",
        ),
        ((clean() + "{\"type\":\"launch\"}\n").into(), "missing field `time_ns` (at line 25)"),
        ((clean() + &"x".repeat(33 << 20)).into(), "skipped 1 line longer than 32 MiB"),
    ] {
        let run = report(&folder(&[("t", &bytes)]), "t --json").with_status(0);
        assert_eq!(run.stdout, expected, "{}", run.stderr);
        assert_contains(&run.stderr, remark);
        assert_eq!(run.stderr.lines().count(), usize::from(!remark.is_empty()), "{}", run.stderr);
    }
}

#[test]
fn a_cut_loses_only_its_own_line() {
    let whole: String = clean().split_inclusive('\n').take(8).collect();
    let last_line = whole.trim_end().rfind('\n').unwrap() + 1;
    for end in (last_line + 1..whole.len() - 1).step_by(7) {
        let (cut, joined) = (&whole[..end], whole[..end].to_owned() + &clean());
        let run = report(&folder(&[("cut", &cut), ("joined", &joined)]), "cut joined --json");
        assert_eq!(run.each("summary", "/count"), [4 + 4 + 15], "{cut}");
        let remarks = run.stderr.matches("1 record cut off in the middle (at line 8)");
        assert_eq!(remarks.count(), 2, "{cut}\n{}", run.stderr);
    }
}

#[test]
fn standard_input_may_be_compressed_or_lack_its_header() {
    let folder = folder(&[("t", &FORMAT_1)]);
    let run = shell(&folder, "gzip < t | $0 report - --json").with_status(0);
    assert_eq!(run.each("summary", "/count"), [15]);
    let run = shell(&folder, "grep softmax t | $0 report - --json").with_status(0);
    assert_eq!(run.each("summary", "/count"), [3]);
    assert_contains(&run.stderr, "standard input: it begins without a header");
}

#[test]
fn what_is_no_trace_is_refused_with_the_cause_and_the_cure() {
    let text = "   2.005773  4718/4718  cuLaunchKernel  grid 2x3x5 block 7x1x1 shared 0  a\n";
    let folder = folder(&[
        ("good", &FORMAT_1),
        ("newer", &FORMAT_1.replace(r#""version":1"#, r#""version":2"#)),
        ("text", &format!("starting\n{text}")),
        ("binary", b"\x7fELF\x02\x01\x01\0\0\0"),
        ("zstd", b"\x28\xb5\x2f\xfd\0"),
        ("pretty", &"{\n  \"type\": \"ready\"\n}\n"),
        ("prose", &"Dear reader\n"),
        ("empty", &""),
        ("edited", &r#"{"type":"ready","time_ns":1.5}"#),
    ]);
    report(&folder, "good --json -o summary").with_status(0);
    for (file, cause, cure) in [
        ("newer", "format version 2", "upgrade acctrace"),
        ("text", "in text form", "--json"),
        ("binary", "a binary file", "acctrace trace --json"),
        ("zstd", "compressed", "zstdcat"),
        ("pretty", "not one record to a line", "jq -c"),
        ("prose", "no acctrace records", "acctrace trace --json"),
        ("empty", "it is empty", "acctrace trace --json"),
        ("edited", "floating point `1.5`", "as acctrace wrote it"),
        ("summary", "it is a summary", "give the trace"),
        ("missing", "No such file", "acctrace trace --json"),
        (".", "a directory", "./*.jsonl"),
    ] {
        let run = report(&folder, &format!("good {file}")).with_status(1);
        for part in [&format!("error: cannot read {file}: "), cause, cure] {
            assert_contains(&run.stderr, part);
        }
        assert_eq!(run.stdout, "");
    }
}
