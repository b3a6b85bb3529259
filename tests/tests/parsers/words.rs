//! The limits of what a user types.

use std::{fs, thread};

use acctrace_agent::daemon::Config;
use acctrace_model::{condition::Condition, pattern::Pattern, text::nearest_word};
use acctrace_plugin::{Plugins, Trust};
use acctrace_signature::describe;
use acctrace_symbols::demangle;
use acctrace_tests::{CommandExt as _, Workshop, acctrace};
use acctrace_values::Expression;

use crate::{assert_refused, capped::capped, nested};

#[test]
fn expressions() {
    capped(|| {
        let parse = |text: String| text.parse::<Expression>();
        let cure = "; print its parts";
        assert!(parse("a".repeat(4096)).is_ok());
        assert_refused(parse("a".repeat(4097)), &format!("may have 4096 bytes{cure}"));
        assert!(parse(nested("(", "a", ")", 20)).is_ok());
        assert_refused(parse(nested("(", "a", ")", 49)), &format!("48 levels of nesting{cure}"));
        assert!(parse(nested("a+", "a", "", 100)).is_ok());
        assert_refused(parse(nested("a+", "a", "", 201)), &format!("200 operators{cure}"));
    });
}

#[test]
fn conditions() {
    capped(|| {
        let parse = |text: String| text.parse::<Condition>();
        assert!(parse("a".repeat((16 << 10) - 2) + ">1").is_ok());
        assert_refused(
            parse("a".repeat((16 << 10) - 1) + ">1"),
            "more than 16 KiB; a condition looks",
        );
        assert!(parse(nested("(", "a>1", ")", 32)).is_ok());
        assert_refused(parse(nested("(", "a>1", ")", 33)), "nested more than 32 deep");
        assert!(parse(nested("a>1||", "a>1", "", 31)).is_ok());
        assert_refused(parse(nested("a>1||", "a>1", "", 32)), "more than 32 comparisons");
    });
}

#[test]
fn patterns() {
    capped(|| {
        let parse = |text: String| text.parse::<Pattern>();
        assert!(parse("a".repeat(256 << 10)).is_ok());
        assert_refused(parse("a".repeat((256 << 10) + 1)), "more than 256 KiB; give a part");
        let names = String::from_iter((0..1000).map(|number| format!("gemm_{number}_nn|")));
        assert!(parse(format!("re:{names}last")).is_ok());
        assert_refused(parse(format!("re:{}", "a".repeat((16 << 10) + 1))), "more than 16 KiB");
        // Compiled, this would take gigabytes.
        assert_refused(parse(format!("re:{}", r"\w".repeat(1 << 19))), "more than 16 KiB");
        assert!(parse(format!("re:{}", nested("(", "a", ")", 100))).is_ok());
        assert_refused(parse(format!("re:{}", nested("(", "a", ")", 251))), "nested");
        assert_refused(parse(r"re:\w{999}".into()), "size limit");
    });
}

#[test]
fn mangled_names() {
    capped(|| {
        let templates = |depth| format!("_Z1f{}", nested("1AI", "i", "E", depth));
        assert_eq!(describe(&templates(40), None).unwrap().len(), 1);
        assert_eq!(describe(&format!("_Z1f{}", "i".repeat(4000)), None).unwrap().len(), 4000);
        // Each substitution has the one before it twice.
        let digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ".chars();
        let doubling = String::from_iter(digits.map(|digit| format!("S_IS{digit}_S{digit}_E")));
        for symbol in [templates(257), templates(20_000), format!("_Z1f1AIiE{doubling}")] {
            assert_eq!((demangle(&symbol), describe(&symbol, None)), (symbol, None));
        }
    });
}

#[test]
fn deep_names_need_little_of_the_callers_stack() {
    capped(|| {
        let negations = |depth| format!("_Z1fIX{}Li1EEEvv", "ng".repeat(depth));
        let all = [negations(240), negations(300), format!("_Z1f{}i", "PK".repeat(300))];
        let caller = thread::Builder::new().stack_size(768 << 10);
        let are_read = caller.spawn(|| all.map(|symbol| demangle(&symbol) != symbol));
        assert_eq!(are_read.unwrap().join().unwrap(), [true, false, false]);
    });
}

#[test]
fn a_long_slip_is_not_compared_with_every_word() {
    capped(|| {
        assert_eq!(nearest_word(&"a".repeat(4 << 20), [&*"a".repeat(99)]), None);
        assert_eq!(nearest_word("printxxx", ["print"]), Some("print"));
    });
}

#[test]
fn no_part_of_a_long_line_is_run_at_the_prompt() {
    capped(|| {
        let snapshot = concat!(env!("CARGO_MANIFEST_DIR"), "/snapshots/version-1.jsonl");
        let mut prompt = acctrace(&["open", snapshot]).start();
        let line = |word, bytes: usize| format!("echo {word}{}echo rest", " ".repeat(bytes - 19));
        prompt.send(&line("fits", 64 << 10));
        prompt.send(&line("long", (64 << 10) + 1));
        prompt.send(&line("long", (64 << 10) + 20));
        prompt.send("echo after");
        prompt.close_input();
        let run = prompt.finish();
        assert_eq!(run.stderr.matches("more than 64 KiB is passed over; give one").count(), 2);
        let said = ["fits", "long", "rest", "after"].map(|word| run.stdout.matches(word).count());
        assert_eq!(said, [1, 0, 1, 1]);
    });
}

fn padded(text: &str, bytes: usize) -> String {
    format!("{text}\n#{}", "-".repeat(bytes - text.len() - 2))
}

#[test]
fn configurations() {
    capped(|| {
        let workshop = Workshop::default();
        let read = |text: String| {
            fs::write(workshop.path("daemon.toml"), text).unwrap();
            Config::read(&workshop.path("daemon.toml"))
        };
        let rule = |kernel| format!("[[rule]]\non = 'launch'\nkernel = '{kernel}'\n");
        read(padded(&rule("k").repeat(64), (1 << 20) - 1)).unwrap();
        assert_refused(read(padded("", 1 << 20)), "over 1 MiB; name a config file");
        assert_refused(
            read(rule("k").repeat(65)),
            ":193: rule: there can be 64 at most; drop some",
        );
        // Compiled, these would take gigabytes.
        assert_refused(read(rule(r"re:\w{99}").repeat(20_000)), "64 at most");
        assert_refused(read(format!("a = {}", nested("[", "", "]", 81))), "recurs");
    });
}

#[test]
fn manifests() {
    capped(|| {
        let (workshop, whole) =
            (Workshop::default(), include_str!("../../programs/device/acme.toml"));
        let load = |text: String| {
            let path = workshop.path("acme.toml");
            fs::write(&path, text).unwrap();
            fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o600)).unwrap();
            let trust = Trust::in_user(nix::unistd::geteuid().as_raw());
            Plugins::load(&[workshop.path("")], trust, &[]).refused.pop().map_or(Ok(()), Err)
        };
        load(padded(whole, 256 << 10)).unwrap();
        assert_refused(load(padded(whole, (256 << 10) + 1)), "more than 262144 bytes");
        assert_refused(load(format!("a = {}", nested("[", "", "]", 81))), "recurs");
    });
}
