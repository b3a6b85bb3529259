//! `acctrace open`: the prompt, on a snapshot or a core.

use std::{fmt, path::PathBuf};

use acctrace_debugger::commands::{Outcome, Output, Session};
use acctrace_model::{launch::Launch, text::Safe};
use acctrace_saved::{About, OpenOptions};
use acctrace_symbols::ModuleCache;
use acctrace_tracer::monotonic_ns;
use serde::Serialize;

use crate::{
    arguments::Script,
    console::{Console, command_in},
    debug_files,
    printer::Printer,
    prompt::Input,
    watch::raise_descriptor_limit,
};

#[derive(clap::Args)]
pub(crate) struct Open {
    /// A snapshot, or a core file; or, as for gdb, the executable and then the core
    #[arg(id = "saved", value_name = "FILE")]
    file: PathBuf,
    /// The core, where FILE is the executable
    #[arg(value_name = "CORE", conflicts_with = "program")]
    core: Option<PathBuf>,
    /// The folder that stands for the process's /
    #[arg(long, value_name = "DIR")]
    sysroot: Option<PathBuf>,
    /// The executable, if it is not where it was
    #[arg(long, value_name = "FILE")]
    program: Option<PathBuf>,
    #[command(flatten)]
    script: Script,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "opened")]
struct Opening<'a> {
    pid: u32,
    tid: u32,
    process: &'a str,
    command: &'a [String],
    host: Option<&'a str>,
    time: Option<String>,
    signal: Option<String>,
    launch: Option<&'a Launch>,
}

pub(crate) fn run(Open { file, core, sysroot, program, script }: Open) -> anyhow::Result<u8> {
    let (file, program) = match core {
        Some(core) => (core, Some(file)),
        None => (file, program),
    };
    raise_descriptor_limit();
    let mut options = OpenOptions::default();
    (options.sysroot, options.program) = (sysroot, program);
    let opened = acctrace_saved::open(&file, &options, &ModuleCache::default())?;
    if script
        .output
        .file
        .as_ref()
        .is_some_and(|output| output.canonicalize().ok() == file.canonicalize().ok())
    {
        anyhow::bail!("-o would overwrite the file that is being opened; choose another");
    }
    let mut printer = Printer::open(&script.output, monotonic_ns())?;
    printer.begin(&script.output);
    for message in opened.warnings.iter().cloned() {
        printer
            .record(&acctrace_model::record::Record::Warning { time_ns: monotonic_ns(), message });
    }
    debug_files::fetch(opened.machine.space());
    let mut console = Console::start(script, &mut printer)?;
    let about = opened.about.clone();
    let mut session = Session::saved(opened);
    if printer.json {
        printer.json_line(&Opening::of(&about));
    } else {
        printer.text(Opening::of(&about));
        if let Ok(Outcome::Show(frame @ Output::Frame { .. })) = session.execute("frame") {
            printer.text(frame);
        }
    }
    printer.flush();
    while let Some(line) = next_line(&mut console).filter(|_| !printer.has_failed()) {
        let Some(line) = command_in(&line) else { continue };
        match session.execute(line) {
            Ok(Outcome::Show(output)) => console.show(&mut printer, line, Ok(Some(output))),
            Ok(_) => break,
            Err(error) => console.show(&mut printer, line, Err(error.into())),
        }
    }
    printer.finish()?;
    Ok((console.prompt.is_none() && console.has_failed).into())
}

fn next_line(console: &mut Console) -> Option<String> {
    console.script.pop_front().or_else(|| {
        let prompt = console.prompt.as_mut()?;
        prompt.ask();
        let input = prompt.answers.recv().ok()?;
        prompt.answered();
        match input {
            Input::Line(line) => Some(line),
            Input::Interrupted => Some(String::new()),
            Input::End => None,
        }
    })
}

impl<'a> Opening<'a> {
    fn of(about: &'a About) -> Self {
        Self {
            pid: about.pid,
            tid: about.tid,
            process: &about.name,
            command: &about.command,
            host: about.host.as_deref(),
            time: about.time.map(|time| humantime::format_rfc3339_seconds(time).to_string()),
            signal: about.signal.map(|signal| signal.to_string()),
            launch: about.launch.as_ref().map(|(launch, _)| launch),
        }
    }
}

impl fmt::Display for Opening<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Process {} ({}), thread {}", self.pid, Safe(self.process), self.tid)?;
        self.host.iter().try_for_each(|host| write!(f, ", on {}", Safe(host)))?;
        self.time.iter().try_for_each(|time| write!(f, ", at {time}"))?;
        writeln!(f)?;
        self.signal.iter().try_for_each(|signal| writeln!(f, "  ended by {signal}"))?;
        self.launch
            .iter()
            .try_for_each(|launch| writeln!(f, "  stopped at a launch of {}", launch.title()))
    }
}
