//! Each number in each frame, the listings, and the tables of questions.

use acctrace_values::{History, Scope};
use serde_json::Value as Json;

use crate::subject::{Stopped, Subject, ask, fits};

#[derive(Debug, Default)]
struct Tally {
    equal: usize,
    gone_in_both: usize,
    /// gdb reads the slots of a frame that the prologue has yet to fill.
    not_stored_yet: usize,
    /// gdb fills up with zeros where the pieces of a variable end early.
    zero_in_gdb: usize,
    only_gdb: Vec<String>,
    only_ours: Vec<String>,
    equal_texts: usize,
    wrong: Vec<String>,
}

fn items(list: &Json) -> &[Json] {
    list.as_array().unwrap()
}

impl Tally {
    fn stop(&mut self, subject: &Subject, stop: usize) {
        let core = subject.core(stop);
        let (stopped, frames) =
            (Stopped::new(&core), items(&subject.seen["stops"][stop]["frames"]));
        for (position, frame) in frames.iter().enumerate() {
            // Inlined functions share an address. gdb hides those that are just being entered.
            let outer = frames[position..]
                .iter()
                .take_while(|each| each["address"] == frame["address"])
                .count();
            let is_here = |entry: &acctrace_symbols::StackEntry| {
                entry.activation.is_some() && entry.frame.address == frame["address"]
            };
            let Some(last) = stopped.stack.entries.iter().rposition(is_here) else {
                panic!("no frame for {frame}")
            };
            let (scope, place) =
                (stopped.frame(last + 1 - outer), format!("stop {stop}, {}", frame["function"]));
            for leaf in items(&frame["leaves"]) {
                self.leaf(&scope, &place, leaf[0].as_str().unwrap(), leaf[1].as_str());
            }
            self.listings(&scope, &place, items(&frame["listed"]));
        }
    }

    fn leaf(&mut self, scope: &Scope, place: &str, path: &str, theirs: Option<&str>) {
        let is_float = path.starts_with("(double)");
        let ours = ask(
            scope,
            &mut History::default(),
            &format!("{} {path}", if is_float { "print" } else { "print/x" }),
        );
        let float = |text: &str| {
            text.split('(').next().unwrap().parse::<f64>().ok().map(|value| format!("{value:?}"))
        };
        let report = format!("{place}: {path} is {ours}, and in gdb {theirs:?}");
        match (!ours.starts_with(['<', '!']), theirs) {
            (true, Some(theirs)) if ours == theirs || is_float && float(&ours) == float(theirs) => {
                self.equal += 1
            }
            (true, Some(_)) => self.wrong.push(report),
            (true, None) if ours.starts_with("0x") || is_float => self.only_ours.push(report),
            (_, None) => self.gone_in_both += 1,
            (false, Some(_)) if ours.contains("not stored yet") => self.not_stored_yet += 1,
            (false, Some("0x0" | "0.0"))
                if ours.contains("optimised out") && place.contains("stepped") =>
            {
                self.zero_in_gdb += 1
            }
            (false, Some(_)) => self.only_gdb.push(report),
        }
    }

    /// Names must agree, and texts too unless a library's type or Rust's makes them differ.
    fn listings(&mut self, scope: &Scope, place: &str, listed: &[Json]) {
        for (theirs, ours) in listed.iter().zip([scope.arguments(), scope.locals()]) {
            let mut ours = ours.unwrap();
            let theirs = items(theirs).iter().filter_map(|line| line.as_str()?.split_once(" = "));
            for (name, text) in theirs.filter(|(name, _)| !name.starts_with("__vla_expr")) {
                let Some(at) = ours.iter().position(|variable| variable.name == name) else {
                    self.only_gdb.push(format!("{place}: {name} is not listed"));
                    continue;
                };
                let variable = ours.remove(at);
                let is_ours_to_choose = ["std::", "core::", "alloc::", "&[", "_vptr"]
                    .iter()
                    .any(|mark| variable.type_name.contains(mark) || text.contains(mark));
                if is_same_text(&variable.text, text) {
                    self.equal_texts += 1;
                } else if variable.text.contains("<optimised out>")
                    || text.contains("<optimized out>")
                {
                    // Its numbers are counted one by one.
                } else if !is_ours_to_choose
                    && !text.contains("data_ptr")
                    && !text.contains("_M_")
                    && !text.contains("__")
                {
                    self.wrong.push(format!(
                        "{place}: {name} is listed as {}, and in gdb {text}",
                        variable.text
                    ));
                }
            }
            self.only_ours.extend(
                ours.iter()
                    .filter(|each| !each.text.starts_with('<'))
                    .map(|each| format!("{place}: {each:?}")),
            );
        }
    }

    fn questions(&mut self, subject: &Subject) {
        let (core, mut answers) = (subject.core(0), items(&subject.seen["answers"]).iter());
        let (stopped, mut history) = (Stopped::new(&core), History::default());
        for question in &subject.questions {
            let ours = ask(&stopped.function(&question.function), &mut history, &question.command);
            let theirs = question.answer.as_deref().or_else(|| answers.next()?.as_str()).unwrap();
            let report = format!("{} gives {ours}, not {theirs}", question.command);
            let is_unknown =
                ours.ends_with(" []") || fits(&ours, "!optimised out") || fits(&ours, "!not known");
            if question.answer.is_some() && fits(&ours, theirs) || is_same_text(&ours, theirs) {
                self.equal_texts += 1;
            } else if ours.contains("optimised out") && theirs.contains("optimized out") {
                self.gone_in_both += 1;
            } else if question.answer.is_none() && is_unknown {
                self.only_gdb.push(report);
            } else if question.answer.is_none() && theirs.starts_with("error: ") {
                self.only_ours.push(report);
            } else {
                self.wrong.push(report);
            }
        }
    }
}

/// gdb writes floats with more digits than they need, and spaces Rust's brackets unevenly.
fn is_same_text(ours: &str, theirs: &str) -> bool {
    let tidy =
        |text: &str| text.replace("optimized", "optimised").replace(" {", "{").replace(" (", "(");
    let (ours, theirs) = (tidy(ours), tidy(theirs));
    let words = |text: &str| {
        text.split_inclusive([' ', ',', '{', '}', '(', ')', '[', ']'])
            .map(str::to_owned)
            .collect::<Vec<_>>()
    };
    let is_same = |(ours, theirs): (&String, &String)| {
        let (one, other) = (
            ours.trim_end_matches(|c: char| !c.is_ascii_digit()),
            theirs.trim_end_matches(|c: char| !c.is_ascii_digit()),
        );
        let significant = other
            .split('e')
            .next()
            .unwrap()
            .trim_start_matches(['-', '0', '.'])
            .replace('.', "")
            .len();
        let is_same_float = match significant {
            ..=9 => one.parse::<f32>().is_ok_and(|one| other.parse() == Ok(one)),
            _ => one.parse::<f64>().is_ok_and(|one| other.parse() == Ok(one)),
        };
        ours == theirs
            || other.contains('.') && is_same_float && ours[one.len()..] == theirs[other.len()..]
    };
    let (ours, theirs) = (words(&ours), words(&theirs));
    ours.len() == theirs.len() && ours.iter().zip(&theirs).all(is_same)
}

fn compare(program: &str, build: &str, steps: usize) {
    let (subject, mut tally) = (Subject::new(program, build, steps, &[]), Tally::default());
    (0..=steps).for_each(|stop| tally.stop(&subject, stop));
    tally.questions(&subject);
    let Tally {
        equal,
        gone_in_both,
        not_stored_yet,
        zero_in_gdb,
        only_gdb,
        only_ours,
        equal_texts,
        wrong,
    } = tally;
    println!(
        "{program}, {build}: {equal} numbers and {equal_texts} texts equal, {} wrong, {} only in gdb, \
         {} only here, {gone_in_both} in neither, {not_stored_yet} not stored yet, {zero_in_gdb} zero in gdb",
        wrong.len(),
        only_gdb.len(),
        only_ours.len(),
    );
    only_gdb.iter().take(20).chain(only_ours.iter().take(8)).for_each(|line| println!("  {line}"));
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert!(
        equal >= 100 && only_gdb.len() * 25 <= equal && (not_stored_yet + zero_in_gdb) * 2 <= equal,
        "too much is unknown"
    );
    assert!(only_ours.len() * 20 <= equal, "too much has no witness");
}

macro_rules! builds {
    ($($name:ident: $program:literal, $build:literal, $steps:literal;)*) => {$(
        #[test]
        fn $name() {
            compare($program, $build, $steps);
        }
    )*};
}

builds! {
    c_gcc: "plain.c", "gcc -O0 -gdwarf-4 -no-pie", 12;
    c_gcc_optimised: "plain.c", "gcc -O2 -gdwarf-5", 40;
    c_gcc_optimised_dwarf_4: "plain.c", "gcc -O2 -gdwarf-4", 15;
    c_gcc_split: "plain.c", "gcc -O0 -gdwarf-5 -gsplit-dwarf", 12;
    c_gcc_split_optimised: "plain.c", "gcc -O2 -gdwarf-4 -gsplit-dwarf", 12;
    c_clang_split: "plain.c", "clang -O0 -gdwarf-4 -gsplit-dwarf", 12;
    c_clang: "plain.c", "clang -O0 -gdwarf-5", 12;
    c_clang_optimised: "plain.c", "clang -O2 -gdwarf-4", 45;
    cpp_gcc: "classes.cpp", "g++ -O0 -gdwarf-5", 0;
    cpp_gcc_optimised: "classes.cpp", "g++ -O2 -gdwarf-4 -D_GLIBCXX_USE_CXX11_ABI=0", 0;
    cpp_clang: "classes.cpp", "clang++ -O0 -gdwarf-4", 0;
    cpp_clang_optimised: "classes.cpp", "clang++ -O2 -gdwarf-5 -stdlib=libc++", 0;
    rust: "variants.rs", "rustc --edition=2024 -Copt-level=0", 12;
    rust_optimised: "variants.rs", "rustc --edition=2024 -Copt-level=2 -Cdwarf-version=5", 40;
}
