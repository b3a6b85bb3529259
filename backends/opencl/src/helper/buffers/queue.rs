//! The queue of the launch that is held, and events.

use acctrace_helper::{Host, Launch, Outcome, reading::Caller};

const CL_QUEUE_CONTEXT: u64 = 0x1090;
const CL_QUEUE_DEVICE: u64 = 0x1091;
const CL_EVENT_COMMAND_EXECUTION_STATUS: u64 = 0x11d3;
/// The place of `clGetCommandQueueInfo` in a driver's dispatch table.
const QUEUE_INFO_SLOT: u64 = 12;

pub(super) struct Queue {
    pub(super) handle: u64,
    pub(super) context: u64,
}

/// The queue, and its driver's dispatch table, with which each object of that driver begins.
pub(super) fn of_launch(host: &Host, launch: &Launch) -> Outcome<(u64, u64)> {
    let handle = launch.stream.unwrap_or(0);
    Ok((handle, host.word(handle).or(Err("the launch has no valid command queue"))?))
}

pub(super) fn driver_file(host: &Host, dispatch: u64) -> Option<String> {
    let function = host.word(dispatch.wrapping_add(QUEUE_INFO_SLOT * 8)).ok()?;
    Some(host.mappings().ok()?.into_iter().find(|each| each.range.contains(&function))?.path)
}

/// Asks one of the `clGet*Info` functions for a value of this many bytes, a word at most.
pub(super) fn info(
    caller: &mut Caller,
    function: &'static str,
    object: u64,
    (query, bytes): (u64, u64),
) -> Outcome<u64> {
    let [value] = caller.places()?;
    caller.check(function, &[object, query, bytes, value, 0])?;
    Ok(caller.host.word(value)? & u64::MAX >> (64 - 8 * bytes))
}

/// Calls a function that returns an object, and takes the place of its error code last.
pub(super) fn create(
    caller: &mut Caller,
    function: &'static str,
    arguments: &[u64],
) -> Outcome<u64> {
    let [code] = caller.places()?;
    match caller.call(function, &[arguments, &[code]].concat())? {
        0 => Err(caller.failure(function, caller.host.word(code)? as i32)),
        object => Ok(object),
    }
}

/// The error code of the event's command, once that is over.
pub(super) fn outcome(caller: &mut Caller, event: u64) -> Outcome<Option<i32>> {
    let status = info(caller, "clGetEventInfo", event, (CL_EVENT_COMMAND_EXECUTION_STATUS, 4))?;
    Ok(Some(status as i32).filter(|status| *status <= 0))
}

impl Queue {
    pub(super) fn new(caller: &mut Caller, handle: u64) -> Outcome<Self> {
        let context = info(caller, "clGetCommandQueueInfo", handle, (CL_QUEUE_CONTEXT, 8))?;
        Ok(Self { handle, context })
    }

    pub(super) fn create_another(&self, caller: &mut Caller) -> Outcome<u64> {
        let device = info(caller, "clGetCommandQueueInfo", self.handle, (CL_QUEUE_DEVICE, 8))?;
        create(caller, "clCreateCommandQueue", &[self.context, device, 0])
    }

    /// An event that waits for what the launch will wait for.
    pub(super) fn mark(&self, caller: &mut Caller, launch: &Launch) -> Outcome<u64> {
        let ([count, list], [event]) = (wait_list(&caller.host, launch)?, caller.places()?);
        caller.check("clEnqueueMarkerWithWaitList", &[self.handle, count, list, event])?;
        caller.host.word(event)
    }
}

fn wait_list(host: &Host, launch: &Launch) -> Outcome<[u64; 2]> {
    const RDX: usize = 1;
    const RCX: usize = 2;
    let frame = host.frames(launch.tid, 1)?.into_iter().next().unwrap_or_default();
    let register = |number: usize| *frame.registers.get(number)?;
    let on_stack = |index: u64| host.word(frame.cfa?.wrapping_add(8 * index)).ok();
    let found = match launch.api.as_str() {
        "clEnqueueTask" => register(RDX).zip(register(RCX)),
        "clEnqueueNativeKernel" => on_stack(1).zip(on_stack(2)),
        _ => on_stack(0).zip(on_stack(1)),
    };
    let (count, list) = found.ok_or("the launch's wait list cannot be found on its stack")?;
    Ok([u64::from(count as u32), list])
}
