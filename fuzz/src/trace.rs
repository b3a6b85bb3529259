//! Saved traces, through the summary and every export.

use std::io;

use acctrace_report::{Perfetto, Profile, Reader, Summary};

use crate::{Form, Target, properties::assert_inert};

pub const TRACE: Target = Target { form: Form::Text, seeds, run };

const FIRST_TRACE: &str = include_str!("../../tests/traces/format-1.jsonl");

fn seeds() -> Vec<Vec<u8>> {
    let utf16 = [0xfeff].into_iter().chain(FIRST_TRACE.encode_utf16()).flat_map(u16::to_le_bytes);
    let launches = FIRST_TRACE.lines().filter(|line| line.starts_with(r#"{"type":"launch""#));
    [FIRST_TRACE.into(), utf16.collect()].into_iter().chain(launches.map(Vec::from)).collect()
}

fn run(input: &[u8]) -> bool {
    let (mut summary, mut profile) = (Summary::default(), Profile::default());
    let mut timeline = Perfetto::new(io::sink());
    match Reader::new(Vec::new()).read(input, &mut [&mut summary, &mut profile, &mut timeline]) {
        Ok(remarks) => remarks.sentences().iter().for_each(assert_inert),
        Err(error) => {
            assert_inert(error);
            return false;
        }
    }
    [None, Some(40)].into_iter().for_each(|width| assert_inert(summary.text(width, false)));
    summary.records().for_each(|record| serde_json::to_writer(io::sink(), &record).unwrap());
    timeline.finish().unwrap();
    profile.write_pprof(io::sink()).unwrap();
    // A trace without launches has no flame graph.
    let _ = profile.write_flame_graph(io::sink());
    true
}
