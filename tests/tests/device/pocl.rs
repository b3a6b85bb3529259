//! Inside kernels on the real PoCL. The program checks every result, so a session that ends with
//! `finish` has also left the kernels unharmed.

mod entering;
mod running;
mod variables;

use std::{
    ops::{Deref, DerefMut},
    path::PathBuf,
    process::Command,
};

use acctrace_tests::{
    CommandExt as _, Prompt, Runtime, Workshop, acctrace, assert_contains, line_of, program_source,
};
use serde_json::Value;

const KERNELS: &str = "device/pocl.cl";
const BASIC: (&str, &str) = ("POCL_DEVICES", "basic");

type Triple = [u64; 3];

/// The program of tests/programs/device/pocl.c, with a cache of its own.
struct Bench {
    workshop: Workshop,
    program: PathBuf,
}

impl Bench {
    fn new() -> Self {
        let workshop = Workshop::default();
        Self { program: workshop.program("device/pocl", Runtime::Pocl), workshop }
    }

    fn prepare<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.env("POCL_CACHE_DIR", self.workshop.path("cache"));
        command.env("POCL_MAX_PTHREAD_COUNT", "4")
    }

    /// At the first launch of the first step's kernel.
    fn launch(&self, options: &[&str], settings: &[(&str, &str)], steps: &str) -> Prompt {
        let (kernel, kernels) = (steps.split(',').next().unwrap(), program_source(KERNELS));
        let arguments = Vec::from_iter(kernels.to_str().into_iter().chain(steps.split(' ')));
        let mut command = acctrace(&["--break-on-launch", kernel, "--json"]);
        self.prepare(&mut command).args(options).envs(settings.iter().copied());
        Prompt::at_first_stop(command.launching(&self.program, &arguments))
    }
}

struct Session {
    prompt: Prompt,
    /// The latest.
    stop: Value,
    _bench: Bench,
}

impl Session {
    fn at_launch(options: &[&str], settings: &[(&str, &str)], steps: &str) -> Self {
        let bench = Bench::new();
        Self { prompt: bench.launch(options, settings, steps), stop: Value::Null, _bench: bench }
    }

    fn entered(steps: &str) -> Self {
        Self::entered_with(&[], steps)
    }

    fn entered_with(settings: &[(&str, &str)], steps: &str) -> Self {
        let mut session = Self::at_launch(&["--device-debug"], settings, steps);
        session.enter();
        session
    }

    /// No later launch stops.
    #[track_caller]
    fn enter(&mut self) {
        self.ok("delete");
        self.go("enter", "entered");
        assert_eq!(self.place(), ([0; 3], [0; 3]));
    }

    #[track_caller]
    fn go(&mut self, command: &str, cause: &str) {
        self.stop = self.run(command);
        assert_eq!(self.stop["cause"], cause, "{}", self.stop);
    }

    fn place(&self) -> (Triple, Triple) {
        place_of(&self.stop)
    }

    #[track_caller]
    fn assert_at(&self, marker: &str) {
        assert_eq!(self.stop["frame"]["line"], line_of(KERNELS, marker), "{}", self.stop);
    }

    #[track_caller]
    fn break_at(&mut self, marker: &str, filter: &str) {
        self.ok(&format!("break :{} {filter}", line_of(KERNELS, marker)));
    }

    /// With no other breakpoint before or after.
    #[track_caller]
    fn run_to(&mut self, marker: &str, filter: &str) {
        self.break_at(marker, filter);
        self.go("continue", "breakpoint");
        self.assert_at(marker);
        self.ok("delete");
    }

    #[track_caller]
    fn names(&mut self, command: &str) -> Vec<String> {
        let variables = self.ok(command)["value"]["variables"].take();
        variables.as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap().into()).collect()
    }

    /// Of the focused block, in order.
    #[track_caller]
    fn states(&mut self) -> Vec<(String, u64)> {
        let rows = self.ok("info lanes block")["value"]["lanes"].take();
        let describe =
            |it: &Value| (it["state"].as_str().unwrap().into(), it["count"].as_u64().unwrap());
        rows.as_array().unwrap().iter().map(describe).collect()
    }

    /// Continues to the end, and returns where it stopped on the way, sorted.
    #[track_caller]
    fn all_stops(mut self) -> Vec<(Triple, Triple)> {
        let mut places = Vec::new();
        loop {
            // The program's last line may come before the command's result.
            self.send("continue");
            let line = self.expect_any(&[r#"{"type":"stop""#, r#""ok":false"#, "all is right"]);
            assert!(!line.contains(r#""ok":false"#), "{line}");
            let Ok(stop) = serde_json::from_str(&line) else { break };
            places.push(place_of(&stop));
        }
        self.prompt.0.finish().with_status(0);
        places.sort();
        places
    }

    #[track_caller]
    fn finish(self) {
        assert_contains(&self.prompt.run_out(), "all is right");
    }
}

fn place_of(stop: &Value) -> (Triple, Triple) {
    assert_eq!(stop["target"], "device", "{stop}");
    let triple = |name| serde_json::from_value(stop["focus"][name].clone()).unwrap();
    (triple("block"), triple("thread"))
}

/// All points of a box, sorted.
fn points([width, height, depth]: Triple) -> Vec<Triple> {
    let row = move |x| (0..height).flat_map(move |y| (0..depth).map(move |z| [x, y, z]));
    (0..width).flat_map(row).collect()
}

fn text([x, y, z]: Triple) -> String {
    format!("{x},{y},{z}")
}

impl Deref for Session {
    type Target = Prompt;

    fn deref(&self) -> &Prompt {
        &self.prompt
    }
}

impl DerefMut for Session {
    fn deref_mut(&mut self) -> &mut Prompt {
        &mut self.prompt
    }
}
