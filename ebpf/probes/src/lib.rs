//! The BPF programs: they copy, match, count and hold. Build them with `cargo xtask ebpf`.
#![cfg(target_arch = "bpf")]
#![no_std]
#![feature(core_intrinsics)]
#![allow(internal_features, unsafe_code)]

mod handles;
mod hold;
mod launch;
mod maps;
mod ring;
mod task;

use acctrace_abi::{Cookie, EVERYBODY, LAUNCH, Ticket};
use aya_ebpf::{
    EbpfContext as _, bindings::BPF_RB_FORCE_WAKEUP, helpers::generated::bpf_get_attach_cookie,
    macros::uprobe, programs::ProbeContext,
};

use crate::task::Task;

/// Runs at every probed function of a runtime.
#[uprobe(sleepable)]
fn runtime_call(context: ProbeContext) -> Option<()> {
    let (task, cookie) = addressed_task(&context)?;
    let site = maps::SITES.get(cookie.site())?;
    if site.action == LAUNCH {
        launch::on_call(&task, site, cookie);
        Some(())
    } else {
        handles::on_life_cycle_call(&task, site)
    }
}

/// Runs in the dynamic loader, and keeps new code from running before it is probed.
#[uprobe(sleepable)]
fn loader_step(context: ProbeContext) -> Option<()> {
    let (task, _) = addressed_task(&context)?;
    let ticket = Ticket { time_ns: task::now(), tid: task.tid as u64 };
    hold::hold(ticket, task.stack_pointer(), || {
        maps::LOADER_HOLDS.output::<Ticket>(&ticket, BPF_RB_FORCE_WAKEUP as u64).is_ok()
    });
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
