//! The BPF programs: they copy, match, count and hold. Build them with `cargo xtask ebpf`.
#![cfg(target_arch = "bpf")]
#![no_std]
#![feature(core_intrinsics, stmt_expr_attributes)]
#![allow(internal_features, unsafe_code)]

/// Declares a function that the verifier checks once and by itself. Inlined, it would be checked
/// again for every path that leads to it, and the program would be too complex to load.
macro_rules! checked_apart {
    ($(#[$doc:meta])* fn $name:ident($($argument:ident: $type:ty),* $(,)?) -> u64 $body:block) => {
        $(#[$doc])*
        #[unsafe(no_mangle)]
        #[inline(never)]
        pub(crate) extern "C" fn $name($($argument: $type),*) -> u64 {
            // The verifier wants a result even where nobody uses it.
            core::hint::black_box($body)
        }
    };
}

mod follow;
mod handles;
mod hold;
mod launch;
mod maps;
mod namespace;
mod pieces;
mod process;
mod returns;
mod ring;
mod task;

use acctrace_abi::{
    Call, Cookie, EVERYBODY, LAUNCH, OUTERMOST_ONLY, Place, REGISTER_WORDS, RETURN_WORD,
    STACK_WORDS, Ticket, UNREADABLE_STACK, WORDS,
};
use aya_ebpf::{
    EbpfContext as _, bindings::BPF_RB_FORCE_WAKEUP, helpers::generated::bpf_get_attach_cookie,
    macros::uprobe, programs::ProbeContext,
};

use crate::task::{Task, read_words};

/// Runs at every probed place of a runtime, and in its callers.
#[uprobe(sleepable)]
fn runtime_call(context: ProbeContext) -> Option<()> {
    let (task, cookie) = addressed_task(&context)?;
    ring::rouse_reader();
    if task.config.stopped_pid != 0 && *maps::STOPPED_THREAD.get(0)? == task.tid {
        return None;
    }
    if cookie.is_at(Place::Exit) || cookie.is_at(Place::AfterCall) {
        let (stack_pointer, value) = (task.stack_pointer(), task.return_value());
        returns::see_return(task.pid, cookie.0, stack_pointer, task.probe_address(), value);
        return Some(());
    }
    if cookie.is_at(Place::Entry) {
        on_entry(&task, cookie);
    }
    cookie.has(Cookie::JUMPS_ON).then(|| returns::on_tail_call(&task))?
}

#[inline(always)]
fn on_entry(task: &Task, cookie: Cookie) -> Option<()> {
    let site = maps::SITES.get(cookie.site())?;
    // A plain zero would become a call to memset, which in BPF goes byte by byte.
    let zero = core::hint::black_box(0);
    let mut call = Call {
        time_ns: zero,
        pid: task.pid,
        tid: task.tid,
        stack_pointer: task.stack_pointer() + cookie.stack_depth(),
        probe_address: task.probe_address(),
        hit: zero,
        epoch: task.process.state().epoch as u16,
        gaps: task.process.state().gaps as u16,
        site: cookie.site() as u16,
        flags: 0,
        words: [zero; WORDS],
    };
    if cookie.has(Cookie::TAIL_CALLED) && returns::came_by_tail_call(&call) {
        return None;
    }
    call.words[..REGISTER_WORDS].copy_from_slice(&task.register_arguments());
    let stack = &mut call.words[RETURN_WORD..=RETURN_WORD + STACK_WORDS];
    if !read_words(stack, (1 + site.stack_words as u64) * 8, call.stack_pointer) {
        call.flags = UNREADABLE_STACK;
    } else if site.has(OUTERMOST_ONLY)
        && cookie.same_library(call.probe_address, call.words[RETURN_WORD])
    {
        return None;
    }
    match site.action {
        LAUNCH => launch::on_call(task, site, &mut call),
        _ => follow::on_call(task, site, cookie, &mut call),
    }
    Some(())
}

/// Runs in the dynamic loader, and keeps new code from running before it is probed.
#[uprobe(sleepable)]
fn loader_step(context: ProbeContext) -> Option<()> {
    let (task, _) = addressed_task(&context)?;
    let ticket = Ticket { time_ns: task::now(), tid: task.tid as u64 };
    if hold::take_ticket(ticket) {
        let told = maps::LOADER_HOLDS.output::<Ticket>(&ticket, BPF_RB_FORCE_WAKEUP as u64);
        hold::redeem(ticket.time_ns, ticket.tid, task.stack_pointer(), told.is_ok() as u64);
    }
    Some(())
}

/// `None` when this hit is not the probe's business.
#[inline(always)]
fn addressed_task(context: &ProbeContext) -> Option<(Task, Cookie)> {
    let task = Task::current(context)?;
    // SAFETY: the helper takes the program's own context.
    let cookie = Cookie(unsafe { bpf_get_attach_cookie(context.as_ptr()) });
    let audience = *maps::AUDIENCES.get(cookie.link())?;
    (audience == EVERYBODY || audience == task.pid).then_some((task, cookie))
}

#[unsafe(link_section = "license")]
#[unsafe(no_mangle)]
static LICENSE: [u8; 13] = *b"Dual MIT/GPL\0";

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // The verifier rejects an endless loop, so a program that can panic does not load.
    loop {}
}
