//! What functions return.

use acctrace_values::Format;

use crate::subject::{Stopped, Subject, source};

#[test]
fn each_class_of_the_abi() {
    let program = std::fs::read_to_string(source("returns.cpp")).unwrap();
    let (functions, results): (Vec<_>, Vec<_>) = (program.lines())
        .filter_map(|line| {
            Some((line.split_once("()")?.0.rsplit(' ').next()?, line.split_once("// => ")?.1))
        })
        .unzip();
    assert_eq!(functions.len(), 19);
    for build in ["g++", "clang++"] {
        let subject = Subject::new("returns.cpp", build, 0, &functions);
        assert!(Stopped::new(&subject.core(0)).frame(0).return_type().is_none());
        for (index, expected) in results.iter().enumerate() {
            let ty = Stopped::new(&subject.core(1 + 2 * index)).frame(0).return_type().unwrap();
            let core = subject.core(2 + 2 * index);
            let stopped = Stopped::new(&core);
            let shown =
                stopped.frame(0).show(&stopped.frame(0).returned(&ty).unwrap(), Format::default());
            assert_eq!(shown, *expected, "{} by {build}", functions[index]);
        }
    }
}
