//! What passes between the daemon and a guest. Both are one build, so none of it is a contract.

use std::io::{self, Read};

use acctrace_abi::{Call, Return};
use acctrace_model::{kernel::KernelName, record::LossCause};
use serde::{Deserialize, Serialize};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::{
    reader::{Entry, Pieces},
    sites::Sites,
};

pub(super) const REVISION: u32 = 1;

const CALL: u32 = 0;
const RETURN: u32 = 1;
const NOTE: u32 = 2;
/// The tag of a piece with the source of a kernel's name, a NUL, and its symbol.
const NAME: u16 = u16::MAX;
const MAX_FRAME_BYTES: u32 = 1 << 20;

#[derive(Serialize, Deserialize)]
pub(super) enum Note {
    Load {
        time_ns: u64,
        pid: u32,
        process: String,
        backend: String,
        path: String,
        entry_points: usize,
        late: bool,
    },
    Forget {
        time_ns: u64,
        pid: u32,
        backend: Option<String>,
    },
    Exit {
        time_ns: u64,
        pid: u32,
    },
    Lost(LossCause, u64),
    Warning(String),
    /// All that came before `Step::Flush` has been sent.
    Flushed,
}

pub(super) enum Frame {
    Entry(Entry),
    Note(Note),
}

/// A guest's request. Each is answered with one byte, 1 for yes.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Request {
    pub(super) step: u64,
    pub(super) words: [u64; 5],
}

pub(super) mod step {
    pub(crate) const HEARTBEAT: u64 = 0;
    /// These two take a ticket's time and thread.
    pub(crate) const IS_WAITING: u64 = 1;
    pub(crate) const END_WAIT: u64 = 2;
    /// A handle's key, whether its launches wait, and for how many nanoseconds that holds or 0.
    pub(crate) const VERDICT: u64 = 3;
    pub(crate) const FORGET_VERDICTS: u64 = 4;
    pub(crate) const DISARM: u64 = 5;
    /// A thread whose calls are the debugger's own, or 0.
    pub(crate) const OVERLOOK: u64 = 6;
    pub(crate) const FLUSH: u64 = 7;
}

fn write_frame(to: &mut Vec<u8>, kind: u32, fill: impl FnOnce(&mut Vec<u8>)) {
    let start = to.len();
    to.extend([0; 8]);
    fill(to);
    let head = [kind, (to.len() - start - 8) as u32];
    to[start..][..8].copy_from_slice(head.as_bytes());
}

pub(super) fn write_call(
    to: &mut Vec<u8>,
    call: &Call,
    pieces: &Pieces,
    name: Option<&KernelName>,
) {
    write_frame(to, CALL, |to| {
        to.extend_from_slice(call.as_bytes());
        for (tag, bytes) in &pieces.0 {
            write_frame(to, (*tag).into(), |to| to.extend_from_slice(bytes));
        }
        if let Some(KernelName { source, symbol, .. }) = name {
            write_frame(to, NAME.into(), |to| to.extend([source, "\0", symbol].concat().bytes()));
        }
    });
}

pub(super) fn write_return(to: &mut Vec<u8>, returned: &Return) {
    write_frame(to, RETURN, |to| to.extend_from_slice(returned.as_bytes()));
}

pub(super) fn write_note(to: &mut Vec<u8>, note: &Note) {
    // Writing plain data to memory cannot fail.
    write_frame(to, NOTE, |to| _ = serde_json::to_writer(to, note));
}

fn read_body(from: &mut impl Read) -> io::Result<(u32, Vec<u8>)> {
    let mut head = [0u32; 2];
    from.read_exact(head.as_mut_bytes())?;
    if head[1] > MAX_FRAME_BYTES {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let mut body = vec![0; head[1] as usize];
    from.read_exact(&mut body).map(|()| (head[0], body))
}

pub(super) fn read_frame(from: &mut impl Read) -> Option<Frame> {
    let (kind, body) = read_body(from).ok()?;
    Some(match kind {
        CALL => {
            let (call, mut rest) = Call::read_from_prefix(&body).ok()?;
            let pieces = std::iter::from_fn(|| read_body(&mut rest).ok());
            let pieces = pieces.map(|(tag, bytes)| (tag as u16, bytes)).collect();
            Frame::Entry(Entry::Call(call, Pieces(pieces)))
        }
        RETURN => Frame::Entry(Entry::Return(Return::read_from_bytes(&body).ok()?)),
        _ => Frame::Note(serde_json::from_slice(&body).ok()?),
    })
}

/// The symbol that came with a launch, and the function that gave it, or else `daemon`.
pub(crate) fn daemons_name<'a>(
    pieces: &'a Pieces,
    sites: &Sites,
) -> Option<(&'a str, &'static str)> {
    let (source, symbol) = str::from_utf8(pieces.get(NAME)?).ok()?.split_once('\0')?;
    let mut known = sites.iter().map(|(_, site)| site.name).chain(["host_symbol"]);
    Some((symbol, known.find(|name| *name == source).unwrap_or("daemon")))
}

/// For fuzzing: takes a frame from `from`, and gives it as the daemon would write it.
pub fn rewrite_frame(from: &mut &[u8]) -> Option<Vec<u8>> {
    let mut to = Vec::new();
    match read_frame(from)? {
        Frame::Entry(Entry::Call(call, pieces)) => write_call(&mut to, &call, &pieces, None),
        Frame::Entry(Entry::Return(returned)) => write_return(&mut to, &returned),
        Frame::Note(note) => write_note(&mut to, &note),
    }
    Some(to)
}
