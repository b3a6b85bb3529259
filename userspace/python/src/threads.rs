//! The thread states of all interpreters, and which of them belong to a thread.

use std::collections::HashSet;

use acctrace_symbols::Machine;

use crate::{
    Problem,
    interpreter::Interpreter,
    memory::{Memory, Walk},
};

const MAX_INTERPRETERS: usize = 4096;
const MAX_STATES: usize = 65536;

pub(crate) struct State {
    pub(crate) address: u64,
    pthread: u64,
    native_id: Option<u64>,
    /// Before 3.13 any thread may run a sub-interpreter on the state of the thread that made it.
    /// This address on the C stack tells which one does.
    borrowed_at: Option<u64>,
}

/// Those of the newest interpreter come first, and those of the main one last.
#[derive(Default)]
pub(crate) struct Threads {
    states: Vec<State>,
    /// Why the list ends early.
    pub(crate) problem: Option<Problem>,
}

impl Threads {
    pub(crate) fn list(memory: Memory, interpreter: &Interpreter) -> Self {
        let mut states = Vec::new();
        let problem = read_states(memory, interpreter, &mut states).err();
        Self { states, problem }
    }

    pub(crate) fn states_of(
        &self,
        machine: &dyn Machine,
        tid: u32,
    ) -> Result<Vec<&State>, Problem> {
        let registers = machine.registers(tid).unwrap_or_default();
        let register = |name| Some(registers.iter().find(|each| each.name == name)?.value);
        let Some(pthread) = register("fs_base") else { return self.by_native_id(machine, tid) };
        let area = |address| Some(machine.space().mapping_at(address)?.range.start);
        let stack = register("rsp").and_then(area);
        let belongs = |state: &&State| match state.borrowed_at {
            Some(address) if stack.is_some() => area(address) == stack,
            _ => state.pthread == pthread,
        };
        Ok(self.states.iter().filter(belongs).collect())
    }

    /// The interpreter has the ids of its own PID namespace, which may mean other threads here.
    fn by_native_id(&self, machine: &dyn Machine, tid: u32) -> Result<Vec<&State>, Problem> {
        let tids: HashSet<_> = machine.threads().iter().map(|each| u64::from(each.tid)).collect();
        let is_known =
            |state: &State| state.native_id.is_some_and(|id| id == 0 || tids.contains(&id));
        if !self.states.iter().all(is_known) {
            return Err(Problem::UnknownThread);
        }
        Ok(self.states.iter().filter(|state| state.native_id == Some(tid.into())).collect())
    }
}

fn read_states(
    memory: Memory,
    Interpreter { runtime, layout, .. }: &Interpreter,
    states: &mut Vec<State>,
) -> Result<(), Problem> {
    let mut threads = Walk::new("thread states", MAX_STATES);
    let first = memory.word(*runtime, layout.first_interpreter)?;
    Walk::new("interpreters", MAX_INTERPRETERS).follow(first, |interpreter| {
        let next = memory.word(interpreter, layout.next_interpreter)?;
        threads.follow(memory.word(interpreter, layout.first_thread)?, |address| {
            let field = |offset| memory.word(address, offset);
            states.push(State {
                address,
                pthread: field(layout.thread.pthread)?,
                native_id: layout.thread.native_id.map(field).transpose()?,
                borrowed_at: layout.thread.c_frame.filter(|_| next != 0).map(field).transpose()?,
            });
            field(layout.thread.next)
        })?;
        Ok(next)
    })
}
