//! Expressions. Each leaves its value in a register.

use super::*;
use crate::isa::SPECIALS;

/// From the loosest to the tightest.
const LEVELS: [&[&str]; 10] = [
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<", "<=", ">", ">="],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];

#[derive(Clone, Copy)]
pub(super) struct Value {
    pub(super) register: u8,
    pub(super) ty: Type,
}

impl Value {
    pub(super) fn pointee(self) -> Type {
        Type { base: self.ty.base, ..Type::INT }
    }
}

/// Its bits.
pub(super) fn number(text: &str, base: Base) -> Option<i32> {
    match base {
        Base::Float => Some(text.trim_end_matches('f').parse::<f32>().ok()?.to_bits() as i32),
        _ => text.parse().ok(),
    }
}

impl Compiler<'_> {
    pub(super) fn expression(&mut self) -> Result<Value> {
        self.binary(0)
    }

    pub(super) fn expression_of(&mut self, ty: Type) -> Result<u8> {
        self.expression().and_then(|value| self.convert(value, ty))
    }

    fn binary(&mut self, loosest: usize) -> Result<Value> {
        let mut left = self.nested(Self::unary)?;
        while let Some(level) =
            (loosest..LEVELS.len()).find(|at| LEVELS[*at].contains(&self.peek()))
        {
            left = match self.take() {
                operator @ ("&&" | "||") => {
                    let truth = self.against_zero("!=", left)?;
                    let test =
                        if operator == "&&" { truth } else { self.against_zero("==", left)? };
                    let skip = self.emit(Op::JumpIfZero, [0, test.register, 0], 0);
                    let right = self.binary(level + 1)?;
                    let right = self.against_zero("!=", right)?;
                    self.emit(Op::Move, [truth.register, right.register, 0], 0);
                    self.land(skip);
                    truth
                }
                operator => {
                    let right = self.binary(level + 1)?;
                    self.operate(operator, left, right)?
                }
            };
        }
        Ok(left)
    }

    pub(super) fn operate(&mut self, operator: &str, left: Value, right: Value) -> Result<Value> {
        if operator == "+" && left.ty.shape == Shape::Pointer {
            let index = self.convert(right, Type::INT)?;
            return self.compute(Op::Index, [left.register, index], 0, left.ty);
        }
        let is_float = [left, right].iter().any(|each| each.ty.base == Base::Float);
        let ty = if is_float { Type::FLOAT } else { Type::INT };
        let (a, b) = (self.convert(left, ty)?, self.convert(right, ty)?);
        let pick = |int, float| if is_float { float } else { int };
        let (op, ty) = match operator {
            "+" => (pick(Op::Add, Op::FAdd), ty),
            "-" => (pick(Op::Sub, Op::FSub), ty),
            "*" => (pick(Op::Mul, Op::FMul), ty),
            "/" => (pick(Op::Div, Op::FDiv), ty),
            "<" | ">" => (pick(Op::Lt, Op::FLt), Type::INT),
            "<=" | ">=" => (pick(Op::Le, Op::FLe), Type::INT),
            "==" => (pick(Op::Eq, Op::FEq), Type::INT),
            "!=" => (pick(Op::Ne, Op::FNe), Type::INT),
            _ if is_float => return Err(format!("'{operator}' takes integers")),
            "%" => (Op::Rem, ty),
            "&" => (Op::And, ty),
            "|" => (Op::Or, ty),
            "^" => (Op::Xor, ty),
            "<<" => (Op::Shl, ty),
            _ => (Op::Shr, ty),
        };
        self.compute(op, if matches!(operator, ">" | ">=") { [b, a] } else { [a, b] }, 0, ty)
    }

    /// `0 OPERATOR value`.
    fn against_zero(&mut self, operator: &str, value: Value) -> Result<Value> {
        let zero = self.compute(Op::Set, [0; 2], 0, Type::INT)?;
        self.operate(operator, zero, value)
    }

    fn unary(&mut self) -> Result<Value> {
        let value = if self.accept("-") {
            self.nested(Self::unary).and_then(|value| self.against_zero("-", value))?
        } else if self.accept("!") {
            self.nested(Self::unary).and_then(|value| self.against_zero("==", value))?
        } else if self.accept("(") {
            let cast = matches!(self.peek(), "int" | "float").then(|| self.type_name());
            if let Some(ty) = cast.transpose()? {
                let value = self.expect(")").and_then(|()| self.nested(Self::unary))?;
                return Ok(Value { register: self.convert(value, ty)?, ty });
            }
            self.expression().and_then(|value| self.expect(")").map(|()| value))?
        } else if self.peek().starts_with(|c: char| c.is_ascii_digit()) {
            let text = self.take();
            let ty = if text.contains('.') { Type::FLOAT } else { Type::INT };
            let bits = number(text, ty.base).ok_or(format!("'{text}' is no {ty}"))?;
            self.compute(Op::Set, [0; 2], bits, ty)?
        } else {
            self.named()?
        };
        if self.peek() == "[" {
            self.element(value).and_then(|at| self.load(at))
        } else {
            Ok(value)
        }
    }

    fn named(&mut self) -> Result<Value> {
        let name = self.name().or(Err(self.expected("a value")))?;
        if let Some(special) = SPECIALS.iter().position(|each| *each == name) {
            self.expect(".")?;
            let axis = self.take();
            let axis = ["x", "y", "z"].iter().position(|each| *each == axis);
            let number = special * 3 + axis.ok_or(format!("{name} has x, y and z"))?;
            return self.compute(Op::Special, [0; 2], number as i32, Type::INT);
        }
        if !self.accept("(") {
            return self.read(&self.variable(name)?);
        }
        let callee = self.program.functions.iter().find(|f| f.name == name && !f.is_kernel);
        let callee = callee.cloned().ok_or(format!("no function '{name}' is defined above"))?;
        let arguments = self.list(")", Self::expression)?;
        if arguments.len() != callee.parameter_count {
            return Err(format!("'{name}' takes {} arguments", callee.parameter_count));
        }
        for (index, (argument, parameter)) in arguments.iter().zip(callee.parameters()).enumerate()
        {
            let value = self.convert(*argument, parameter.ty)?;
            self.emit(Op::Move, [callee.link + 1 + index as u8, value, 0], 0);
        }
        self.emit_jump_back(Op::Call, callee.link, callee.scope.code.start);
        self.compute(Op::Move, [RESULT, 0], 0, callee.result)
    }

    /// An array gives its address.
    pub(super) fn read(&mut self, &Variable { home, ty, .. }: &Variable) -> Result<Value> {
        let (space, offset) = match home {
            Home::Register(register) => return Ok(Value { register, ty }),
            Home::Memory(space, offset) => (space as u8, offset as i32),
        };
        let pointer = Type { shape: Shape::Pointer, ..ty };
        let at = self.compute(Op::Address, [space, 0], offset, pointer)?;
        match ty.shape {
            Shape::Array(_) => Ok(at),
            Shape::Pointer => self.compute(Op::Load64, [at.register, 0], 0, ty),
            Shape::Scalar => self.load(at),
        }
    }

    /// Reads `[INDEX]`, and gives the element's address.
    pub(super) fn element(&mut self, array: Value) -> Result<Value> {
        if array.ty.shape != Shape::Pointer {
            return Err(format!("{} has no elements", array.ty));
        }
        self.take();
        let index = self.expression()?;
        self.expect("]")?;
        self.operate("+", array, index)
    }

    pub(super) fn load(&mut self, at: Value) -> Result<Value> {
        self.compute(Op::Load, [at.register, 0], 0, at.pointee())
    }

    pub(super) fn convert(&mut self, value: Value, ty: Type) -> Result<u8> {
        let op = match (value.ty.base, ty.base, ty.shape) {
            _ if value.ty.shape != ty.shape => None,
            (_, _, Shape::Pointer) if value.ty.is_const && !ty.is_const => None,
            (from, to, _) if from == to => return Ok(value.register),
            (Base::Int, Base::Float, Shape::Scalar) => Some(Op::ToFloat),
            (Base::Float, Base::Int, Shape::Scalar) => Some(Op::ToInt),
            _ => None,
        };
        let op = op.ok_or_else(|| format!("expected {ty}, and found {}", value.ty))?;
        Ok(self.compute(op, [value.register, 0], 0, ty)?.register)
    }

    pub(super) fn compute(&mut self, op: Op, [a, b]: [u8; 2], imm: i32, ty: Type) -> Result<Value> {
        let register = self.register()?;
        self.emit(op, [register, a, b], imm);
        Ok(Value { register, ty })
    }
}
