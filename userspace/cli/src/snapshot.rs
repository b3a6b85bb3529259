//! `acctrace snapshot`: stops a process briefly, and saves it.

use std::{io, path::PathBuf};

use acctrace_debugger::{
    Extent, Notice, Purpose,
    commands::{Destinations, Output, Session},
};
use acctrace_symbols::{AddressSpace, ModuleCache, Process};
use anyhow::{anyhow, bail};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::{
    arguments::{self, ProcessId, TimeLimit, time_limit},
    backends::APIS,
    console::show_result,
    debug::DEFAULT_MAX_STOP,
    debug_files, screen,
    watch::{Intent, Watch},
};

#[derive(clap::Args)]
pub(crate) struct Snapshot {
    #[command(flatten)]
    process: ProcessId,
    /// Save to this file [default: acctrace-PID-TIME.snapshot]
    #[arg(short = 'o', long = "output", value_name = "FILE")]
    file: Option<PathBuf>,
    /// Also write a core file, FILE.core; the process waits meanwhile
    #[arg(long)]
    core: bool,
    /// Give up when the process has been held this long; 0 is no limit [default: 60s]
    #[arg(long, value_name = "TIME", value_parser = time_limit)]
    max_stop: Option<TimeLimit>,
    /// Report in JSON Lines
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(
    Snapshot { process, file, core, max_stop, json }: Snapshot,
) -> anyhow::Result<u8> {
    let (target, id) = (process.target(), process.id());
    let destinations = Destinations::prepare(file.as_deref(), core, id)?;
    let (modules, max_stop) =
        (ModuleCache::default(), max_stop.map_or(Some(DEFAULT_MAX_STOP), |limit| limit.0));
    let before = AddressSpace::read(Process(id).live_thread(), &modules);
    before.iter().for_each(AddressSpace::open_all_code);
    let intent = Intent {
        settings: None,
        purpose: Purpose::Break { max_stop },
        extent: Extent::Process,
        goal: None,
    };
    let mut watch = Watch::start(&target, &arguments::Output { json, file: None }, intent)?;
    let mut session = Session::live(watch.remote.clone(), modules, &APIS, max_stop);
    watch.attach(&mut session, id);
    let saved = save(&mut watch, &mut session, destinations);
    let failed = saved.is_err();
    show_result(&mut watch.printer, "snapshot", saved.map(Some));
    watch.finish(failed.into())
}

fn save(
    watch: &mut Watch,
    session: &mut Session,
    destinations: Destinations,
) -> anyhow::Result<Output> {
    let entered = loop {
        crossbeam_channel::select! {
            recv(watch.notices) -> notice => match notice? {
                Notice::Halted(process) => break session.enter_halt(process),
                Notice::Vanished => session.resume(),
                Notice::Host(event) => session.on_event(event),
                _ => break None,
            },
            recv(watch.interruptions) -> _ => bail!("interrupted; nothing was saved"),
        }
        if session.has_exited() {
            break None;
        }
    };
    entered.ok_or_else(|| anyhow!("the process exited before it could be saved"))?;
    let bar = ProgressBar::with_draw_target(None, ProgressDrawTarget::hidden());
    bar.set_style(ProgressStyle::with_template(
        "writing the core {wide_bar} {bytes}/{total_bytes}",
    )?);
    let saving = session.save(destinations, &|done, total| {
        if bar.is_hidden() && screen::can_redraw(io::stderr()) {
            bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        bar.set_length(total);
        bar.set_position(done);
    });
    watch.remote.detach();
    bar.finish_and_clear();
    let saving = saving?;
    debug_files::fetch(saving.space());
    saving.finish().map_err(|error| {
        match watch.notices.try_iter().any(|notice| matches!(notice, Notice::Expired)) {
            true => anyhow!("{error}, since the time limit ran out; raise it with --max-stop"),
            false => error.into(),
        }
    })
}
