//! Reads memory through a runtime that has device pointers, streams and stream capture.

use std::{collections::HashMap, ops::Range};

use acctrace_model::api::Api;

use super::{Caller, RuntimeThreads};
use crate::{Buffer, Buffers, Contents, Helper, Host, Launch, Outcome, Process};

const PER_THREAD_STREAM: u64 = 2;
const NON_BLOCKING: u64 = 1;
const RELAXED_CAPTURE: u32 = 2;
const NOT_READY: i32 = 600;
/// In some older runtimes, no stream can be asked whether it is idle while any is being captured.
const CAPTURE_UNSUPPORTED: i32 = 900;
/// The default stream would become part of another stream's capture.
const IMPLICIT_CAPTURE: i32 = 906;

/// 80 GiB of PyTorch's.
const MAX_CHUNKS: usize = 4096;

/// The names of such a runtime's functions. Each returns an error code.
pub struct StreamFunctions {
    /// `(&base, &bytes, pointer)`
    pub address_range: &'static str,
    /// `(stream, &status)`
    pub is_capturing: &'static str,
    /// `(&mode)`
    pub exchange_capture_mode: &'static str,
    /// `(stream)`
    pub query: &'static str,
    /// `(&stream, flags)`
    pub create: &'static str,
    /// `(stream)`
    pub destroy: &'static str,
    /// `(to, from, bytes, stream)`
    pub copy_to_host: &'static str,
    /// `(&context)`, where the others need one.
    pub current_context: Option<&'static str>,
    /// Where a thread remembers its last error: one that looks at that, and one that clears it.
    pub last_error: Option<[&'static str; 2]>,
    /// How the names of launch functions end whose stream 0 is the thread's own.
    pub per_thread_suffix: &'static str,
    /// The libraries in which the runtime's threads begin.
    pub libraries: &'static [&'static str],
}

/// How to ask for the range of addresses that a program has reserved, and maps chunk by chunk.
#[derive(Debug, Clone, Copy)]
pub struct ReservationQuery {
    /// `(&value, attribute, pointer)`
    pub function: &'static str,
    pub start_attribute: u64,
    pub size_attribute: u64,
}

/// A helper with no ability but this one.
pub struct StreamReader {
    functions: &'static StreamFunctions,
    reservations: Option<ReservationQuery>,
    caller: Caller,
    threads: RuntimeThreads,
    stop: Stop,
}

#[derive(Default)]
struct Stop {
    extents: HashMap<u64, u64>,
    has_waited: bool,
    is_settled: bool,
    /// It waits for no other stream, and is in no capture.
    own_stream: Option<u64>,
    is_copying: bool,
}

impl StreamReader {
    pub fn new(
        host: Host,
        process: Option<&Process>,
        api: &'static Api,
        functions: &'static StreamFunctions,
    ) -> Self {
        let mut threads = RuntimeThreads::default();
        functions.libraries.iter().for_each(|library| threads.add(library));
        let caller = Caller::new(host, process, api);
        Self { functions, reservations: None, caller, threads, stop: Stop::default() }
    }

    /// Has an extent go on through the chunks that follow without a gap.
    pub fn with_reservations(self, query: ReservationQuery) -> Self {
        Self { reservations: Some(query), ..self }
    }

    /// Does `work` so that it spoils no capture, of any thread, and leaves the thread no error.
    fn unnoticed<T>(&mut self, work: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        let &StreamFunctions { exchange_capture_mode, last_error, .. } = self.functions;
        if let Some([look, _]) = last_error
            && let code = self.caller.code(look, &[])?
            && ![0, NOT_READY].contains(&code)
        {
            let failure = self.caller.failure("the thread's last call", code);
            return Err(format!("{failure}, which a read would hide from the program"));
        }
        let [_, _, mode] = self.caller.places()?;
        self.caller.host.write(mode, &RELAXED_CAPTURE.to_le_bytes())?;
        let result = self.caller.check(exchange_capture_mode, &[mode]).and_then(|()| {
            let result = work(self);
            let restored = self.caller.check(exchange_capture_mode, &[mode]);
            result.and_then(|value| restored.map(|()| value))
        });
        let cleared = last_error.map(|[_, clear]| self.caller.code(clear, &[])).transpose();
        result.and_then(|value| cleared.map(|_| value))
    }

    fn extent(&mut self, pointer: u64) -> Outcome<u64> {
        if let Some(known) = self.stop.extents.get(&pointer) {
            return Ok(*known);
        }
        let [first] = self.caller.places()?;
        if let Some(function) =
            self.functions.current_context.filter(|_| self.stop.extents.is_empty())
        {
            self.caller.check(function, &[first])?;
            if self.caller.host.word(first)? == 0 {
                return Err("the launching thread has no current context to read through".into());
            }
        }
        let mut end = self.allocation(pointer)?.end;
        let reserved_end = self.reserved_end(pointer).unwrap_or(end);
        for _ in 0..MAX_CHUNKS {
            match (end < reserved_end).then(|| self.allocation(end)) {
                Some(Ok(next)) if next.start == end && next.end > end => end = next.end,
                _ => break,
            }
        }
        Ok(*self.stop.extents.entry(pointer).or_insert(end.saturating_sub(pointer)))
    }

    fn allocation(&mut self, pointer: u64) -> Outcome<Range<u64>> {
        let [base, bytes] = self.caller.places()?;
        let unknown = |why| format!("the runtime gives no allocation for {pointer:#x}: {why}");
        let code = self.caller.code(self.functions.address_range, &[base, bytes, pointer])?;
        if code != 0 {
            return Err(unknown(self.caller.failure(self.functions.address_range, code)));
        }
        let (base, bytes) = (self.caller.host.word(base)?, self.caller.host.word(bytes)?);
        // For memory that is not its own, a runtime may answer with all addresses, and then copy past its end.
        let end =
            base.checked_add(bytes).ok_or_else(|| unknown("it does not know the end".into()))?;
        Ok(base..end)
    }

    fn reserved_end(&mut self, pointer: u64) -> Option<u64> {
        let (query, [value]) = (self.reservations?, self.caller.places().ok()?);
        let mut ask = |attribute| {
            self.caller.check(query.function, &[value, attribute, pointer]).ok()?;
            self.caller.host.word(value).ok()
        };
        ask(query.start_attribute)?.checked_add(ask(query.size_attribute)?)
    }

    /// Why a read may not give what the kernel will get.
    fn settle(&mut self, launch: &Launch) -> Outcome<Option<&'static str>> {
        if self.stop.is_settled {
            return Ok(None);
        }
        let stream = match launch.stream.unwrap_or(0) {
            0 if launch.api.ends_with(self.functions.per_thread_suffix) => PER_THREAD_STREAM,
            stream => stream,
        };
        // Asking a capturing stream whether it is idle would spoil the capture.
        let [status] = self.caller.places()?;
        let is_captured = match self.caller.code(self.functions.is_capturing, &[stream, status])? {
            0 => self.caller.host.word(status)? as u32 != 0,
            IMPLICIT_CAPTURE => true,
            code => return Err(self.caller.failure(self.functions.is_capturing, code)),
        };
        if is_captured {
            return Ok(Some(
                "the launch is being captured into a graph, so the kernel gets what is there when \
                 that runs",
            ));
        }
        let is_first_look = !std::mem::replace(&mut self.stop.has_waited, true);
        let is_idle = is_idle(self.functions, stream, false);
        self.stop.is_settled = self.threads.await_work(&mut self.caller, is_first_look, is_idle)?;
        Ok((!self.stop.is_settled).then_some("earlier work on the stream may still be writing"))
    }

    fn own_stream(&mut self) -> Outcome<u64> {
        if let Some(stream) = self.stop.own_stream {
            return Ok(stream);
        }
        let [stream] = self.caller.places()?;
        self.caller.check(self.functions.create, &[stream, NON_BLOCKING])?;
        Ok(*self.stop.own_stream.insert(self.caller.host.word(stream)?))
    }

    fn copy(&mut self, pointer: u64, part: Range<u64>) -> Outcome<u64> {
        let bytes = self.extent(pointer)?;
        let ((to, length), stream) = (self.caller.destination(&part, bytes)?, self.own_stream()?);
        self.caller
            .check(self.functions.copy_to_host, &[to, pointer + part.start, length, stream])?;
        self.stop.is_copying = true;
        // A copy to pageable memory is done when its call returns.
        self.threads.await_copy(&mut self.caller, is_idle(self.functions, stream, true))?;
        self.stop.is_copying = false;
        Ok(to)
    }
}

fn is_idle(
    functions: &StreamFunctions,
    stream: u64,
    if_untold: bool,
) -> impl Fn(&mut Caller) -> Outcome<bool> {
    move |caller| match caller.code(functions.query, &[stream])? {
        0 => Ok(true),
        NOT_READY => Ok(false),
        CAPTURE_UNSUPPORTED => Ok(if_untold),
        code => Err(caller.failure("earlier work on the device", code)),
    }
}

impl Buffers for StreamReader {
    fn buffer(&mut self, launch: &Launch, pointer: u64) -> Outcome<Buffer> {
        if pointer == 0 {
            return Err("the argument is a null pointer".into());
        }
        self.unnoticed(|reader| {
            let bytes = reader.extent(pointer)?;
            Ok(Buffer { bytes, unsettled: reader.settle(launch)?.map(Into::into) })
        })
    }

    fn read_buffer(&mut self, _: &Launch, pointer: u64, part: Range<u64>) -> Outcome<Contents> {
        self.unnoticed(|reader| reader.copy(pointer, part)).map(Contents::AtHost)
    }

    fn release(&mut self) -> Outcome<()> {
        let Stop { own_stream, is_copying, .. } = std::mem::take(&mut self.stop);
        let destroyed = own_stream.filter(|_| !is_copying).map_or(Ok(()), |stream| {
            self.unnoticed(|reader| reader.caller.check(reader.functions.destroy, &[stream]))
        });
        destroyed.and(self.caller.release(is_copying))
    }
}

impl Helper for StreamReader {
    fn buffers(&mut self) -> Option<&mut dyn Buffers> {
        Some(self)
    }
}
