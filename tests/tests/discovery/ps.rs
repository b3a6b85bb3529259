//! `acctrace ps`.

use std::{os::unix::process::CommandExt as _, process::Command};

use acctrace_tests::{
    CommandExt as _, Container, Finished, acctrace, acctrace_at, assert_contains, binary,
};
use serde_json::{Value, json};

use crate::{Fixture, waiting};

const NOBODY: u32 = 65534;

fn rows_of(run: &Finished, pid: u32) -> Vec<Value> {
    run.each("process", "").into_iter().filter(|row| row["pid"] == pid).collect()
}

#[test]
fn a_row_says_where_its_process_belongs() {
    let fixture = Fixture::new();
    let container = Container::start(&fixture.workshop);
    let mut command = fixture.with_steps(container.command(&fixture.program), "open=LIB wait");
    let (_user, idle) = (waiting(command.env("RANK", "3")), waiting(&mut fixture.lives("wait")));
    let pid = container.pid_of("lives");
    let run = acctrace(&["ps", "--json"]).run().with_status(0);
    let expected = json!({
        "type": "process", "pid": pid, "uid": 0, "user": "root", "process": "lives",
        "backend": "cuda", "path": fixture.library, "rank": 3,
        "container": container.id, "pod": container.pod, "pod_uid": container.pod_uid,
        "command": [fixture.program, format!("open={}", fixture.library.display()), "wait"],
    });
    assert_eq!(rows_of(&run, pid), [expected]);
    assert!(rows_of(&run, idle.pid()).is_empty());

    let table = acctrace(&["ps"]).run().with_status(0).stdout;
    let row = table.lines().find(|line| line.starts_with(&format!("{pid} "))).unwrap();
    let cells: Vec<_> = row.split_whitespace().skip(1).take(6).collect();
    assert_eq!(cells, ["root", "lives", "cuda", &container.id[..12], &container.pod, "3"]);
}

#[test]
fn text_from_a_process_stays_text() {
    let fixture = Fixture::new();
    let load = format!("open={}", fixture.copy("a\n\x1b[2J/libcuda.so.1").display());
    let target =
        waiting(fixture.lives("name=\x1b[31m").args([&load, "wait"]).env("POD_NAME", "\x07"));
    let table = acctrace(&["ps"]).run().with_status(0).stdout;
    assert!(!table.contains(['\x1b', '\x07']));
    let row = table.lines().find(|line| line.starts_with(&format!("{} ", target.pid()))).unwrap();
    assert_contains(row, r"a\n\u{1b}[2J/libcuda.so.1 wait");
}

#[test]
fn without_root_it_shows_ones_own_and_counts_the_rest() {
    let fixture = Fixture::new();
    let copy = fixture.workshop.path("acctrace");
    Command::new("cp").arg(binary()).arg(&copy).run().with_status(0);
    fixture.copy("renamed");
    let roots = waiting(&mut fixture.lives("open=LIB wait"));
    let own = waiting(fixture.lives("open=LIB open=DIR/renamed wait").uid(NOBODY).gid(NOBODY));
    let run = acctrace_at(&copy, &["ps", "--json"]).uid(NOBODY).gid(NOBODY).run().with_status(0);
    assert_eq!((rows_of(&run, own.pid()).len(), rows_of(&run, roots.pid()).len()), (2, 0));
    assert!(run.each("unseen", "/count")[0].as_u64() >= Some(2));
    assert_contains(&run.stderr, "use sudo to see all");
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let fixture = Fixture::new();
    let _user = waiting(&mut fixture.lives("open=LIB wait"));
    let (_, writer) = std::io::pipe().unwrap();
    let output = acctrace(&["ps"]).stdout(writer).output().unwrap();
    assert_eq!((output.status.code(), &*output.stderr), (Some(0), &b""[..]));
}
