//! The records that say what was saved, where and when.

use std::time::{Duration, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use super::{FORMAT, Hex, Record, VERSION, field::List, launch::LaunchRecord};
use crate::{About, FatalSignal};

#[derive(Serialize, Deserialize)]
pub(crate) struct Header {
    format: String,
    version: u64,
    acctrace: Option<String>,
    host: Option<String>,
    unix_time_ns: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ProcessRecord {
    pid: u32,
    tid: u32,
    name: String,
    #[serde(default)]
    command: List<String>,
    program: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    signal: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    fault_address: Option<Hex>,
}

pub(crate) fn opening_records(about: &About) -> impl Iterator<Item = Record<'_>> {
    let since_epoch = about.time.and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    let header = Header {
        format: FORMAT.into(),
        version: VERSION,
        acctrace: Some(env!("CARGO_PKG_VERSION").into()),
        host: about.host.clone(),
        unix_time_ns: since_epoch.map(|time| time.as_nanos() as u64),
    };
    let process = ProcessRecord {
        pid: about.pid,
        tid: about.tid,
        name: about.name.clone(),
        command: List(about.command.clone()),
        program: about.program.as_ref().map(|path| path.to_string_lossy().into_owned()),
        signal: about.signal.map(|signal| signal.number),
        fault_address: about.signal.and_then(|signal| signal.address).map(Hex),
    };
    let launch = about.launch.as_ref().map(|(launch, matched)| LaunchRecord::new(launch, matched));
    [Record::Header(header), Record::Process(process)].into_iter().chain(launch.map(Record::Launch))
}

impl Header {
    pub(super) fn fill(self, about: &mut About) {
        about.host = self.host;
        about.time = self.unix_time_ns.map(|time| UNIX_EPOCH + Duration::from_nanos(time));
    }
}

impl ProcessRecord {
    pub(super) fn fill(self, about: &mut About) {
        let address = self.fault_address.map(|address| address.0);
        (about.pid, about.tid, about.name) = (self.pid, self.tid, self.name);
        about.command = self.command.0;
        about.program = self.program.map(Into::into);
        about.signal = self.signal.map(|number| FatalSignal { number, address });
    }
}
