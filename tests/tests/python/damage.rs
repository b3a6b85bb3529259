//! Damaged interpreter state gives a partial answer with a reason.

use acctrace_model::target::Target as _;
use acctrace_python::Python;
use acctrace_tests::assert_contains;

use crate::{
    subject::{ALL, Subject, python, python_lines},
    view::View,
};

const ROUNDS: usize = 400;

/// Each read that the thread's frames take, and the first word that it gave.
fn fields(subject: &Subject, tid: u32) -> Vec<(u64, u64)> {
    let view = View::of(&subject.core);
    Python::default().touch(&view, tid);
    let value = |(address, length): (u64, usize)| {
        let mut bytes = [0; 8];
        subject.core.read_memory(address, &mut bytes[..length.min(8)]).unwrap();
        (address, u64::from_le_bytes(bytes))
    };
    view.reads.take().into_iter().map(value).collect()
}

pub(crate) fn assert_survives(subject: &Subject) {
    let tid = subject.threads["names"].0;
    let (fields, mut seed, mut explained) = (fields(subject, tid), 1u64, 0);
    let mut random = || {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        seed.rotate_left(31)
    };
    for _ in 0..ROUNDS {
        let mut view = View::of(&subject.core);
        for _ in 0..=random() % 3 {
            let [(address, old), (_, other)] =
                [(); 2].map(|()| fields[random() as usize % fields.len()]);
            let values =
                [0, u64::MAX, 1 << 63, 0x8000_0000, random(), old ^ 1 << (random() % 64), other];
            view.changes
                .insert(address, values[random() as usize % values.len()].to_le_bytes().into());
        }
        let stack = Python::default().stack(&view, tid, ALL).unwrap();
        assert!(stack.entries.iter().any(|entry| entry.activation.is_some()));
        explained += usize::from(stack.incomplete.is_some());
    }
    assert!(explained > ROUNDS / 4, "only {explained} changes were noticed");
}

#[test]
fn circles_and_unknown_versions_are_told() {
    let subject = Subject::parked(&python("3.13"));
    let (tid, expected) = &subject.threads["chain"];
    let fields = fields(&subject, *tid);
    let changed = |address, bytes: &[u8]| {
        let mut view = View::of(&subject.core);
        view.changes.insert(address, bytes.into());
        Python::default().stack(&view, *tid, ALL).unwrap()
    };
    // Thread states and frames both have their link in their second word.
    let circles: Vec<_> = (fields.iter())
        .map(|(address, _)| changed(*address, &(address - 8).to_le_bytes()))
        .filter(|stack| stack.incomplete.as_ref().is_some_and(|it| it.contains("circle")))
        .collect();
    for list in ["list of frames", "list of thread states"] {
        assert!(circles.iter().any(|stack| stack.incomplete.as_ref().unwrap().contains(list)));
    }
    assert!(circles.iter().all(|stack| expected.starts_with(&python_lines(stack))));
    assert!(circles.iter().any(|stack| python_lines(stack).len() == 3));

    let (version, _) = fields.iter().find(|(_, value)| value >> 16 == 0x030d).unwrap();
    for (number, reason) in
        [(0x0363_00f0_u32, "this is Python 3.99, and"), (0x030d_00a1, "3.13 before its release")]
    {
        let stack = changed(*version, &number.to_le_bytes());
        assert_eq!(python_lines(&stack), []);
        assert_contains(&stack.incomplete.unwrap(), reason);
    }
}

#[test]
fn a_call_that_is_just_starting_does_not_hide_its_callers() {
    for version in ["3.11", "3.12"] {
        let subject = Subject::parked(&python(version));
        let (tid, expected) = &subject.threads["chain"];
        let keeps_callers = |(address, _): &(u64, u64)| {
            let mut view = View::of(&subject.core);
            view.changes.insert(*address, vec![0; 8]);
            let stack = Python::default().stack(&view, *tid, ALL).unwrap();
            python_lines(&stack) == expected[1..]
                && stack.incomplete.is_some_and(|reason| reason.contains("just starting"))
        };
        assert!(fields(&subject, *tid).iter().any(keeps_callers), "{version}");
    }
}
