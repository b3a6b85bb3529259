//! `acctrace dap`: a debug adapter on standard input and output.

mod output;

use std::{env, fs::File, io, os::fd::AsFd as _};

use acctrace_remote::dap::{Configuration, Opening, Subject};
use anyhow::{anyhow, bail};

use self::output::Captured;
pub(crate) use self::output::flush_output;
use crate::{
    arguments::{Holding, Output, Script, Target, time_limit},
    debug::Debugger,
    open,
    printer::Printer,
    serve::Serving,
    signals::BlockedSignals,
    sys,
};

pub(crate) fn run() -> anyhow::Result<u8> {
    if crate::prompt::is_interactive() {
        bail!("'acctrace dap' is for an editor to start; at a terminal, use 'acctrace attach PID'");
    }
    let input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    let Some(opening) = Opening::wait(input, output)? else { return Ok(0) };
    sys::point_at_null(libc::STDIN_FILENO);
    let captured = Captured::begin()?;
    let outlet = opening.outlet();
    let refused = |opening: Opening, error: anyhow::Error| {
        opening.refuse(&error.to_string());
        Ok(1)
    };
    if opening.subject == Subject::Files {
        let Configuration { files, sysroot, program, .. } = opening.configuration.clone();
        let interruptions = BlockedSignals::block()?.serve(None)?;
        let mut loaded = match open::load(files, sysroot, program) {
            Ok(loaded) => loaded,
            Err(error) => return refused(opening, error),
        };
        loaded
            .warnings
            .iter()
            .for_each(|warning| outlet.output("console", &format!("warning: {warning}\n")));
        let (cause, mut printer) = (loaded.cause(), Printer::open(&unprinted(), 0)?);
        captured.forward(outlet)?;
        let serving = Serving::new(Box::new(opening.accept(None)?));
        return serving
            .serve_saved(&mut loaded.session, cause, &mut printer, &interruptions)
            .map(u8::from);
    }
    let mut debugger = match prepare(opening.subject, &opening.configuration) {
        Ok(debugger) => debugger,
        Err(error) => return refused(opening, error),
    };
    captured.forward(outlet)?;
    let pid = if let Subject::Process(pid) = opening.subject {
        Some(pid)
    } else {
        debugger.command_pid()
    };
    debugger.serve_with(Serving::new(Box::new(opening.accept(pid)?)));
    debugger.run()
}

/// The editor is told of stops in its own way.
fn unprinted() -> Output {
    Output { json: false, file: Some("/dev/null".into()) }
}

fn prepare(subject: Subject, configuration: &Configuration) -> anyhow::Result<Debugger> {
    let Configuration { program, args, cwd, env, device_debug, max_stop, .. } = configuration;
    let mut target = Target::default();
    match subject {
        Subject::Process(pid) => target.pid = Some(pid),
        _ => {
            if let Some(folder) = cwd {
                env::set_current_dir(folder).map_err(|error| {
                    anyhow!("cannot use \"cwd\", {}: {error}", folder.display())
                })?;
            }
            let program = program.iter().map(Into::into);
            target.command = program.chain(args.iter().map(Into::into)).collect();
            target.environment.clone_from(env);
        }
    }
    let mut holding = Holding::default();
    holding.max_stop = max_stop.as_deref().map(time_limit).transpose()?;
    let script = Script { commands: Vec::new(), batch: true, is_tour: false, output: unprinted() };
    let device_debug = subject == Subject::Command && device_debug.unwrap_or(true);
    Debugger::unstarted(target, script, holding, device_debug)
}
