//! The general and vector registers, and the status flags.

use iced_x86::{ConditionCode, Register};

use crate::value::Value;

pub(crate) struct Registers {
    general: [Value; 16],
    vector: [Value; 16],
}

impl Registers {
    pub(super) const UNDEFINED: Self =
        Self { general: [Value::UNDEFINED; 16], vector: [Value::UNDEFINED; 16] };

    pub(super) fn has(register: Register) -> bool {
        register.is_gpr() || (Register::XMM0..=Register::XMM15).contains(&register)
    }

    pub(crate) fn get(&self, register: Register) -> Value {
        if register.is_xmm() {
            return self.vector[register.number()];
        }
        let (start, width) = field_of(register);
        self.general[register.full_register().number()].field(start, width)
    }

    pub(crate) fn set(&mut self, register: Register, value: Value) {
        if register.is_xmm() {
            self.vector[register.number()] = value;
            return;
        }
        let full = &mut self.general[register.full_register().number()];
        *full = match field_of(register) {
            (_, width @ 32..) => value.low(width),
            (start, width) => full.with_field(start, width, value),
        };
    }

    /// Those that a called function need not preserve.
    pub(super) fn forget_volatile(&mut self) {
        use Register::{R8, R9, R10, R11, RAX, RCX, RDI, RDX, RSI};
        for register in [RAX, RCX, RDX, RSI, RDI, R8, R9, R10, R11] {
            self.set(register, Value::UNDEFINED);
        }
        self.vector = Self::UNDEFINED.vector;
    }
}

fn field_of(register: Register) -> (u32, u32) {
    let high = matches!(register, Register::AH | Register::BH | Register::CH | Register::DH);
    (if high { 8 } else { 0 }, register.size() as u32 * 8)
}

/// The registers that hold the low and high half of a double-width number.
pub(super) fn accumulators(width: u32) -> (Register, Register) {
    match width {
        8 => (Register::AL, Register::AH),
        16 => (Register::AX, Register::DX),
        32 => (Register::EAX, Register::EDX),
        _ => (Register::RAX, Register::RDX),
    }
}

/// `None` is undefined.
#[derive(Clone, Copy, Default)]
pub(super) struct Flags {
    pub(super) carry: Option<bool>,
    pub(super) overflow: Option<bool>,
    pub(super) zero: Option<bool>,
    pub(super) sign: Option<bool>,
    pub(super) parity: Option<bool>,
}

impl Flags {
    /// As a logical operation sets them.
    pub(super) fn of(result: Value, width: u32) -> Self {
        Self {
            carry: Some(false),
            overflow: Some(false),
            zero: result.low(width).is_zero(),
            sign: result.bit(width - 1),
            parity: result.low(8).defined().ok().map(|byte| byte.count_ones().is_multiple_of(2)),
        }
    }

    pub(super) fn satisfy(self, condition: ConditionCode) -> Option<bool> {
        let either = |a, b| (Value::from(a) | Value::from(b)).bit(0);
        let not = |flag: Option<bool>| flag.map(|flag| !flag);
        let less = differ(self.sign, self.overflow);
        match condition {
            ConditionCode::None => Some(true),
            ConditionCode::o => self.overflow,
            ConditionCode::no => not(self.overflow),
            ConditionCode::b => self.carry,
            ConditionCode::ae => not(self.carry),
            ConditionCode::e => self.zero,
            ConditionCode::ne => not(self.zero),
            ConditionCode::be => either(self.carry, self.zero),
            ConditionCode::a => not(either(self.carry, self.zero)),
            ConditionCode::s => self.sign,
            ConditionCode::ns => not(self.sign),
            ConditionCode::p => self.parity,
            ConditionCode::np => not(self.parity),
            ConditionCode::l => less,
            ConditionCode::ge => not(less),
            ConditionCode::le => either(less, self.zero),
            ConditionCode::g => not(either(less, self.zero)),
        }
    }
}

pub(super) fn differ(a: Option<bool>, b: Option<bool>) -> Option<bool> {
    Some(a? != b?)
}
