//! `acctrace open`: the prompt, on a snapshot or on cores.

mod device;
mod files;

use std::{fmt, path::PathBuf};

use acctrace_debugger::{
    HaltCause,
    commands::{Outcome, Output, Session},
};
use acctrace_model::{launch::Launch, record::Record, text::Safe};
use acctrace_saved::{About, FatalSignal, OpenOptions};
use acctrace_symbols::{ModuleCache, signal_name};
use acctrace_tracer::monotonic_ns;
use serde::Serialize;

use self::{device::OpenedDevice, files::Files};
use crate::{
    arguments::Script,
    console::{Console, command_in},
    debug_files,
    printer::{Printer, status},
    prompt::Input,
    serve::Serve,
    signals::BlockedSignals,
    watch::raise_descriptor_limit,
};

#[derive(clap::Args)]
pub(crate) struct Open {
    /// A snapshot or a core; a GPU's core, alone or beside the host's; as for gdb, the executable
    /// may come first
    #[arg(id = "saved", value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// The folder that stands for the process's /
    #[arg(long, value_name = "DIR")]
    sysroot: Option<PathBuf>,
    /// The executable, if it is not where it was
    #[arg(long, value_name = "FILE")]
    program: Option<PathBuf>,
    #[command(flatten)]
    serve: Serve,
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

pub(crate) fn run(
    Open { files: paths, sysroot, program, serve, mut script }: Open,
) -> anyhow::Result<u8> {
    let output = script.output.file.as_ref().and_then(|output| output.canonicalize().ok());
    anyhow::ensure!(
        output.is_none() || paths.iter().all(|path| path.canonicalize().ok() != output),
        "-o would overwrite the file that is being opened; choose another"
    );
    let serving = serve.bind()?;
    let interruptions = serving.as_ref().map(|_| anyhow::Ok(BlockedSignals::block()?.serve(None)?));
    let serving = serving.zip(interruptions.transpose()?);
    script.batch |= serving.is_some();
    let loaded = load(paths, sysroot, program)?;
    let (cause, Loaded { mut session, device, warnings }) = (loaded.cause(), loaded);
    let mut printer = Printer::open(&script.output, monotonic_ns())?;
    printer.begin(&script.output);
    for message in warnings {
        printer.record(&Record::Warning { time_ns: monotonic_ns(), message });
    }
    session.take_notes().iter().for_each(|note| status!("{note}"));
    session.space().into_iter().for_each(debug_files::fetch);
    let mut console = Console::start(script, &mut printer)?;
    match session.about().map(Opening::of) {
        Some(opening) if printer.json => printer.json_line(&opening),
        Some(opening) => printer.text(opening),
        None => {}
    }
    if !printer.json
        && !device.as_ref().is_some_and(OpenedDevice::has_focus)
        && let Ok(Outcome::Show(frame @ Output::Frame { .. })) = session.execute("frame")
    {
        printer.text(frame);
    }
    device.inspect(|device| device.print(&mut printer));
    printer.flush();
    while let Some(line) = next_line(&mut console).filter(|_| !printer.has_failed()) {
        let Some(line) = command_in(&line) else { continue };
        match session.execute(line) {
            Ok(Outcome::Show(output)) => console.show(&mut printer, line, Ok(Some(output))),
            Ok(_) => break,
            Err(error) => console.show(&mut printer, line, Err(error.into())),
        }
    }
    if let Some((serving, interruptions)) = serving {
        console.has_failed |=
            serving.serve_saved(&mut session, cause, &mut printer, &interruptions)?;
    }
    printer.finish()?;
    Ok((console.prompt.is_none() && console.has_failed).into())
}

pub(crate) struct Loaded {
    pub(crate) session: Session,
    device: Option<OpenedDevice>,
    pub(crate) warnings: Vec<String>,
}

pub(crate) fn load(
    paths: Vec<PathBuf>,
    sysroot: Option<PathBuf>,
    program: Option<PathBuf>,
) -> anyhow::Result<Loaded> {
    let files = Files::sort(paths)?;
    anyhow::ensure!(
        program.is_none() || files.program.is_none(),
        "the executable is given both first and with --program; leave one out"
    );
    raise_descriptor_limit();
    let mut options = OpenOptions::default();
    (options.sysroot, options.program) = (sysroot, files.program.or(program));
    options.check()?;
    let open = |file: &PathBuf| acctrace_saved::open(file, &options, &ModuleCache::default());
    let mut host = files.host.as_ref().map(open).transpose()?;
    let mut warnings = host.as_mut().map(|it| std::mem::take(&mut it.warnings)).unwrap_or_default();
    let mut session = Session::of_files(host);
    let device = files.device.as_ref().and_then(|core| {
        match OpenedDevice::open(&mut session, core, &options) {
            // The host's half of a joined core is of use by itself.
            Err(error) if files.host.as_ref() == Some(&core.1) => {
                warnings.push(error.to_string());
                None
            }
            opened => Some(opened),
        }
    });
    Ok(Loaded { device: device.transpose()?, session, warnings })
}

impl Loaded {
    /// Why the current target stands where it does.
    pub(crate) fn cause(&self) -> Option<HaltCause> {
        if let Some(device) = self.device.as_ref().filter(|_| self.session.is_on_device()) {
            return Some(device.cause());
        }
        let about = self.session.about()?;
        let Some(FatalSignal { number, address, .. }) = about.signal else {
            return about.launch.is_none().then_some(HaltCause::Attach);
        };
        let signal = signal_name(number);
        Some(HaltCause::Signal { signal, address: address.map(|at| format!("{at:#x}")) })
    }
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
