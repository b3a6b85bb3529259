//! Why the process is stopped, in one line. This reads no debug information.

use acctrace_debugger::{HaltCause, commands::Session};
use acctrace_model::text::Safe;

pub(crate) fn describe(session: &Session, cause: Option<&HaltCause>) -> String {
    let about = |address: &Option<String>| {
        address.as_ref().map(|address| format!(" for address {address}")).unwrap_or_default()
    };
    let launch = session.about().and_then(|about| about.launch.as_ref());
    let text = match (cause, launch) {
        (None, Some((launch, matched))) => format!(
            "launch of {}, {}; matched '{}': {}",
            launch.title(),
            launch.shape(),
            matched.pattern,
            matched.reason
        ),
        (Some(HaltCause::Attach), _) if !session.is_live() => "saved".into(),
        (Some(HaltCause::Attach), _) => "attached".into(),
        (Some(HaltCause::Interrupt), _) => "interrupted".into(),
        (Some(HaltCause::Breakpoint { .. }), _) => "breakpoint".into(),
        (Some(HaltCause::Watchpoint { expression, new_value, .. }), _) => {
            format!("watchpoint: {expression} is {new_value}")
        }
        (Some(HaltCause::OutOfScope { .. }), _) => "a watchpoint's frame has returned".into(),
        (Some(HaltCause::Finish { returned: Some(value) }), _) => format!("returned {value}"),
        (Some(HaltCause::Step | HaltCause::Finish { .. }), _) => "step".into(),
        (Some(HaltCause::Signal { signal, address }), _) => format!("{signal}{}", about(address)),
        (Some(HaltCause::Entered), _) => "kernel entry".into(),
        (Some(HaltCause::Fault { description, address }), _) => {
            format!("fault: {description}{}", about(address))
        }
        (Some(HaltCause::LaneExited), _) => "the lane has left the kernel".into(),
        (Some(HaltCause::DeviceIdle), _) => "the device has finished its work".into(),
        (Some(HaltCause::Error { error }), _) => error.clone(),
        _ => "stopped".into(),
    };
    Safe(&text).to_string()
}
