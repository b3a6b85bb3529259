//! The readers of device code, on what the vendors' compilers write.

mod amd;
mod declarations;
mod hostile;
mod images;
mod nvidia;
mod oracles;
