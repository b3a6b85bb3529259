//! The editor's view of memory.

use acctrace_debugger::commands::{Session, TargetKind};
use base64::{Engine as _, prelude::BASE64_STANDARD};
use serde::Deserialize;
use serde_json::json;

use super::{Answer, Failure};

const MAX_BYTES: usize = 1 << 20;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Access {
    memory_reference: String,
    #[serde(default)]
    offset: i64,
    #[serde(default)]
    count: usize,
    #[serde(default)]
    data: String,
}

/// A device's address means something only for a lane.
pub(super) fn reference(target: TargetKind, tid: u32, address: u64) -> String {
    match target {
        TargetKind::Host => format!("{address:#x}"),
        TargetKind::Device => format!("{address:#x}@{tid}"),
    }
}

impl Access {
    fn place(&self) -> Result<(TargetKind, u32, u64), Failure> {
        let parse = || {
            let (address, target, tid) = match self.memory_reference.split_once('@') {
                Some((address, tid)) => (address, TargetKind::Device, tid.parse().ok()?),
                None => (&*self.memory_reference, TargetKind::Host, 0),
            };
            let address = u64::from_str_radix(address.strip_prefix("0x")?, 16).ok()?;
            Some((target, tid, address.checked_add_signed(self.offset)?))
        };
        Ok(parse().ok_or("that is no address; write 0x1000")?)
    }
}

pub(super) fn read(session: &mut Session, access: Access) -> Answer {
    let (target, tid, address) = access.place()?;
    let count = access.count.min(MAX_BYTES);
    let bytes = session.sight(target)?.read(tid, address, count).unwrap_or_default();
    let (data, unreadable) = (BASE64_STANDARD.encode(&bytes), count - bytes.len());
    Ok(json!({"address": format!("{address:#x}"), "data": data, "unreadableBytes": unreadable}))
}

pub(super) fn write(session: &mut Session, access: Access) -> Answer {
    let (target, tid, address) = access.place()?;
    let bytes = BASE64_STANDARD.decode(&access.data).or(Err("the data is not base64"))?;
    session.sight(target)?.write(tid, address, &bytes)?;
    Ok(json!({"bytesWritten": bytes.len()}))
}
