//! `acctrace report`.

mod destination;
mod inputs;

use std::{
    io::{self, Write},
    path::PathBuf,
};

use acctrace_model::pattern::Pattern;
use acctrace_report::{Perfetto, Profile, Reader, Sink, Summary};

use self::{destination::Destination, inputs::Inputs};
use crate::{arguments::Output, printer::status, screen};

#[derive(clap::Args)]
pub(crate) struct Report {
    /// Traces saved by 'acctrace trace --json'; - is standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Count and export only kernels that match; may be repeated
    #[arg(long = "kernel", value_name = "PATTERN")]
    patterns: Vec<Pattern>,
    /// Also write a timeline for Perfetto
    #[arg(long, value_name = "FILE")]
    perfetto: Option<PathBuf>,
    /// Also write a profile of kernel runs for pprof
    #[arg(long, value_name = "FILE")]
    pprof: Option<PathBuf>,
    /// Also write a flame graph of kernel runs, as SVG
    #[arg(long, value_name = "FILE")]
    flamegraph: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
}

pub(crate) fn run(arguments: Report) -> anyhow::Result<u8> {
    let Report { files, patterns, perfetto, pprof, flamegraph, output } = arguments;
    let inputs = Inputs::check(files)?;
    let [summary_file, perfetto_file, pprof_file, flame_graph_file] = destination::open_all(
        [
            ("-o", output.file.filter(|path| path != "-")),
            ("--perfetto", perfetto),
            ("--pprof", pprof),
            ("--flamegraph", flamegraph),
        ],
        &inputs,
    )?;
    let summary_file = summary_file.map_or_else(Destination::standard_output, Ok)?;

    let mut summary = Summary::default();
    let mut perfetto = perfetto_file.as_ref().map(|to| Perfetto::new(to.file()));
    let mut profile = (pprof_file.is_some() || flame_graph_file.is_some()).then(Profile::default);
    let mut sinks: Vec<&mut dyn Sink> = vec![&mut summary];
    sinks.extend(perfetto.as_mut().map(|sink| sink as &mut dyn Sink));
    sinks.extend(profile.as_mut().map(|sink| sink as &mut dyn Sink));
    inputs.read(&mut Reader::new(patterns.clone()), &mut sinks)?;
    if !patterns.is_empty() && summary.launches() == 0 {
        let patterns: Vec<_> = patterns.iter().map(Pattern::to_string).collect();
        status!("no kernel matches {}; without --kernel, all are listed", patterns.join(" or "));
    }

    // One output that fails does not cost the others: standard input cannot be read again.
    let mut outcomes = Vec::new();
    let timeline = perfetto.map(|perfetto| perfetto.finish().map(show_remarks));
    outcomes.extend(perfetto_file.zip(timeline).map(|(to, written)| to.conclude(written)));
    if let Some(profile) = &profile {
        show_remarks(profile.remarks());
        outcomes.extend(pprof_file.map(|to| to.write(|file| profile.write_pprof(file))));
        outcomes
            .extend(flame_graph_file.map(|to| to.write(|file| profile.write_flame_graph(file))));
    }
    let (width, colour) =
        (screen::width(summary_file.file()), screen::has_colour(summary_file.file()));
    outcomes.push(summary_file.write(|file| match output.json {
        true => write_records(&summary, file),
        false => write!(file, "{}", summary.text(width, colour)),
    }));
    let failures = outcomes.into_iter().filter_map(Result::err);
    Ok(u8::from(failures.inspect(|error| status!("error: {error}")).count() > 0))
}

fn show_remarks(remarks: Vec<String>) {
    remarks.iter().for_each(|remark| status!("{remark}"));
}

fn write_records(summary: &Summary, file: &mut dyn Write) -> io::Result<()> {
    summary.records().try_for_each(|record| {
        serde_json::to_writer(&mut *file, &record)?;
        file.write_all(b"\n")
    })
}
