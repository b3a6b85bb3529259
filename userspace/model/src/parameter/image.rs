//! The interface to a vendor's files of device code.

use std::{fmt::Debug, ops::Range};

use super::Parameter;

pub trait ImageFormat: Sync + Debug {
    /// The section of a host ELF file that embeds such images.
    fn section(&self) -> &'static str;

    /// The extent of the image that a module-load call was given at `address`, which may be that
    /// of a wrapper. `read` fills a buffer from the process, or says that it could not.
    fn locate(
        &self,
        read: &dyn Fn(u64, &mut [u8]) -> bool,
        address: u64,
    ) -> Result<Range<u64>, ImageError>;

    /// The parameters of a kernel, each with its offset and size, or `None` if there is no such
    /// kernel. `image` is a located image, or a whole section.
    fn parameters(&self, image: &[u8], symbol: &str) -> Result<Option<Vec<Parameter>>, ImageError>;
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ImageError {
    #[error("cannot read the device code at {0:#x}")]
    Unreadable(u64),
    #[error("the device code is in no known format")]
    Unrecognised,
    #[error("the device code has a damaged {0}")]
    Damaged(&'static str),
    #[error("the device code uses an unsupported {0}")]
    Unsupported(&'static str),
    #[error("the device code is larger than {} MiB", limit >> 20)]
    TooLarge { limit: u64 },
    #[error("gave up looking for the kernel: too much device code to unpack and search")]
    OverBudget,
    #[error("the copies of the kernel in the device code disagree about its parameters")]
    CopiesDisagree,
}
