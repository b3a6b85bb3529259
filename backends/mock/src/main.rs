//! acctrace starts this as the helper; the runtime starts it with arguments, as the device.

use std::{env, io};

fn main() -> io::Result<()> {
    match &Vec::from_iter(env::args().skip(1))[..] {
        [flag, units, lanes] if flag == "--device" => {
            let number = |text: &str| text.parse().map_err(io::Error::other);
            mockacc::device::run(number(units)?, number(lanes)?)
        }
        _ => acctrace_helper::serve(mockacc::helper::start),
    }
}
