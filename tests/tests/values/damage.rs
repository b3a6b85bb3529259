//! Damaged debug information and mangled expressions give answers or errors, and nothing worse.

use std::fs;

use acctrace_model::text::Safe;
use acctrace_tests::Random;
use acctrace_values::{Expression, History};
use object::{Object as _, ObjectSection as _};

use crate::{
    overlay::Overlay,
    subject::{Stopped, Subject, ask},
};

fn rounds(usual: usize) -> usize {
    usual * std::env::var("ACCTRACE_MUTATION_FACTOR").map_or(1, |factor| factor.parse().unwrap())
}

#[track_caller]
fn assert_harmless(text: &str) {
    assert!(
        text.len() < 1 << 20 && text.lines().all(|line| Safe(line).to_string() == line),
        "{text:?}"
    );
}

fn damage(program: &str, build: &str, usual_rounds: usize) {
    let (subject, mut random) = (Subject::new(program, build, 0, &[]), Random(0x9e37_79b9));
    let original = fs::read(subject.program()).unwrap();
    let file = object::File::parse(&*original).unwrap();
    let sections = [
        ".debug_info",
        ".debug_info",
        ".debug_abbrev",
        ".debug_loclists",
        ".debug_loc",
        ".debug_str",
    ];
    let spans: Vec<_> =
        sections.iter().filter_map(|name| file.section_by_name(name)?.file_range()).collect();
    let (mut listings, mut answered) = (std::collections::HashSet::new(), 0);
    for _ in 0..rounds(usual_rounds) {
        let mut bytes = original.clone();
        let (start, length) = spans[random.below(spans.len())];
        // The program's own unit comes first.
        let length = (length as usize).min(100_000);
        for _ in 0..1 + random.below(1 + length / 300) {
            let byte = &mut bytes[start as usize + random.below(length)];
            *byte = [0, 0xff, 0x7f, byte.wrapping_add(1), random.below(256) as u8][random.below(5)];
        }
        // A new file, since the old one is still mapped.
        fs::remove_file(subject.program()).unwrap();
        fs::write(subject.program(), bytes).unwrap();
        let core = Overlay::new(subject.core(0));
        let (stopped, mut listing) = (Stopped::new(&core), String::new());
        for scope in (0..stopped.stack.entries.len().min(8)).map(|index| stopped.frame(index)) {
            for variable in [scope.arguments(), scope.locals()].into_iter().flatten().flatten() {
                listing += &format!("{} {} {}\n", variable.name, variable.type_name, variable.text);
                assert_harmless(&ask(
                    &scope,
                    &mut History::default(),
                    &format!("ptype {}", variable.name),
                ));
                answered += 1;
            }
            let _ = scope.return_type().map(|ty| stopped.frame(0).returned(&ty));
        }
        for _ in 0..10 {
            let question = &subject.questions[random.below(subject.questions.len())];
            let scope = stopped.frame(stopped.index_of(&question.function).unwrap_or(1));
            assert_harmless(&ask(&scope, &mut History::default(), &question.command));
        }
        assert_harmless(&listing);
        listings.insert(listing);
    }
    println!("{program}: {answered} variables in {} different listings", listings.len());
    assert!(
        listings.len() > usual_rounds / 5 && answered > usual_rounds,
        "the damage did not reach the values"
    );
}

#[test]
fn debug_information_of_c() {
    damage("plain.c", "gcc -O2", 60);
}

#[test]
fn debug_information_of_cpp() {
    damage("classes.cpp", "clang++ -O1", 15);
}

#[test]
fn debug_information_of_rust() {
    damage("variants.rs", "rustc --edition=2024", 15);
}

#[test]
fn mangled_expressions() {
    let (subject, mut random) = (Subject::new("plain.c", "gcc -O2", 0, &[]), Random(7));
    let core = Overlay::new(subject.core(0));
    let (stopped, mut history) = (Stopped::new(&core), History::default());
    let scope = stopped.function("kinds");
    let pieces = "( ) [ ] * & - -> . :: @ $ $$ ' \" \\ < > = , ? : ++ << % / 0 0x7fffffffffffffff -1 1e999 0x1p .5e é \x1b \
        (char*) (long) (__int128) (float) (point) vast least huge sizeof as $xmm0 [99999999999999]";
    let pieces: Vec<_> = pieces.split(' ').collect();
    let mut answered = 0;
    for _ in 0..rounds(2000) {
        let (verb, text) = subject.questions[random.below(subject.questions.len())]
            .command
            .split_once(' ')
            .unwrap();
        let mut text = text.to_owned();
        for _ in 0..1 + random.below(3) {
            // Between words, so that many stay valid.
            let is_word = |at: usize| {
                text.as_bytes()
                    .get(at)
                    .is_some_and(|byte| byte.is_ascii_alphanumeric() || *byte == b'_')
            };
            let gaps: Vec<_> = (0..=text.len())
                .filter(|at| {
                    text.is_char_boundary(*at) && !(is_word(*at) && is_word(at.wrapping_sub(1)))
                })
                .collect();
            text.insert_str(
                gaps[random.below(gaps.len())],
                &format!(" {} ", pieces[random.below(pieces.len())]),
            );
        }
        let answer = ask(&scope, &mut history, &format!("{verb} {text}"));
        assert_harmless(&answer);
        answered += usize::from(!answer.starts_with('!'));
    }
    assert!(answered > 50, "only {answered} were valid");

    let longest = format!("0{}", "+1".repeat(200));
    assert_eq!(ask(&scope, &mut history, &format!("print {longest}")), "200");
    for text in
        [longest + "+1", "(".repeat(2000), "-".repeat(2000), "a=".repeat(2000), " 1".repeat(9000)]
    {
        assert!(text.parse::<Expression>().is_err());
    }
}
