//! The registers of a frame.

use acctrace_symbols::FrameRegisters;
use acctrace_values::{Format, History};
use serde::Serialize;

use super::{Answer, CommandError, Output, Session, values::expression};

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct OtherRegister {
    pub name: String,
    pub text: String,
}

impl Session {
    pub(super) fn info_registers(&mut self, names: &str) -> Answer {
        let view = self.view()?;
        let mut registers = view.machine.registers(view.tid)?;
        if view.frame > 0 {
            let frame = view.entry()?.activation.ok_or(CommandError::NoRegisters)?;
            // A call does not keep the others.
            registers.retain_mut(|register| {
                match FrameRegisters::NAMES.iter().position(|name| *name == register.name) {
                    Some(number) => {
                        frame.registers.0[number].map(|value| register.value = value).is_some()
                    }
                    None => frame.level == 0 || register.name != "eflags",
                }
            });
        }
        if names.is_empty() {
            return Output::Registers { registers }.into();
        }
        let (mut named, mut others) = (Vec::new(), Vec::new());
        for written in names.split_whitespace() {
            let name = match written.trim_start_matches('$') {
                "pc" => "rip",
                "sp" => "rsp",
                "fp" => "rbp",
                name => name,
            };
            match registers.iter().find(|each| each.name == name) {
                Some(register) => named.push(*register),
                None => others.push(self.other_register(name)?),
            }
        }
        match others.is_empty() {
            true => Output::Registers { registers: named }.into(),
            false => Output::MoreRegisters { registers: named, others }.into(),
        }
    }

    /// A vector register, or a part of a general one.
    fn other_register(&self, name: &str) -> Result<OtherRegister, CommandError> {
        let unknown = || CommandError::Register(name.into());
        let is_name =
            name.starts_with(char::is_alphabetic) && name.chars().all(char::is_alphanumeric);
        if !is_name || FrameRegisters::NAMES.contains(&name) || name == "eflags" {
            return Err(unknown());
        }
        let expression = expression(&format!("${name}"))?;
        self.view()?.with_scope(|scope| {
            // With no history, any other name is void.
            let value = scope.evaluate(&expression, &mut History::default()).ok();
            let value = value.filter(|value| value.type_name() != "void").ok_or_else(unknown)?;
            Ok(OtherRegister { name: name.into(), text: scope.show(&value, Format::default()) })
        })
    }
}
