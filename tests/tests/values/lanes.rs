//! The variables of a lane, on a machine whose every word at first holds its own address / 4.

use std::{cell::RefCell, collections::HashMap, fs, process::Command, sync::Arc};

use acctrace_model::target::{Backtrace, Frame, Register, Target, TargetError, Thread};
use acctrace_symbols::{
    Activation, AddressSpace, Change, DeviceCode, LaneFrame, Lanes, Machine, Process, SpaceName,
    Stack, StackEntry, StackFrame,
};
use acctrace_tests::{CommandExt as _, Workshop};
use acctrace_values::{Format, History, Scope, Value, Variable, check_names_at, check_names_with};

use crate::subject::{ask, fits, source};

const BIAS: u64 = 0x7000_0000;
const PC: u64 = BIAS + 0x1008;
const TID: u32 = 77;
const SPACES: [(&str, u64, u64); 2] = [("local", 6, 0x4000), ("shared", 8, 0x8000)];

struct Device {
    space: AddressSpace,
    only_elements: bool,
    written: RefCell<HashMap<u64, u8>>,
    register: RefCell<u64>,
}

impl Device {
    fn new(only_elements: bool) -> Self {
        let workshop = Workshop::default();
        let mut compiler = Command::new("gcc");
        compiler.args(["-shared", "-nostdlib", "-Wl,-Ttext=0x1000", "-o"]);
        compiler.arg(workshop.path("lane.so")).arg(source("lane.s")).run().with_status(0);
        let code = DeviceCode::from_bytes(fs::read(workshop.path("lane.so")).unwrap()).unwrap();
        let space = AddressSpace::of_device([("lane.so", BIAS, &code)], Arc::new(Process::own()));
        Self { space, only_elements, written: RefCell::default(), register: 41.into() }
    }

    fn with_scope(&self, work: impl FnOnce(Scope<'_>)) {
        work(Scope::new(self, TID, &self.stack(TID, 1).unwrap(), 0).with_names(&coordinates));
    }

    #[track_caller]
    fn check(&self, table: &[(&str, &str)]) {
        for (command, expected) in table {
            self.with_scope(|scope| {
                let found = ask(&scope, &mut History::default(), command);
                assert!(fits(&found, expected), "{command} gives {found}, not {expected}");
            });
        }
    }
}

fn coordinates(name: &str) -> Option<Value> {
    match name {
        "threadIdx" => Some(Value::triple([2, 1, 0])),
        "get_global_id(1)" => Some(Value::integer(9, 8, false)),
        _ => None,
    }
}

impl Target for Device {
    fn threads(&self) -> Vec<Thread> {
        Vec::new()
    }

    fn registers(&self, _: u32) -> Result<Vec<Register>, TargetError> {
        Ok(vec![
            Register { name: "R1", value: *self.register.borrow() },
            Register { name: "F0", value: 2.5f32.to_bits().into() },
        ])
    }

    fn read_memory(&self, _: u64, _: &mut [u8]) -> Result<(), TargetError> {
        panic!("a read must name its lane")
    }

    fn backtrace(&self, tid: u32, limit: usize) -> Result<Backtrace, TargetError> {
        self.stack(tid, limit).map(Backtrace::from)
    }

    fn source_line(&self, _: &Frame) -> Option<String> {
        None
    }
}

impl Machine for Device {
    fn space(&self) -> &AddressSpace {
        &self.space
    }

    fn stack(&self, _: u32, _: usize) -> Result<Stack, TargetError> {
        let at = StackFrame { address: PC, lookup_address: PC };
        let frame = Frame { address: PC, ..Frame::default() };
        let entry = StackEntry { frame, activation: Some(Activation::of_lane(at, None, 0, 0)) };
        Ok(Stack { entries: vec![entry], incomplete: None })
    }

    fn changer(&self) -> Option<&dyn Change> {
        Some(self)
    }

    fn lanes(&self) -> Option<&dyn Lanes> {
        Some(self)
    }
}

impl Change for Device {
    fn write_memory(&self, _: u64, _: &[u8]) -> Result<(), TargetError> {
        panic!("a write must name its lane")
    }

    fn write_register(&self, tid: u32, name: &str, value: u64) -> Result<(), TargetError> {
        assert_eq!((tid, name), (TID, "R1"));
        self.register.replace(value);
        Ok(())
    }

    fn write_vector_registers(&self, _: u32, _: &[u8]) -> Result<(), TargetError> {
        panic!("these are x86's")
    }
}

impl Lanes for Device {
    fn frame(&self, tid: u32, level: usize) -> Option<LaneFrame> {
        assert_eq!((tid, level), (TID, 0));
        let mut frame = LaneFrame::default();
        let named = (0x25_7231, *self.register.borrow(), Some("R1"));
        frame.registers = vec![named, (0x25_7232, 8, None), (5, 55, None), (7, 4, None)];
        (frame.element, frame.only_elements) = (Some(([2, 1, 0], [4, 2, 1])), self.only_elements);
        frame.places = vec![("tile".into(), 0x600)];
        Some(frame)
    }

    fn window(&self, space: SpaceName<'_>) -> Option<u64> {
        let found = SPACES.iter().find(|(name, class, _)| match space {
            SpaceName::Class(wanted) => *class == wanted,
            SpaceName::Named(wanted) => *name == wanted,
        });
        found.map(|each| each.2)
    }

    fn read(&self, tid: u32, address: u64, buffer: &mut [u8]) -> Result<(), TargetError> {
        assert_eq!(tid, TID);
        for (at, byte) in (address..).zip(buffer) {
            let original = (at / 4).to_le_bytes()[at as usize % 4];
            *byte = self.written.borrow().get(&at).copied().unwrap_or(original);
        }
        Ok(())
    }

    fn write(&self, tid: u32, address: u64, bytes: &[u8]) -> Result<(), TargetError> {
        assert_eq!(tid, TID);
        self.written.borrow_mut().extend((address..).zip(bytes.iter().copied()));
        Ok(())
    }

    fn result_register(&self, is_float: bool) -> Option<&str> {
        is_float.then_some("F0")
    }
}

#[test]
fn registers_are_the_devices() {
    let device = Device::new(false);
    device.check(&[
        ("print wide", "41"),
        ("print wide += 1", "42"),
        ("print $r1", "42"),
        ("print $R1 = 7, wide", "7"),
        ("print saved", "55"),
        ("print saved = 1", "!neither memory nor a register"),
        ("print lost", "<optimised out>"),
        ("print $pc", "…0x70001008 <kernel+8>"),
        ("print $rax", "void"),
        ("print $xmm0", "void"),
    ]);
    device.with_scope(|scope| {
        let returned = scope.returned(&scope.return_type().unwrap()).unwrap();
        assert_eq!(scope.show(&returned, Format::default()), "2.5");
    });
}

#[test]
fn address_spaces_are_windows() {
    Device::new(false).check(&[
        ("print &first", "(int *) 0x8000"),
        ("print/x beyond", "0x1003"),
        ("print/x cursor[1]", "0x2002"),
        ("print/x *(cursor + 2)@2", "{0x2003, 0x2004}"),
        ("print/x *(short *)cursor", "0x2001"),
        ("print cursor == &first + 1", "1"),
        ("print shared#0x10", "(void *) 0x8010"),
        ("print *(int *)local#(8 + 4) = 3, beyond", "3"),
        ("print texture#0", "!no address space 'texture'"),
    ]);
}

#[test]
fn a_lane_has_its_element_of_what_the_block_has() {
    let common = [
        ("whatis input", "int"),
        ("print/x input", "0x46"),
        ("print/x size++, size", "0x57"),
        ("print/x colours", "{0x98, 0x99, 0x9a}"),
        ("print/x colours.z + colours.s0", "0x132"),
        ("print/x colours.y = 1, colours.zyx", "{0x9a, 0x1, 0x98}"),
        ("print colours.w", "!no member 'w'"),
        ("print/x tile", "{0x180, 0x181, 0x182, 0x183}"),
        ("print/x first", "0x2000"),
        ("print elsewhere", "<optimised out>"),
    ];
    Device::new(false).check(&common);
    let waiting = Device::new(true);
    waiting.check(&common);
    waiting.check(&[
        ("print wide", "<…another lane's value…>"),
        ("print wide = 1", "!another lane's"),
    ]);
}

#[test]
fn parameters_are_told_from_variables() {
    let names =
        |all: Vec<Variable>| Vec::from_iter(all.into_iter().map(|each| each.name)).join(" ");
    let (device, locals) =
        (Device::new(false), "wide beyond saved lost first cursor colours size tile elsewhere");
    device.with_scope(|scope| {
        assert_eq!(names(scope.arguments().unwrap()), "input");
        assert_eq!(names(scope.locals().unwrap()), locals);
    });
}

#[test]
fn coordinates_are_names_that_a_condition_may_use() {
    let device = Device::new(false);
    device.check(&[
        ("print threadIdx", "{x = 2, y = 1, z = 0}"),
        ("whatis threadIdx.y", "unsigned int"),
        ("print get_global_id(1) + 1", "10"),
        ("print get_global_id(3)", "!functions is not supported"),
    ]);
    let check =
        |text: &str| check_names_with(&device.space, PC, &text.parse().unwrap(), &coordinates);
    let fine =
        "threadIdx.x == tile[0] && get_global_id(1) > input && *(int *)shared#0 == colours.x";
    assert_eq!(check(fine), Ok(()));
    assert!(check("threadIdx.w").is_err() && check("*(int *)shared#0 == absent").is_err());
    assert!(check_names_at(&device.space, PC, &"threadIdx.x".parse().unwrap()).is_err());
}
