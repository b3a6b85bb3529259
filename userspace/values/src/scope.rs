//! One frame of one thread, and the limits on the work that is done in it.

use std::{
    cell::{Cell, OnceCell},
    rc::Rc,
};

use acctrace_symbols::{Activation, AddressSpace, LaneFrame, Machine, Stack};
use gimli::{DW_AT_GNU_dwo_name, DW_AT_dwo_name, DwarfFileType};

use crate::{
    Buffers, Value, ValueError,
    dwarf::{Blocks, Die, Language},
    error::{Result, damaged, unavailable},
};

/// For one public call. A step is about one DWARF operation.
const MAX_STEPS: u64 = 2_000_000;
const MAX_DEPTH: u32 = 64;

type Names<'a> = &'a dyn Fn(&str) -> Option<Value>;

/// Where names are looked up and values are read. It is cheap to make.
pub struct Scope<'a> {
    pub(crate) machine: &'a dyn Machine,
    pub(crate) tid: u32,
    pub(crate) stack: &'a Stack,
    pub(crate) frame: usize,
    pub(crate) names: Option<Names<'a>>,
    pub(crate) buffers: Option<&'a dyn Buffers>,
    pub(crate) lane_frame: OnceCell<Option<LaneFrame>>,
    /// Stands for a frame that does not exist yet.
    pub(crate) planned_address: Option<u64>,
    /// As within `sizeof`: what cannot be read is made up, and nothing is written.
    pub(crate) types_only: Cell<bool>,
    unit: OnceCell<Option<Die>>,
    blocks: OnceCell<Result<Blocks>>,
    effort: Rc<Effort>,
}

#[derive(Default)]
pub(crate) struct Effort {
    steps: Cell<u64>,
    depth: Cell<u32>,
}

pub(crate) struct Descent<'a>(&'a Effort);

impl Drop for Descent<'_> {
    fn drop(&mut self) {
        self.0.depth.set(self.0.depth.get() - 1);
    }
}

impl<'a> Scope<'a> {
    /// `frame` is an index of `stack.entries`. One that has no registers has only the globals.
    pub fn new(machine: &'a dyn Machine, tid: u32, stack: &'a Stack, frame: usize) -> Self {
        let (types_only, unit, blocks, effort) = Default::default();
        let (names, planned_address) = (None, None);
        Self {
            machine,
            tid,
            stack,
            frame,
            names,
            buffers: None,
            lane_frame: OnceCell::new(),
            planned_address,
            types_only,
            unit,
            blocks,
            effort,
        }
    }

    /// Adds names, which rank after the frame's and its source file's, and before other globals.
    #[must_use]
    pub fn with_names(self, names: &'a dyn Fn(&str) -> Option<Value>) -> Self {
        Self { names: Some(names), ..self }
    }

    /// Lets `Value::device_pointer` be read through.
    #[must_use]
    pub fn with_buffers(self, buffers: &'a dyn Buffers) -> Self {
        Self { buffers: Some(buffers), ..self }
    }

    pub fn space(&self) -> &AddressSpace {
        self.machine.space()
    }

    /// Another frame of the same thread.
    pub(crate) fn in_frame(&self, frame: usize) -> Self {
        Self { effort: self.effort.clone(), ..Self::new(self.machine, self.tid, self.stack, frame) }
    }

    pub(crate) fn activation(&self) -> Option<&'a Activation> {
        self.stack.entries.get(self.frame)?.activation.as_ref()
    }

    pub(crate) fn innermost_register(&self, number: usize) -> Option<u64> {
        self.stack.entries.iter().find_map(|entry| entry.activation.as_ref())?.registers.0[number]
    }

    pub(crate) fn caller(&self) -> Option<Self> {
        let level = self.activation()?.level;
        let mut above = self.stack.entries.iter().skip(self.frame);
        let distance =
            above.position(|entry| entry.activation.is_some_and(|each| each.level > level))?;
        Some(self.in_frame(self.frame + distance))
    }

    /// One within the instruction that the frame is at.
    pub(crate) fn address(&self) -> Option<u64> {
        self.planned_address.or_else(|| Some(self.activation()?.at.lookup_address))
    }

    pub(crate) fn unit(&self) -> Option<&Die> {
        let find =
            || Die::unit_at(&self.machine.space().module_at(self.address()?)?, self.address()?);
        self.unit.get_or_init(find).as_ref()
    }

    pub(crate) fn blocks(&self) -> Result<&Blocks> {
        let find = || {
            let address =
                self.address().ok_or_else(|| unavailable("this frame has no native variables"))?;
            let unit = self.unit().ok_or(ValueError::NoDebugInformation)?;
            self.missing_file().map_or(Ok(()), Err)?;
            Blocks::at(unit, address, self.activation().map_or(0, |each| each.inline_index))
        };
        self.blocks.get_or_init(find).as_ref().map_err(Clone::clone)
    }

    /// Says which part of the frame's debug information was not found.
    pub(crate) fn missing_file(&self) -> Option<ValueError> {
        let unit = self.unit()?;
        let file = if unit.module.lacks_supplement() {
            "the file that dwz has made for this module".into()
        } else if unit.unit().dwo_id.is_some() && unit.unit().dwarf.file_type != DwarfFileType::Dwo
        {
            format!("'{}'", unit.text(DW_AT_dwo_name).or_else(|| unit.text(DW_AT_GNU_dwo_name))?)
        } else {
            return None;
        };
        Some(unavailable(format!(
            "this frame's variables are described in {file}, which is missing or of another build"
        )))
    }

    pub(crate) fn language(&self) -> Language {
        self.unit().map_or(Language::C, Die::language)
    }

    pub(crate) fn renew_budget(&self) {
        self.effort.steps.set(0);
    }

    pub(crate) fn spend(&self) -> Result<()> {
        self.spend_steps(1)
    }

    /// For a step that parses a type, or prints a value.
    pub(crate) fn spend_much(&self) -> Result<()> {
        self.spend_steps(50)
    }

    pub(crate) fn spend_on_bytes(&self, count: u64) -> Result<()> {
        self.spend_steps(1 + count / 64)
    }

    fn spend_steps(&self, steps: u64) -> Result<()> {
        self.effort.steps.set(self.effort.steps.get().saturating_add(steps));
        let is_within = self.effort.steps.get() <= MAX_STEPS;
        is_within.then_some(()).ok_or_else(|| unavailable("that is too much work for one command"))
    }

    /// Guards whatever damaged debug information could make recur for ever.
    pub(crate) fn descend(&self) -> Result<Descent<'_>> {
        self.spend_much()?;
        if self.effort.depth.get() >= MAX_DEPTH {
            return Err(damaged("it refers to itself"));
        }
        self.effort.depth.set(self.effort.depth.get() + 1);
        Ok(Descent(&self.effort))
    }
}
