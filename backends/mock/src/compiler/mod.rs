//! A one-pass compiler for a C-like kernel language.
//!
//! A function comes before its callers, and code keeps the order of the source. So lanes that
//! have parted meet again if those with the lowest address always go first.

mod dwarf;
mod elf;
mod expression;
mod program;
mod statement;
#[cfg(test)]
mod tests;
mod tokens;

pub(crate) use self::program::*;
use crate::isa::{Instruction, Op, RESULT, Space};

type Result<T> = std::result::Result<T, String>;

const MAX_SOURCE_BYTES: usize = 1 << 16;
const MAX_NESTING: u32 = 64;
const MAX_LOCAL_BYTES: u32 = 1 << 10;
pub(crate) const MAX_SHARED_BYTES: u32 = 48 << 10;
const MAX_CONSTANT_BYTES: usize = 64 << 10;
/// Each of a kernel's parameters takes this much of the parameter space.
pub(crate) const PARAMETER_BYTES: usize = 8;

#[derive(Default)]
struct Compiler<'a> {
    tokens: Vec<(&'a str, u32)>,
    at: usize,
    nesting: u32,
    program: Program,
    /// The rest is about the function that is being compiled.
    scopes: Vec<Scope>,
    /// Its result and link register, unless it is a kernel.
    returns: Option<(Type, u8)>,
    free_register: u8,
    registers_end: u8,
    local_end: u32,
    shared_bytes: u32,
}

pub(crate) fn compile(path: &str, source: &str) -> Result<Program> {
    if source.len() > MAX_SOURCE_BYTES {
        return Err(format!("{path} has more than {MAX_SOURCE_BYTES} bytes"));
    }
    let mut compiler = Compiler { tokens: tokens::split(source), ..Compiler::default() };
    while !compiler.peek().is_empty() {
        let is_array = compiler.accept("constant");
        let outcome = if is_array { compiler.constant_array() } else { compiler.function() };
        let (_, line) = compiler.tokens[compiler.at.saturating_sub(1)];
        outcome.map_err(|reason| format!("{path}:{line}: {reason}"))?;
    }
    let mut program = Program { path: path.into(), ..compiler.program };
    program.image = elf::write(&program).map_err(|error| format!("{path}: {error}"))?;
    Ok(program)
}

impl Compiler<'_> {
    fn function(&mut self) -> Result<()> {
        let (line, is_kernel) = (self.line(), self.accept("kernel"));
        let (result, name) = (self.type_name()?, self.name()?);
        if self.program.functions.iter().any(|each| each.name == name) {
            return Err(format!("'{name}' is defined twice"));
        }
        let below = self.program.functions.iter().rfind(|each| !each.is_kernel);
        self.free_register = below.map_or(RESULT + 1, |below| below.registers_end);
        // No two frames have the same address, even without arrays.
        self.local_end = below.map_or(0, |below| below.local_end) + 4;
        (self.registers_end, self.shared_bytes) = (0, 0);
        let link = self.register()?;
        self.returns = (!is_kernel).then_some((result, link));
        self.open_scope();
        self.expect("(")?;
        let parameter_count = self.list(")", Self::parameter)?.len();
        self.begin_statement(line);
        self.emit(Op::Nop, [0; 3], 0);
        self.expect("{")?;
        while self.peek() != "}" {
            self.statement()?;
        }
        self.begin_statement(self.line());
        self.take();
        self.leave();
        let Self { registers_end, local_end, shared_bytes, .. } = *self;
        let (name, scope) = (name.into(), self.close_scope());
        self.program.functions.push(Function {
            name,
            line,
            is_kernel,
            result,
            scope,
            parameter_count,
            link,
            registers_end,
            local_end,
            shared_bytes,
        });
        Ok(())
    }

    fn parameter(&mut self) -> Result<()> {
        let (ty, name) = (self.type_name()?, self.name()?);
        let offset = self.scopes[0].variables.len() * PARAMETER_BYTES;
        let home = match self.returns {
            Some(_) => Home::Register(self.register()?),
            None => Home::Memory(Space::Parameter, offset as u32),
        };
        self.declare(name, ty, home)
    }

    /// `constant TYPE NAME[N] = {NUMBER, ...};`
    fn constant_array(&mut self) -> Result<()> {
        let (line, (name, ty)) = (self.line(), self.declarator()?);
        self.expect("=")?;
        self.expect("{")?;
        let words = self.list("}", |this| {
            let sign = if this.accept("-") { "-" } else { "" };
            let text = format!("{sign}{}", this.take());
            expression::number(&text, ty.base).ok_or(format!("'{text}' is no {}", ty))
        })?;
        let memory = &mut self.program.constant_memory;
        let home = Home::Memory(Space::Constant, memory.len() as u32);
        memory.extend(words.iter().flat_map(|word| word.to_le_bytes()));
        if ty.shape != Shape::Array(words.len() as u32) || memory.len() > MAX_CONSTANT_BYTES {
            return Err(format!("'{name}' must be an array with a value for each element"));
        }
        let ty = Type { is_const: true, ..ty };
        self.program.constant_arrays.push(Variable { name: name.into(), line, ty, home });
        self.expect(";")
    }

    fn type_name(&mut self) -> Result<Type> {
        let is_const = self.accept("const");
        let base = match self.peek() {
            "void" => Base::Void,
            "int" => Base::Int,
            "float" => Base::Float,
            _ => return Err(self.expected("a type")),
        };
        self.take();
        let is_pointer = base != Base::Void && self.accept("*");
        Ok(Type { base, is_const, shape: if is_pointer { Shape::Pointer } else { Shape::Scalar } })
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.nesting += 1;
        if self.nesting > MAX_NESTING {
            return Err(format!("this is nested more than {MAX_NESTING} deep"));
        }
        let parsed = parse(self);
        self.nesting -= 1;
        parsed
    }

    /// Registers are a stack: setting `free_register` back frees them.
    fn register(&mut self) -> Result<u8> {
        self.free_register = self.free_register.checked_add(1).ok_or("no register is left")?;
        self.registers_end = self.registers_end.max(self.free_register);
        Ok(self.free_register - 1)
    }

    fn here(&self) -> usize {
        self.program.code.len()
    }

    fn emit(&mut self, op: Op, [d, a, b]: [u8; 3], imm: i32) -> usize {
        self.program.code.push(Instruction { op, d, a, b, imm });
        self.here() - 1
    }

    fn emit_jump_back(&mut self, op: Op, d: u8, target: usize) {
        self.emit(op, [d, 0, 0], target as i32 - self.here() as i32);
    }

    /// Makes an earlier jump lead here.
    fn land(&mut self, jump: usize) {
        self.program.code[jump].imm = (self.here() - jump) as i32;
    }
}
