//! The limits of what comes over a socket or a pipe.

use std::{io::Write as _, os::unix::net::UnixListener, process::Command, thread};

use acctrace_agent::daemon::{Client, rewrite_request};
use acctrace_fuzz::{dap_answers, gdb_answers, subject::Subject};
use acctrace_helper::{Bytes, Connection, HelperError, MAX_READ_BYTES, Request};
use acctrace_tests::{Workshop, assert_contains};
use acctrace_tracer::rewrite_frame;
use serde_json::Value;

use crate::{
    assert_refused,
    capped::{capped, capped_after},
    nested,
};

fn with_subject(body: impl FnOnce()) {
    capped_after(|| Subject::C.files(), |_| body());
}

#[test]
fn gdb_packets() {
    with_subject(|| {
        let long = |bytes: usize| format!("qAttached:{}", "a".repeat(bytes - 10));
        let deep = format!("jAcceleratorPluginBreakpointHit:{}", "[".repeat(100_000));
        let packets = ["qSupported:error-message+", &long(128 << 10), &long((128 << 10) + 1)];
        let all = [&packets[..], &[&deep, "m555555554000,ffffffffffffffff", "qAttached"]].concat();
        let answers = gdb_answers(all.join("\n").as_bytes());
        let answers = Vec::from_iter(answers.iter().map(|it| String::from_utf8_lossy(it)));
        assert_eq!(answers[1..3], ["1", "E.the packet has more than 128 KiB; send it in parts"]);
        assert!(answers[3].starts_with("E."), "{}", answers[3]);
        assert!(answers[4].starts_with("7f454c46") && answers[4].len() <= 128 << 10);
        assert_eq!(answers[5], "1");
    });
}

#[test]
fn dap_messages() {
    with_subject(|| {
        let opening = r#"{"seq":1,"command":"attach","arguments":{"files":["core"]}}"#;
        let threads =
            |arguments: &str| format!(r#"{{"seq":2,"command":"threads","arguments":{arguments}}}"#);
        // With its line break.
        let long =
            |bytes: usize| threads(&format!("{}0", " ".repeat(bytes - threads("0").len() - 1)));
        let deep = |depth| threads(&nested("[", "", "]", depth));
        let header = format!("X: {}", "a".repeat(4 << 10));
        let all =
            [opening.into(), long(4 << 20), long((4 << 20) + 1), deep(100), deep(128), header];
        let messages = dap_answers(all.join("\n").as_bytes()).unwrap();
        assert_eq!(messages.iter().filter(|it| it["command"] == "threads").count(), 2);
        let told = Vec::from_iter(messages.iter().filter_map(|it| it["body"]["output"].as_str()));
        assert_eq!(told.len(), 3, "{told:?}");
        assert_contains(told[0], "more than 4 MiB is passed over; send it in parts");
        assert_contains(told[1], "recursion limit");
        assert_contains(told[2], "header has more than 4 KiB; an editor must");
    });
}

/// The tier `daemon` has the limit of a request's size, which its socket keeps.
#[test]
fn control_requests() {
    capped(|| {
        let request = |more| format!(r#"{{"protocol":1,"request":"status","more":{more}}}"#);
        let read = |more: String| rewrite_request(request(more).as_bytes());
        read(nested("[", &"0,".repeat(30_000), "0]", 1)).unwrap();
        read(nested("[", "", "]", 100)).unwrap();
        assert_refused(read(nested("[", "", "]", 128)), "recursion limit");
    });
}

#[test]
fn answers_of_the_daemon() {
    capped(|| {
        let ask = |bytes: usize| {
            let workshop = Workshop::default();
            let daemon = UnixListener::bind(workshop.path("socket")).unwrap();
            let answer = "{\"protocol\":1,\"reply\":[]}\n";
            let answer = " ".repeat(bytes - answer.len()) + answer;
            let mut client = Client::connect(&workshop.path("socket")).unwrap();
            let (socket, _) = daemon.accept().unwrap();
            thread::scope(|scope| {
                scope.spawn(|| (&socket).write_all(answer.as_bytes()));
                let answer = client.processes();
                drop(client);
                answer
            })
        };
        ask(8 << 20).unwrap();
        assert_refused(ask((64 << 20) + 1), "more than 64 MiB; check its log");
    });
}

#[test]
fn a_frame_past_the_limit_ends_the_feed() {
    capped(|| {
        let frame = |bytes: usize| {
            let note = format!("\"Flushed\"{}", " ".repeat(bytes - 9));
            [&2_u32.to_le_bytes(), &(bytes as u32).to_le_bytes(), note.as_bytes()].concat()
        };
        assert!(rewrite_frame(&mut &frame(1 << 20)[..]).is_some());
        // Its first MiB is a note, after which its rest would be taken for frames.
        assert_eq!(rewrite_frame(&mut &frame((1 << 20) + 1)[..]), None);
    });
}

fn answer_of<T: serde::de::DeserializeOwned>(script: &str) -> Result<T, HelperError> {
    let script =
        format!(r#"exec >&0; read a; echo '{{"reply":{{"protocol":1}}}}'; read a; {script}"#);
    let mut helper = Command::new("sh");
    helper.args(["-c", &script]);
    let mut connection = Connection::start(helper, None, crossbeam_channel::bounded(1).0)?;
    connection.request(&Request::Residents, |_| Ok(()))
}

#[test]
fn answers_of_a_helper() {
    capped(|| {
        let zeros = format!("head -c {MAX_READ_BYTES} /dev/zero | base64 -w0");
        let Bytes(read) =
            answer_of(&format!(r#"printf '{{"reply":"'; {zeros}; echo '"}}'"#)).unwrap();
        assert_eq!(read.len() as u64, MAX_READ_BYTES);
        let long = answer_of::<Value>("head -c 64M /dev/zero; echo");
        assert_refused(long, "broke the protocol, and was stopped: a line has more than 64 MiB");
        let deep = format!(r#"echo '{{"reply":{}}}'"#, nested("[", "", "]", 128));
        assert_refused(answer_of::<Value>(&deep), "recursion limit");
    });
}
