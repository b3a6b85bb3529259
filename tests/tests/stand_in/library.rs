//! The crates' public functions, as a program of someone else's would use them.

use acctrace_agent::{Agent, Event, EventQueue, Scope};
use acctrace_debugger::{Controller, Purpose};
use acctrace_model::{backend::Backend, record::Record};
use acctrace_tests::Service;
use acctrace_tracer::{Mode, Probes};

use crate::built;

static BACKENDS: [&Backend; 1] = [&acctrace_cuda::BACKEND];

#[test]
fn with_launches_alone_the_controller_names_and_filters() {
    let (_workshop, steps) = built("steps");
    let mut target = Service::start(&steps, &[":wait", "relu", ":again", "matmul", ":again=2"]);
    let (probes, launches, loader, gate) =
        Probes::load(&BACKENDS, Mode::Record { filtered: true }, true).unwrap();
    let (queue, events) = EventQueue::new(launches);
    let report = Box::new({
        let queue = queue.clone();
        move |record| queue.push(record)
    });
    let patterns = vec!["matmul".parse().unwrap()];
    let controller =
        Controller::start(Box::new(gate), patterns, Purpose::Trace, report, || {}).unwrap();
    let agent =
        Agent::start(&BACKENDS, Scope::Tree(target.pid()), probes, loader, queue, None).unwrap();
    target.send("");
    target.expect("finished");
    drop((agent, controller));
    target.finish().with_status(0);

    let mut names = Vec::new();
    for event in events.try_iter() {
        let Event::Records(batch) = event else { continue };
        for record in batch.records() {
            if let Record::Launch(launch) = record {
                names.push(launch.kernel.name().map(|name| (name.symbol.clone(), name.source)));
            }
        }
    }
    assert_eq!(names, vec![Some(("matmul".to_owned(), "cuFuncGetName")); 3]);
}
