//! What helpers share for reading device memory through the runtime's own calls.

mod caller;
mod streams;
mod threads;

pub use self::{
    caller::Caller,
    streams::{ReservationQuery, StreamFunctions, StreamReader},
    threads::RuntimeThreads,
};
