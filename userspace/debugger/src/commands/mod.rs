//! The commands of the prompt, over any `Target`.

mod bare;
mod breaking;
mod changing;
mod code;
mod device;
mod dump;
mod error;
mod examine;
mod facts;
mod front;
mod handoff;
mod launch_memory;
mod left_out;
mod live;
mod locations;
mod numbers;
mod output;
mod parameters;
mod parse;
mod registers;
mod saving;
mod screening;
mod session;
mod source;
mod stacks;
mod stats;
mod stepping;
mod table;
mod text;
mod threads;
mod values;
mod view;

pub use self::{
    error::CommandError,
    front::{Group, Node, SeenLane, SeenSpace, Sight, Spot, TargetKind, Trap},
    handoff::Handoff,
    output::Output,
    parse::{completions, parse_time_limit, repetition, resumes},
    saving::{Destinations, Saving},
    session::{Caller, Outcome, Session},
};

type Answer = Result<Outcome, CommandError>;

impl From<Output> for Answer {
    fn from(output: Output) -> Self {
        Ok(Outcome::Show(output))
    }
}
