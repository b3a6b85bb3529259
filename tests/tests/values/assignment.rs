//! Assignments to memory, bit fields and registers.

use acctrace_values::History;

use crate::{
    overlay::Overlay,
    subject::{Stopped, Subject},
};

#[test]
fn memory_and_bit_fields() {
    let subject = Subject::new("plain.c", "gcc -O0", 0, &[]);
    let machine = Overlay::new(subject.core(0));
    machine.check(
        "kinds",
        &[
            ("bits.low = 8", "!does not fit"),
            ("head = 1", "!cannot be assigned"),
            ("ring.name = \"far too long\"", "!the array has 8"),
            ("1 = 2", "!cannot be changed"),
            ("sizeof(count = 9)", "4"),
            ("0 && (count = 9)", "0"),
        ],
    );
    assert!(machine.memory.borrow().is_empty());
    machine.check("kinds", &[("tiny = 300", "44 ','")]);
    assert_eq!(machine.memory.borrow().len(), 1);
    machine.check(
        "kinds",
        &[
            ("count += 2.9", "6"),
            ("count++", "6"),
            ("--count, count <<= 1", "12"),
            ("real = big = 3", "3"),
            ("precise /= 4", "0.3125"),
            ("bits.negative = -16, bits.wide -= 6", "1094624909424"),
            ("bits", "{low = 5, negative = -16, on = true, wide = 1094624909424, flag = WRITE}"),
            ("*head.next = ring, tail.pair", "{a = 5, b = 6}"),
            ("ring.name = \"new\"", "\"new\\000\\000\\000\\000\""),
            ("*++cell = colour = GREEN, grid[1]", "{4, 5, 5}"),
            ("per_thread = 2, per_thread", "2"),
        ],
    );

    let stopped = Stopped::new(&machine);
    let (scope, mut history) = (stopped.function("kinds"), History::default());
    let mut value = |text: &str| scope.evaluate(&text.parse().unwrap(), &mut history).unwrap();
    let (watched, start) = (value("bits.wide"), scope.as_address(&value("&bits")).unwrap());
    assert_eq!(watched.place(), Some(start + 1..start + 7));
    value("bits.on = 0");
    assert_eq!(scope.reread(&watched), watched);
    value("bits.wide = 0");
    assert_ne!(scope.reread(&watched), watched);
}

#[test]
fn registers() {
    let subject = Subject::new("plain.c", "gcc -O2 -fno-ipa-ra", 1, &[]);
    let machine = Overlay::new(subject.core(0));
    machine.check(
        "remembers",
        &[("passed", "1234"), ("passed = 1", "!neither memory nor a register")],
    );
    machine.check("forgets", &[("gone", "<optimised out>"), ("$rax = 1", "!not saved")]);
    machine.check(
        "in_registers",
        &[("kept", "3"), ("kept = 50", "50"), ("kept", "50"), ("&kept", "!has no address")],
    );
    assert!(machine.registers.borrow().is_empty(), "a callee has saved it");
    machine.check("stop_here", &[("$rax = -1", "-1"), ("$ah = 0, $eax", "-65281")]);

    let machine = Overlay::new(subject.core(1));
    machine.check(
        "stepped",
        &[("count = 9, start.y = 1, step = 0.25", "0.25"), ("start", "{x = 3, y = 1}")],
    );
    machine
        .check("stepped", &[("$edi", "9"), ("$rsi", "4294967299"), ("$xmm0.v2_double[0]", "0.25")]);
    assert!(machine.memory.borrow().is_empty());
}
