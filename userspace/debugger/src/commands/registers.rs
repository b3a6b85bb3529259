//! The registers of a frame.

use acctrace_symbols::FrameRegisters;
use acctrace_values::{Format, History};
use serde::Serialize;

use super::{Answer, CommandError, Output, Session, values::expression, view::View};
use crate::device::{DeviceTarget, shown_register};

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct OtherRegister {
    pub name: String,
    pub text: String,
}

impl Session {
    pub(super) fn info_registers(&mut self, names: &str) -> Answer {
        let view = self.view()?;
        if let Some(device) = &view.device {
            return lane_registers(view, device, names);
        }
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
            let name = FrameRegisters::unaliased(written.trim_start_matches('$'));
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

/// In a caller's frame, only those that the back end has recovered.
fn lane_registers(view: &View, device: &DeviceTarget, names: &str) -> Answer {
    let mut all = device.all_registers(view.tid)?;
    if let Some(frame) = view.entry().ok().and_then(|it| it.activation).filter(|it| it.level > 0) {
        let recovered = &device.frames(view.tid)?[frame.level].registers;
        all.retain(|each| recovered.iter().any(|it| it.name.as_ref() == Some(&each.name)));
        let (name, value) = ("pc".into(), frame.at.address);
        all.insert(0, acctrace_helper::Register { name, value, per_warp: false });
    }
    let find = |written: &str| {
        let name = written.trim_start_matches('$');
        let pc = || {
            let value = view.entry().ok().filter(|_| name == "pc")?.frame.address;
            Some(acctrace_helper::Register { name: name.into(), value, per_warp: false })
        };
        let found = all.iter().find(|each| each.name.eq_ignore_ascii_case(name)).cloned();
        found.or_else(pc).ok_or_else(|| CommandError::Register(name.into()))
    };
    let chosen: Vec<_> = names.split_whitespace().map(find).collect::<Result<_, _>>()?;
    let [registers, warp_registers] = [false, true].map(|per_warp| {
        let listed = if chosen.is_empty() { &all } else { &chosen };
        listed.iter().filter(|each| each.per_warp == per_warp).filter_map(shown_register).collect()
    });
    Output::LaneRegisters { registers, warp_registers }.into()
}
