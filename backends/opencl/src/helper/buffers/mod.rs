//! Reads buffers at a launch, on any driver. No call blocks on the device.

mod memory;
mod queue;

use std::{collections::HashMap, ops::Range};

use acctrace_helper::{
    Buffer, Buffers, Contents, Host, Launch, Outcome, Process,
    reading::{Caller, RuntimeThreads},
};

use self::{
    memory::{Memory, Source},
    queue::Queue,
};

/// Libraries whose threads work for a driver of another name.
const COMPANIONS: [&str; 2] = ["libhsa-runtime", "libcuda"];
const CL_MEM_READ_WRITE: u64 = 1;

pub(super) struct Reader {
    caller: Caller,
    threads: RuntimeThreads,
    /// The dispatch table of the driver whose threads are known.
    driver: u64,
    stop: Option<Stop>,
}

/// What is known of one launch, and what has been made for it.
struct Stop {
    queue: Queue,
    memories: HashMap<u64, Memory>,
    /// Follows the earlier work, until that is seen to have succeeded.
    marker: Option<u64>,
    has_waited: bool,
    /// For reads that must not wait behind that work.
    own_queue: Option<u64>,
    /// The event of a copy that may not be over.
    copy: Option<u64>,
}

impl Reader {
    pub(super) fn new(host: Host, process: Option<&Process>) -> Self {
        let mut threads = RuntimeThreads::default();
        COMPANIONS.into_iter().for_each(|library| threads.add(library));
        Self { caller: Caller::new(host, process, &crate::API), threads, driver: 0, stop: None }
    }

    fn prepare(&mut self, launch: &Launch, pointer: u64) -> Outcome<(Reading<'_>, Memory)> {
        let Self { caller, threads, driver, stop } = self;
        let (handle, dispatch) = queue::of_launch(&caller.host, launch)?;
        let source = Source::of(&caller.host, launch, pointer, dispatch)?;
        if std::mem::replace(driver, dispatch) != dispatch {
            queue::driver_file(&caller.host, dispatch).inspect(|file| threads.add(file));
        }
        // One of them may have been stopped with a lock that the first call needs.
        threads.lend(&caller.host)?;
        let stop = match stop {
            Some(stop) => stop,
            None => {
                let queue = Queue::new(caller, handle)?;
                let marker = Some(queue.mark(caller, launch)?);
                let (memories, has_waited, own_queue, copy) = Default::default();
                stop.insert(Stop { queue, memories, marker, has_waited, own_queue, copy })
            }
        };
        let memory = match stop.memories.get(&pointer) {
            Some(known) => *known,
            None => source.describe(caller, pointer, stop.queue.context)?,
        };
        stop.memories.insert(pointer, memory);
        Ok((Reading { caller, threads, stop }, memory))
    }
}

struct Reading<'a> {
    caller: &'a mut Caller,
    threads: &'a mut RuntimeThreads,
    stop: &'a mut Stop,
}

impl Reading<'_> {
    /// Why a read may not give what the kernel will get.
    fn settle(&mut self) -> Outcome<Option<String>> {
        let Some(marker) = self.stop.marker else { return Ok(None) };
        let is_first_look = !std::mem::replace(&mut self.stop.has_waited, true);
        self.caller.check("clFlush", &[self.stop.queue.handle])?;
        let mut status = None;
        self.threads.await_work(self.caller, is_first_look, |caller| {
            status = queue::outcome(caller, marker)?;
            Ok(status.is_some())
        })?;
        Ok(match status {
            None => Some("earlier work on the queue may still be writing".into()),
            Some(0) => {
                self.stop.marker = None;
                self.caller.check("clReleaseEvent", &[marker])?;
                None
            }
            Some(code) => Some(self.caller.failure("earlier work on the queue", code)),
        })
    }

    fn free_queue(&mut self) -> Outcome<u64> {
        match (self.stop.marker, self.stop.own_queue) {
            (None, _) => Ok(self.stop.queue.handle),
            (_, Some(own)) => Ok(own),
            _ => Ok(*self.stop.own_queue.insert(self.stop.queue.create_another(self.caller)?)),
        }
    }

    /// Enqueues a command without blocking, and waits for it. The wait list and the event are added
    /// to the arguments.
    fn copy(&mut self, function: &'static str, arguments: &[u64]) -> Outcome<()> {
        let ([event], queue) = (self.caller.places()?, self.free_queue()?);
        self.caller.check(function, &[&[queue], arguments, &[0, 0, event]].concat())?;
        self.stop.copy = Some(self.caller.host.word(event)?);
        self.caller.check("clFlush", &[queue])?;
        match self.finish_copy()? {
            0 => Ok(()),
            code => Err(self.caller.failure("the copy", code)),
        }
    }

    /// Returns its error code.
    fn finish_copy(&mut self) -> Outcome<i32> {
        let Some(event) = self.stop.copy else { return Ok(0) };
        let mut status = None;
        self.threads.await_copy(self.caller, |caller| {
            status = queue::outcome(caller, event)?;
            Ok(status.is_some())
        })?;
        self.stop.copy = None;
        self.caller.check("clReleaseEvent", &[event]).map(|()| status.unwrap_or(0))
    }

    /// For a buffer that the host may not read.
    fn read_through_copy(&mut self, from: u64, offset: u64, to: u64, length: u64) -> Outcome<()> {
        let arguments = [self.stop.queue.context, CL_MEM_READ_WRITE, length, 0];
        let staging = queue::create(self.caller, "clCreateBuffer", &arguments)?;
        let copied = (self.copy("clEnqueueCopyBuffer", &[from, staging, offset, 0, length]))
            .and_then(|()| self.copy("clEnqueueReadBuffer", &[staging, 0, 0, length, to]));
        // The runtime keeps it for as long as a command needs it.
        copied.and(self.caller.check("clReleaseMemObject", &[staging]))
    }

    fn give_back(&mut self) -> Outcome<()> {
        self.threads.lend(&self.caller.host)?;
        let copy = self.stop.copy;
        if let Some(event) = copy
            && queue::outcome(self.caller, event)?.is_some()
        {
            self.stop.copy = None;
        }
        for event in copy.into_iter().chain(self.stop.marker) {
            self.caller.check("clReleaseEvent", &[event])?;
        }
        // Some drivers wait for a queue's commands when it is released.
        let idle = self.stop.own_queue.filter(|_| self.stop.copy.is_none());
        idle.map_or(Ok(()), |queue| self.caller.check("clReleaseCommandQueue", &[queue]))
    }
}

impl Buffers for Reader {
    fn buffer(&mut self, launch: &Launch, pointer: u64) -> Outcome<Buffer> {
        let (mut reading, memory) = self.prepare(launch, pointer)?;
        Ok(Buffer { bytes: memory.bytes(), unsettled: reading.settle()? })
    }

    fn read_buffer(
        &mut self,
        launch: &Launch,
        pointer: u64,
        part: Range<u64>,
    ) -> Outcome<Contents> {
        let (mut reading, memory) = self.prepare(launch, pointer)?;
        let (to, length) = reading.caller.destination(&part, memory.bytes())?;
        // One that was too slow earlier would land on top of this one.
        reading.finish_copy()?;
        match memory {
            Memory::Readable(_) => {
                reading.copy("clEnqueueReadBuffer", &[pointer, 0, part.start, length, to])
            }
            Memory::DeviceOnly(_) => reading.read_through_copy(pointer, part.start, to, length),
            Memory::Shared(_) => {
                reading.copy("clEnqueueSVMMemcpy", &[0, to, pointer + part.start, length])
            }
        }?;
        Ok(Contents::AtHost(to))
    }

    fn release(&mut self) -> Outcome<()> {
        let Self { caller, threads, stop, .. } = self;
        let mut stop = stop.take();
        let holds_objects =
            |stop: &&mut Stop| stop.marker.or(stop.own_queue).or(stop.copy).is_some();
        let given = (stop.as_mut().filter(holds_objects))
            .map_or(Ok(()), |stop| Reading { caller, threads, stop }.give_back());
        given.and(caller.release(stop.is_some_and(|stop| stop.copy.is_some())))
    }
}
