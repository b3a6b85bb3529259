//! Statements, declarations and scopes.

use super::{expression::Value, *};

impl<'a> Compiler<'a> {
    pub(super) fn statement(&mut self) -> Result<()> {
        self.begin_statement(self.line());
        self.nested(|this| match this.peek() {
            "{" | "if" | "while" | "for" => this.compound(),
            _ => this.simple().and_then(|()| this.expect(";")),
        })
    }

    /// A statement that made no code gives way to the next.
    pub(super) fn begin_statement(&mut self, line: u32) {
        let here = self.here();
        self.program.statements.pop_if(|(start, _)| *start == here);
        self.program.statements.push((here, line));
    }

    fn compound(&mut self) -> Result<()> {
        let free = self.free_register;
        self.open_scope();
        match self.take() {
            "if" => {
                let over_then = self.condition("(", ")")?;
                self.statement()?;
                let over_else = self.accept("else").then(|| self.emit(Op::Jump, [0; 3], 0));
                self.land(over_then);
                if let Some(over_else) = over_else {
                    self.statement()?;
                    self.land(over_else);
                }
            }
            "while" => {
                let (top, out) = (self.here(), self.condition("(", ")")?);
                self.statement()?;
                self.emit_jump_back(Op::Jump, 0, top);
                self.land(out);
            }
            "for" => self.for_loop()?,
            _ => {
                while !self.accept("}") {
                    self.statement()?;
                }
            }
        }
        let (scope, outer) = (self.close_scope(), self.scopes.len() - 1);
        match scope.variables.is_empty() {
            true => self.scopes[outer].inner.extend(scope.inner),
            false => self.scopes[outer].inner.push(scope),
        }
        self.free_register = free;
        Ok(())
    }

    fn for_loop(&mut self) -> Result<()> {
        self.expect("(")?;
        self.simple()?;
        let (top, out) = (self.here(), self.condition(";", ";")?);
        // The third part's code belongs after the body, so it is read again there.
        let (third, code) = (self.at, self.here());
        self.assignment()?;
        self.program.code.truncate(code);
        self.expect(")")?;
        self.statement()?;
        let after = std::mem::replace(&mut self.at, third);
        self.begin_statement(self.line());
        self.assignment()?;
        self.at = after;
        self.emit_jump_back(Op::Jump, 0, top);
        self.land(out);
        Ok(())
    }

    /// The jump that is taken when it is false.
    fn condition(&mut self, open: &str, close: &str) -> Result<usize> {
        let free = self.free_register;
        let test = self.between(open, close, Type::INT)?;
        self.free_register = free;
        Ok(self.emit(Op::JumpIfZero, [0, test, 0], 0))
    }

    fn between(&mut self, open: &str, close: &str, ty: Type) -> Result<u8> {
        self.expect(open)?;
        let register = self.expression_of(ty)?;
        self.expect(close).map(|()| register)
    }

    fn simple(&mut self) -> Result<()> {
        let free = self.free_register;
        if matches!(self.peek(), "shared" | "const" | "int" | "float") {
            return self.declaration();
        } else if self.accept("return") {
            if let Some((result, _)) = self.returns.filter(|(ty, _)| ty.base != Base::Void) {
                let value = self.expression_of(result)?;
                self.emit(Op::Move, [RESULT, value, 0], 0);
            }
            self.leave();
        } else if self.accept("barrier") {
            self.expect("(").and_then(|()| self.expect(")"))?;
            self.emit(Op::Barrier, [0; 3], 0);
        } else if self.accept("assert") {
            let test = self.between("(", ")", Type::INT)?;
            self.emit(Op::Assert, [0, test, 0], 0);
        } else if self.tokens.get(self.at + 1).is_some_and(|(next, _)| *next == "(") {
            self.expression()?;
        } else {
            self.assignment()?;
        }
        self.free_register = free;
        Ok(())
    }

    pub(super) fn leave(&mut self) {
        match self.returns {
            Some((_, link)) => self.emit(Op::Return, [0, link, 0], 0),
            None => self.emit(Op::Exit, [0; 3], 0),
        };
    }

    fn assignment(&mut self) -> Result<()> {
        let (free, name) = (self.free_register, self.name()?);
        let variable = self.variable(name)?;
        let element = match self.peek() {
            "[" => Some(self.read(&variable).and_then(|array| self.element(array))?),
            _ => None,
        };
        let (ty, op, place) = match (element, variable.home) {
            (Some(at), _) if !at.ty.is_const => (at.pointee(), Op::Store, at.register),
            (None, Home::Register(at)) => (variable.ty, Op::Move, at),
            _ => return Err(format!("'{name}' is read-only")),
        };
        let value = match self.take() {
            "=" => self.expression()?,
            operator @ ("+=" | "-=" | "*=" | "/=" | "++" | "--") => {
                let old = element.map_or(Ok(Value { register: place, ty }), |at| self.load(at))?;
                let change = match operator.ends_with('=') {
                    true => self.expression()?,
                    false => self.compute(Op::Set, [0; 2], 1, Type::INT)?,
                };
                self.operate(&operator[..1], old, change)?
            }
            _ => return Err(format!("expected an assignment to '{name}'")),
        };
        let value = self.convert(value, ty)?;
        self.emit(op, if op == Op::Move { [place, value, 0] } else { [0, place, value] }, 0);
        self.free_register = free;
        Ok(())
    }

    /// `TYPE NAME` or `TYPE NAME[N]`.
    pub(super) fn declarator(&mut self) -> Result<(&'a str, Type)> {
        let (mut ty, name) = (self.type_name()?, self.name()?);
        if ty.shape == Shape::Scalar && self.accept("[") {
            let length = self.take().parse::<u16>().ok().filter(|length| *length > 0);
            ty.shape = Shape::Array(length.ok_or("an array has 1 to 65535 elements")?.into());
            self.expect("]")?;
        }
        Ok((name, ty))
    }

    fn declaration(&mut self) -> Result<()> {
        let (is_shared, (name, ty)) = (self.accept("shared"), self.declarator()?);
        let (space, end, limit) = match (ty.shape, is_shared) {
            (Shape::Array(_), false) => (Space::Local, &mut self.local_end, MAX_LOCAL_BYTES),
            (Shape::Array(_), true) if self.returns.is_none() => {
                (Space::Shared, &mut self.shared_bytes, MAX_SHARED_BYTES)
            }
            (_, true) => return Err("only an array in a kernel can be shared".into()),
            (_, false) => {
                let register = self.register()?;
                if self.accept("=") {
                    let value = self.expression_of(ty)?;
                    self.emit(Op::Move, [register, value, 0], 0);
                }
                self.free_register = register + 1;
                return self.declare(name, ty, Home::Register(register));
            }
        };
        let home = Home::Memory(space, *end);
        *end += ty.bytes();
        if *end > limit {
            return Err(format!("there are only {limit} bytes of {} memory", space.name()));
        }
        self.declare(name, ty, home)
    }

    pub(super) fn declare(&mut self, name: &str, ty: Type, home: Home) -> Result<()> {
        let (line, innermost) = (self.line(), self.scopes.len() - 1);
        let variables = &mut self.scopes[innermost].variables;
        if ty.base == Base::Void || variables.iter().any(|each| each.name == name) {
            return Err(format!("'{name}' is void, or declared twice"));
        }
        variables.push(Variable { name: name.into(), line, ty, home });
        Ok(())
    }

    pub(super) fn variable(&self, name: &str) -> Result<Variable> {
        let own = self.scopes.iter().rev().flat_map(|scope| &scope.variables);
        let found = own.chain(&self.program.constant_arrays).find(|each| each.name == name);
        found.cloned().ok_or_else(|| format!("'{name}' is not declared"))
    }

    pub(super) fn open_scope(&mut self) {
        self.scopes.push(Scope { code: self.here()..0, ..Scope::default() });
    }

    pub(super) fn close_scope(&mut self) -> Scope {
        let scope = self.scopes.pop().unwrap_or_default();
        Scope { code: scope.code.start..self.here(), ..scope }
    }
}
