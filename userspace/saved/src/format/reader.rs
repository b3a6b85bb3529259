//! Reads records within limits, and keeps what it can of a damaged file.

use std::{
    cell::Cell,
    collections::{BTreeMap, HashMap},
    io::{self, BufReader, Read},
};

use acctrace_model::text::counted;
use acctrace_symbols::Mapping;
use encoding_rs_io::DecodeReaderBytes;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::value::RawValue;

use super::{
    FORMAT, MappingRecord, MemoryRecord, ModuleRecord, SavedStack, ThreadRecord, VERSION,
    launch::StoredLaunch,
    process::{Header, ProcessRecord},
};
use crate::{About, files::Wanted, memory::Pages, thread::Threads};

const SAMPLE_BYTES: u64 = 1024;
const MAX_HEADER_BYTES: usize = 64 << 10;
const MAX_RECORD_BYTES: usize = 32 << 20;
const MAX_FILE_BYTES: usize = 1 << 30;
const MAX_DAMAGED_RECORDS: u64 = 1000;
const NEITHER: &str = "it is neither a snapshot nor a core";
const ALTERED: &str = "it does not start with a snapshot's header record as acctrace wrote it; open the original file";

#[derive(Default)]
pub(crate) struct Records {
    pub(crate) about: About,
    pub(crate) modules: BTreeMap<u64, Wanted>,
    pub(crate) threads: Threads,
    pub(crate) stacks: HashMap<u32, SavedStack>,
    /// The `core_tid` of each thread that has one.
    pub(crate) core_ids: HashMap<u32, u32>,
    pub(crate) mappings: Vec<Mapping>,
    pub(crate) pages: Pages,
    pub(crate) warnings: Vec<String>,
    is_whole: bool,
}

/// What every version of every record, and of a trace's, can be read as.
#[derive(Deserialize)]
struct Label {
    #[serde(rename = "type")]
    kind: String,
}

#[derive(Deserialize)]
struct Edition {
    format: String,
    version: u64,
}

impl Records {
    /// Fails with the reason why `input` is not for this acctrace.
    pub(crate) fn read(input: impl Read) -> Result<Self, String> {
        let (allowance, in_all) = (Cell::new(MAX_HEADER_BYTES), Cell::new(MAX_FILE_BYTES));
        let (mut input, mut start) =
            (DecodeReaderBytes::new(Rationed { input, allowance: &in_all }), Vec::new());
        (&mut input)
            .take(SAMPLE_BYTES)
            .read_to_end(&mut start)
            .map_err(|error| error.to_string())?;
        let otherwise =
            if String::from_utf8_lossy(&start).contains(FORMAT) { ALTERED } else { NEITHER };
        let input = BufReader::new(Rationed { input: start.chain(input), allowance: &allowance });
        let mut texts = serde_json::Deserializer::from_reader(input).into_iter::<Box<RawValue>>();
        let mut records = Self::default();
        let first = texts.next().and_then(Result::ok).ok_or(otherwise)?;
        header(first.get(), otherwise)?.fill(&mut records.about);
        let (mut whole, mut damaged) = (1, 0);
        while !records.is_whole && damaged < MAX_DAMAGED_RECORDS {
            allowance.set(MAX_RECORD_BYTES);
            let Some(Ok(text)) = texts.next() else { break };
            damaged += u64::from(records.take_in(text.get()).is_none());
            whole += 1;
        }
        if damaged > 0 {
            let count = counted(damaged, "record is", "records are");
            records.warnings.push(format!("{count} damaged or beyond the limits, and left out"));
        }
        if !records.is_whole && allowance.get().min(in_all.get()) == 0 {
            records.warnings.push(format!(
                "the file is damaged or too large after record {whole}: a record may have {} MiB, \
                 and a snapshot {} GiB; open the file as acctrace wrote it",
                MAX_RECORD_BYTES >> 20,
                MAX_FILE_BYTES >> 30
            ));
        } else if !records.is_whole {
            records.warnings.push(format!(
                "the file is truncated or damaged after record {whole}, so threads or memory may \
                 be missing; copy it again"
            ));
        }
        Ok(records)
    }

    fn take_in(&mut self, text: &str) -> Option<()> {
        match &*parse::<Label>(text)?.kind {
            "process" => parse::<ProcessRecord>(text)?.fill(&mut self.about),
            "launch" => self.about.launch = Some(parse::<StoredLaunch>(text)?.restore()),
            "module" => {
                let module = parse::<ModuleRecord>(text)?;
                self.modules.insert(module.id, module.restore());
            }
            "thread" => {
                let record = parse::<ThreadRecord>(text)?;
                let (core_tid, (saved, stack)) = (record.core_tid, record.restore());
                let tid = saved.thread.tid;
                self.threads.add(saved).then_some(())?;
                self.stacks.insert(tid, stack);
                self.core_ids.extend(core_tid.map(|core_tid| (tid, core_tid)));
            }
            "mapping" => self.mappings.push(parse::<MappingRecord>(text)?.restore()?),
            "memory" => {
                let record = parse::<MemoryRecord>(text)?;
                self.pages.has_room_for(record.size()).then_some(())?;
                let (address, bytes) = record.restore()?;
                self.pages.insert(address, bytes).then_some(())?;
            }
            "end" => self.is_whole = true,
            _ => {}
        }
        Some(())
    }
}

fn parse<T: DeserializeOwned>(text: &str) -> Option<T> {
    serde_json::from_str(text).ok()
}

fn header(text: &str, otherwise: &str) -> Result<Header, String> {
    let trace = "it is a trace, not a snapshot; read it with 'acctrace report'";
    match (parse::<Edition>(text), parse::<Label>(text)) {
        (Some(Edition { format, version }), _) if format == FORMAT && version > VERSION => {
            Err(format!(
                "it is a snapshot of version {version}, and this acctrace reads up to version \
                 {VERSION}; upgrade acctrace"
            ))
        }
        (Some(Edition { format, .. }), _) if format == FORMAT => parse(text).ok_or(ALTERED.into()),
        (Some(Edition { format, .. }), _) if format.starts_with("acctrace") => Err(trace.into()),
        (_, Some(Label { kind })) if kind == "launch" => Err(trace.into()),
        (_, Some(Label { kind })) if matches!(&*kind, "process" | "thread" | "module") => {
            Err("it is a part of a snapshot, without the header; open the whole file".into())
        }
        _ => Err(otherwise.into()),
    }
}

/// Ends early once it has given its allowance.
struct Rationed<'a, R> {
    input: R,
    allowance: &'a Cell<usize>,
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = buffer.len().min(self.allowance.get());
        let read = self.input.read(&mut buffer[..length])?;
        self.allowance.update(|left| left - read);
        Ok(read)
    }
}
