//! Builds a program, and has gdb stop it, answer questions and write cores.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

use acctrace_saved::{Core, OpenOptions};
use acctrace_symbols::{Machine, ModuleCache, Stack};
use acctrace_tests::{CommandExt as _, Workshop, device_code::LLVM, program_source};
use acctrace_values::{Format, History, Scope, ValueError};
use serde_json::{Value as Json, json};

pub(crate) struct Question {
    pub(crate) function: String,
    pub(crate) command: String,
    /// `None` leaves it to gdb.
    pub(crate) answer: Option<String>,
}

pub(crate) struct Subject {
    workshop: Workshop,
    pub(crate) questions: Vec<Question>,
    pub(crate) seen: Json,
}

pub(crate) fn source(name: &str) -> PathBuf {
    program_source(&format!("values/{name}"))
}

impl Subject {
    /// `build` is a compiler and its flags. gdb stops once, then after each of `steps`
    /// instructions, then in and after each of `finishes`.
    pub(crate) fn new(program: &str, build: &str, steps: usize, finishes: &[&str]) -> Self {
        let workshop = Workshop::default();
        let compiler = |output: &str, input: &str| {
            let mut words = build.split(' ');
            let name = words.next().unwrap();
            let mut command = Command::new(if name.starts_with("clang") {
                format!("{name}-{LLVM}")
            } else {
                name.into()
            });
            command.arg("-g").args(words).arg("-o").arg(workshop.path(output)).arg(source(input));
            // clang writes its `.dwo` files there.
            command.current_dir(workshop.path(""));
            command
        };
        let mut command = compiler("program", program);
        if program == "plain.c" {
            for (output, input) in [("library.so", "library.c"), ("plugin.so", "plugin.c")] {
                compiler(output, input).args(["-shared", "-fPIC"]).run().with_status(0);
            }
            command.arg(workshop.path("library.so"));
        }
        command.run().with_status(0);

        let questions = questions(&source(program).with_extension("txt"));
        let for_gdb = questions.iter().filter(|question| question.answer.is_none());
        let commands: Vec<_> = for_gdb.map(|each| [&each.function, &each.command]).collect();
        let asked = json!({ "commands": commands, "steps": steps, "finishes": finishes });
        fs::write(workshop.path("questions.json"), asked.to_string()).unwrap();
        let mut gdb = Command::new("gdb");
        gdb.args([
            "-nx",
            "-batch",
            "-iex",
            "set auto-load off",
            "-iex",
            "set debuginfod enabled off",
        ]);
        gdb.arg("-x").arg(source("answers.py")).arg("program").env("LC_ALL", "C.UTF-8");
        // A core of a process whose malloc has reserved an arena would be large.
        let finished = gdb.env("MALLOC_ARENA_MAX", "1").current_dir(workshop.path("")).run();
        let seen = fs::read(workshop.path("answers.json"))
            .unwrap_or_else(|_| panic!("{}", finished.stderr));
        Self { workshop, questions, seen: serde_json::from_slice(&seen).unwrap() }
    }

    pub(crate) fn program(&self) -> PathBuf {
        self.workshop.path("program")
    }

    pub(crate) fn core(&self, stop: usize) -> Core {
        static CACHE: LazyLock<ModuleCache> = LazyLock::new(ModuleCache::default);
        let path = self.seen["stops"][stop]["core"].as_str().unwrap();
        Core::open(path.as_ref(), &OpenOptions::default(), &CACHE).unwrap()
    }
}

fn questions(path: &Path) -> Vec<Question> {
    let (mut questions, mut function) = (Vec::new(), "");
    let table = fs::read_to_string(path).unwrap_or_default();
    for line in table.lines().filter(|line| !line.starts_with('#')) {
        if line.starts_with('[') {
            function = line.trim_matches(['[', ']']);
            continue;
        }
        let (command, answer) = line
            .split_once(" => ")
            .map_or((line, None), |(command, answer)| (command, Some(answer.into())));
        questions.push(Question { function: function.into(), command: command.into(), answer });
    }
    questions
}

/// The only thread of a machine.
pub(crate) struct Stopped<'a> {
    machine: &'a dyn Machine,
    tid: u32,
    pub(crate) stack: Stack,
}

impl<'a> Stopped<'a> {
    pub(crate) fn new(machine: &'a dyn Machine) -> Self {
        let tid = machine.threads()[0].tid;
        Self { machine, tid, stack: machine.stack(tid, 64).unwrap() }
    }

    pub(crate) fn frame(&self, index: usize) -> Scope<'_> {
        Scope::new(self.machine, self.tid, &self.stack, index)
    }

    pub(crate) fn index_of(&self, function: &str) -> Option<usize> {
        let is_it = |name: &str| name.split('(').next() == Some(function);
        self.stack
            .entries
            .iter()
            .position(|entry| entry.frame.function.as_deref().is_some_and(is_it))
    }

    pub(crate) fn function(&self, function: &str) -> Scope<'_> {
        self.frame(self.index_of(function).unwrap_or_else(|| panic!("no frame of {function}")))
    }
}

/// Runs `print`, `whatis` or `ptype`. An error starts with `!`.
pub(crate) fn ask(scope: &Scope, history: &mut History, command: &str) -> String {
    let (verb, text) = command.split_once(' ').unwrap();
    let mut answer = || -> Result<_, ValueError> {
        let expression = text.parse()?;
        Ok(match verb {
            "whatis" => scope.evaluate_type(&expression, history)?.type_name(),
            "ptype" => scope.describe_type(&scope.evaluate_type(&expression, history)?),
            _ => {
                let format = Format::from_letters(verb.split_once('/').unwrap_or_default().1);
                scope.show(&scope.evaluate(&expression, history)?, format.unwrap())
            }
        })
    };
    answer().unwrap_or_else(|error| format!("!{error}"))
}

/// `…` in `pattern` stands for any text, and an error need only contain what follows `!`.
pub(crate) fn fits(text: &str, pattern: &str) -> bool {
    if let Some(part) = pattern.strip_prefix('!') {
        return text.starts_with('!') && text.contains(part);
    }
    let Some((start, rest)) = pattern.split_once('…') else { return text == pattern };
    text.strip_prefix(start).is_some_and(|text| {
        (0..=text.len()).any(|at| text.get(at..).is_some_and(|text| fits(text, rest)))
    })
}
