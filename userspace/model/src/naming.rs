//! Asking a runtime for a kernel's name, however its functions are run.

use crate::{backend::NamingMethod, kernel::MAX_NAME_BYTES};

#[derive(Debug, Clone, Copy)]
pub enum Argument {
    Value(u64),
    /// The address of the call's scratch memory.
    Scratch,
}

pub struct Returned {
    pub value: u64,
    /// Valid until the next call.
    pub scratch: u64,
}

pub trait Runtime {
    /// Completes "FUNCTION ...".
    type Error;

    fn call(
        &mut self,
        function: &'static str,
        arguments: &[Argument],
        scratch_bytes: u64,
    ) -> Result<Returned, QueryError<Self::Error>>;
    fn word(&mut self, address: u64) -> Option<u64>;
    /// The bytes before the first NUL, or `limit` of them.
    fn text(&mut self, address: u64, limit: usize) -> Option<Vec<u8>>;

    /// For a function that returns 0 on success. Gives the scratch memory's address.
    fn query(
        &mut self,
        function: &'static str,
        arguments: &[Argument],
        scratch_bytes: u64,
    ) -> Result<u64, QueryError<Self::Error>> {
        let Returned { value, scratch } = self.call(function, arguments, scratch_bytes)?;
        match value as i32 {
            0 => Ok(scratch),
            code => Err(QueryError::Code(function, code)),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum QueryError<E> {
    #[error("{0}")]
    Reason(&'static str),
    #[error("this runtime has no {0}")]
    Missing(&'static str),
    #[error("{0} {1}")]
    Call(&'static str, E),
    #[error("{0} returned error {1}")]
    Code(&'static str, i32),
    #[error("{0} gave no usable answer")]
    Unusable(&'static str),
}

/// The symbol, and the function that gave it.
pub fn ask_name<R: Runtime>(
    runtime: &mut R,
    method: NamingMethod,
    handle: u64,
    stream: u64,
) -> Result<(String, &'static str), QueryError<R::Error>> {
    use Argument::{Scratch, Value};
    let handle = Value(handle);
    let (function, text_at) = match method {
        NamingMethod::InfoQuery { function, query } => {
            let size =
                runtime.query(function, &[handle, Value(query), Value(0), Value(0), Scratch], 8)?;
            let size = runtime.word(size).filter(|size| *size <= MAX_NAME_BYTES as u64);
            let size = size.ok_or(QueryError::Unusable(function))?;
            let arguments = [handle, Value(query), Value(size), Scratch, Value(0)];
            (function, Some(runtime.query(function, &arguments, size + 1)?))
        }
        NamingMethod::Returned(function) => {
            (function, Some(runtime.call(function, &[handle, Value(stream)], 0)?.value))
        }
        NamingMethod::OutPointer(function) => {
            let pointer = runtime.query(function, &[Scratch, handle], 8)?;
            (function, runtime.word(pointer))
        }
        NamingMethod::Impossible(reason) => return Err(QueryError::Reason(reason)),
        NamingMethod::HostSymbol { .. } => {
            return Err(QueryError::Reason("no symbol is at that address"));
        }
    };
    let text = text_at.and_then(|address| runtime.text(address, MAX_NAME_BYTES + 1));
    let text = text.filter(|text| (1..=MAX_NAME_BYTES).contains(&text.len()));
    Ok((
        String::from_utf8_lossy(&text.ok_or(QueryError::Unusable(function))?).into_owned(),
        function,
    ))
}
