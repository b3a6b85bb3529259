//! A harness for each parser of acctrace. libFuzzer and the tier `parsers` call the same ones.
//!
//! A harness reads its input as the product would, uses the result, and panics at a broken promise.

mod amd;
mod daemon;
mod dap;
mod gdb;
mod helper;
mod images;
mod libfuzzer;
mod mutation;
mod nvidia;
mod prompt;
mod properties;
mod saved;
mod scratch;
mod settings;
pub mod subject;
mod trace;
mod words;

pub use self::{
    amd::{BUNDLE, CODE_OBJECT},
    daemon::DAEMON_MESSAGES,
    dap::{DAP, dap_answers},
    gdb::{GDB_REMOTE, gdb_answers},
    helper::HELPER,
    mutation::{Form, mutate},
    nvidia::{CUBIN, CUDA_CORE, FATBIN, PTX},
    prompt::{COMMAND, EXPRESSION},
    saved::{DEBUG_INFO, HOST_CORE, SNAPSHOT},
    settings::SETTINGS,
    trace::TRACE,
    words::{OPTIONS, SIGNATURE},
};

#[derive(Clone, Copy)]
pub struct Target {
    pub form: Form,
    /// Valid inputs. Most are made by compilers and other tools, at each call.
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// Returns whether the input was accepted.
    pub run: fn(&[u8]) -> bool,
}
