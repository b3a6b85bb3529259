//! What the prompt adds to a frame: the history, a kernel's parameters, and checks of conditions.

use acctrace_symbols::Machine as _;
use acctrace_values::{History, Value, check_names_at};

use crate::subject::{Stopped, Subject, ask, fits};

#[test]
fn history_names_and_conditions() {
    let subject = Subject::new("plain.c", "gcc -O0", 0, &[]);
    let core = subject.core(0);
    let (stopped, mut history) = (Stopped::new(&core), History::default());
    let mut evaluate = |text: &str| {
        stopped.function("kinds").evaluate(&text.parse().unwrap(), &mut history).unwrap()
    };
    let (head, grid) = (evaluate("head"), evaluate("grid"));
    let address = grid.place().unwrap().start;
    assert_eq!([head, grid].map(|value| history.record(value)), [1, 2]);

    let names = |name: &str| match name {
        "count" | "only_in_library" => Some(Value::integer(u64::MAX, 2, true)),
        "input" => Some(Value::pointer(address, Some("const int"))),
        "points" => Some(Value::pointer(address, Some("hidden"))),
        "alpha" => Some(Value::float(0.1, 4)),
        "blob" => Some(Value::bytes(&[1, 2])),
        _ => None,
    };
    let scope = stopped.function("kinds").with_names(&names);
    for (expression, expected) in [
        ("$[1][0] + $$.value + $1.next->value", "7"),
        ("$3", "!the history has no value $3"),
        ("$1.value = 2", "!cannot be changed"),
        ("count + only_in_library", "3"),
        ("input", "(const int *) 0x… <grid>"),
        ("input[1]@2", "{2, 3}"),
        ("points->secret", "1"),
        ("alpha", "0.1"),
        ("blob", "{1, 2}"),
    ] {
        let found = ask(&scope, &mut history, &format!("print {expression}"));
        assert!(fits(&found, expected), "{expression} gives {found}, not {expected}");
    }
    assert_eq!(ask(&stopped.frame(usize::MAX), &mut history, "print grid[1][2]"), "6");

    let address = stopped.stack.entries[stopped.index_of("kinds").unwrap()].frame.address;
    let check = |text: &str| check_names_at(core.space(), address, &text.parse().unwrap());
    assert_eq!(
        check("head.next->value > sized[count] / 0 && $_streq(text, \"a\") || $rax"),
        Ok(())
    );
    for mistaken in
        ["1 || cuont", "head.next->valeu", "(pointt *) cell", "twice(1)", "yes ? 1 : kept"]
    {
        assert!(check(mistaken).is_err(), "{mistaken}");
    }
}
