//! A part of the debug information that is not there is named as the reason.

use std::{fs, process::Command};

use acctrace_tests::CommandExt as _;
use acctrace_values::History;

use crate::subject::{Stopped, Subject, ask, fits};

fn assert_blames(subject: &Subject, file: &str) {
    let core = subject.core(0);
    let stopped = Stopped::new(&core);
    let found = ask(&stopped.frame(1), &mut History::default(), "print whole");
    assert!(fits(&found, &format!("!{file}")), "{found}");
    assert!(stopped.frame(1).arguments().unwrap_err().to_string().contains(file));
}

#[test]
fn a_split_unit() {
    for build in ["gcc -gdwarf-4 -gsplit-dwarf", "gcc -gdwarf-5 -gsplit-dwarf"] {
        let subject = Subject::new("spared.c", build, 0, &[]);
        fs::remove_file(subject.program().with_file_name("program-spared.dwo")).unwrap();
        assert_blames(&subject, "program-spared.dwo");
    }
}

#[test]
fn a_supplement() {
    let subject = Subject::new("spared.c", "gcc", 0, &[]);
    let [program, twin, shared] =
        ["program", "twin", "shared"].map(|name| subject.program().with_file_name(name));
    fs::copy(&program, &twin).unwrap();
    Command::new("dwz").arg("-m").args([&shared, &program, &twin]).run().with_status(0);
    fs::remove_file(shared).unwrap();
    assert_blames(&subject, "dwz");
}
