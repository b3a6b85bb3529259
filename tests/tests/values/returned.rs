//! What functions return.

use acctrace_values::Format;

use crate::subject::{Stopped, Subject, fits, source};

#[test]
fn each_class_of_the_abi() {
    compare("returns.cpp", 19, ["g++", "clang++"]);
}

#[test]
fn pairs_of_scalars_in_rust() {
    compare("returns.rs", 13, ["rustc --edition=2024", "rustc --edition=2024 -O"]);
}

fn compare(name: &str, count: usize, builds: [&str; 2]) {
    let program = std::fs::read_to_string(source(name)).unwrap();
    let (functions, results): (Vec<_>, Vec<_>) = (program.lines())
        .filter_map(|line| {
            Some((line.split_once("()")?.0.rsplit(' ').next()?, line.split_once("// => ")?.1))
        })
        .unzip();
    assert_eq!(functions.len(), count);
    for build in builds {
        let subject = Subject::new(name, build, 0, &functions);
        assert!(Stopped::new(&subject.core(0)).frame(0).return_type().is_none());
        for (index, expected) in results.iter().enumerate() {
            let ty = Stopped::new(&subject.core(1 + 2 * index)).frame(0).return_type().unwrap();
            let core = subject.core(2 + 2 * index);
            let stopped = Stopped::new(&core);
            let shown = match stopped.frame(0).returned(&ty) {
                Ok(value) => stopped.frame(0).show(&value, Format::default()),
                Err(error) => format!("!{error}"),
            };
            assert!(fits(&shown, expected), "{} by {build} gives {shown}", functions[index]);
        }
    }
}
