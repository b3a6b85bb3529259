//! No child meets a trap untraced, whenever it is born.

use std::{collections::BTreeSet, path::Path, process::Command, thread, time::Duration};

use acctrace_ptrace::{Event, Listener, Motion, Owner, Traps, Warden};
use acctrace_symbols::Process;
use acctrace_tests::{CommandExt as _, Service, assert_contains, children_of, wait_until};
use crossbeam_channel::{Receiver, unbounded};
use nix::sys::signal::{Signal, kill};

use crate::{Prompt, assert_freed, built, warden_of};

fn address_of(program: &Path, function: &str) -> u64 {
    let (symbols, suffix) =
        (Command::new("nm").arg(program).run().stdout, format!(" T {function}"));
    u64::from_str_radix(symbols.lines().find_map(|line| line.strip_suffix(&suffix)).unwrap(), 16)
        .unwrap()
}

/// Returns the hits.
fn break_and_pass(warden: &Warden, pid: u32, address: u64) -> Receiver<()> {
    let ((sender, hits), answerer) = (unbounded(), warden.clone());
    warden.listen(Listener::Traps(Owner::Session), move |event| {
        if let Event::Trapped { tid, .. } = event {
            answerer.go(tid, Owner::Session, Motion::Free);
            sender.send(()).unwrap();
        }
    });
    let traps = Traps { code: vec![address], ..Traps::default() };
    assert_eq!(warden.plant(pid, Owner::Session, traps).unwrap(), []);
    hits
}

/// acctrace pauses a child to probe it, and may ask for that before the kernel has reported the fork.
#[test]
fn a_child_that_is_held_as_it_is_born_keeps_no_trap() {
    let (_workshop, program) = built("debugger/counted", &["-mno-red-zone", "-no-pie"]);
    let mut service = Service::start(&program, &["1", "0", "f"]);
    let (pid, warden) = (service.pid(), Warden::in_thread(|| ()).unwrap());
    let hits = break_and_pass(&warden, pid, address_of(&program, "exercise"));
    let mut born = BTreeSet::new();
    while born.len() < 300 {
        assert!(Process(pid).is_live(), "{}", service.finish().stderr);
        // These keep the warden from its reports.
        (0..200).for_each(|_| warden.release(0));
        for child in children_of(pid).into_iter().filter(|child| born.insert(*child)) {
            let _ = warden.hold(child, child).map(|()| warden.release(child));
        }
    }
    warden.detach();
    assert!(!hits.is_empty());
    assert_freed(&mut service);
    warden.dismiss();
    service.assert_unharmed();
}

/// The parent never reports the fork, and acctrace is gone by the time that the child first stops.
#[test]
fn an_orphan_keeps_no_trap() {
    let (_workshop, program) = built("debugger/births", &[]);
    let exec = Signal::SIGUSR1;
    for end_of_parent in [Signal::SIGKILL, exec] {
        let mut service = Service::start(&program, &["orphan"]);
        let mut prompt = Prompt::attached(&service, &[]);
        prompt.all_ok(&["break touch", "continue"]);
        let warden = warden_of(&service);
        service.signal(Signal::SIGUSR1);
        service.expect("forking");
        prompt.signal(Signal::SIGKILL);
        let parent = Process(service.pid());
        wait_until("the main thread is let go", || parent.status().unwrap().tracer().is_none());

        kill(warden, Signal::SIGSTOP).unwrap();
        let state = |id| Process(id).status().unwrap().state();
        wait_until("the warden stands", || state(warden.as_raw() as u32) == Some('T'));
        service.send("");
        service.expect("born");
        service.signal(end_of_parent);
        let forker = *parent.threads().unwrap().iter().find(|tid| **tid != parent.0).unwrap();
        wait_until("the forking thread is dead", || state(forker) == Some('Z'));
        kill(warden, Signal::SIGCONT).unwrap();
        service.wait();

        // A warden that does not wait for the child has left by now.
        thread::sleep(Duration::from_millis(300));
        assert_contains(&service.finish().stdout, "touched");
        wait_until("the warden leaves", || !Process(warden.as_raw() as u32).is_live());
    }
}

/// Such is a child of `vfork` that is born as the stop arrives.
#[test]
fn a_child_that_shares_the_memory_of_a_stop_is_traced_under_its_first_breakpoint() {
    let (_workshop, program) = built("debugger/births", &["-no-pie"]);
    let mut service = Service::start(&program, &["guest"]);
    let (pid, warden) = (service.pid(), Warden::in_thread(|| ()).unwrap());
    let (sender, events) = unbounded();
    warden.listen(Listener::Control, move |event| drop(sender.send(event)));
    warden.stop(1, pid, pid, true);
    wait_until("it stands", || events.try_iter().any(|it| matches!(it, Event::Threads { .. })));
    warden.call_in_stop(pid, address_of(&program, "have_guest"), &[]).result.unwrap();
    warden.end_loan().unwrap();
    warden.settle();
    let _hits = break_and_pass(&warden, pid, address_of(&program, "touch"));
    warden.resume();
    warden.settle();
    service.send("");
    service.expect("touched");
    warden.dismiss();
}
