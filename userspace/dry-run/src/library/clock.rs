//! The time, which runtimes read to stamp an error in their log. It is acctrace's own, in UTC: the
//! real functions read the kernel's memory and the time zone's file.

use iced_x86::Register;
use nix::{
    sys::time::TimeSpec,
    time::{ClockId, clock_gettime},
};

use super::Native;
use crate::{DryRunError, Result, cpu::Machine, value::Value};

const DAY: u64 = 86_400;
const LAST_YEAR: u64 = 2999;

pub(super) fn native(name: &str) -> Option<Native> {
    Some(match name {
        "clock_gettime" => |machine| {
            let time = now(machine.registers.get(Register::EDI).number()? as i32)?;
            let address = machine.registers.get(Register::RSI).number()?;
            store_pair(machine, address, time.tv_sec(), time.tv_nsec())
        },
        "gettimeofday" => |machine| match (machine.arguments()?, now(libc::CLOCK_REALTIME)?) {
            ([address @ (1..), 0], time) => {
                store_pair(machine, address, time.tv_sec(), time.tv_nsec() / 1000)
            }
            _ => Err(unsupported("gettimeofday")),
        },
        "localtime_r" | "gmtime_r" => calendar_time,
        _ => return None,
    })
}

fn unsupported(function: &str) -> DryRunError {
    DryRunError::UnsupportedFunction(function.into())
}

fn now(clock: i32) -> Result<TimeSpec> {
    // The others count the processor time of a process or thread.
    let shared = matches!(clock, libc::CLOCK_REALTIME | libc::CLOCK_MONOTONIC)
        || (libc::CLOCK_MONOTONIC_RAW..=libc::CLOCK_BOOTTIME).contains(&clock);
    let time = clock_gettime(ClockId::from_raw(clock)).ok().filter(|_| shared);
    time.ok_or_else(|| unsupported("clock_gettime"))
}

fn store_pair(machine: &mut Machine<'_>, address: u64, first: i64, second: i64) -> Result<u64> {
    let pair = Value::from(first as u64).with_field(64, 64, Value::from(second as u64));
    machine.memory.store(address, 16, pair).map(|()| 0)
}

/// Fills a `struct tm`, but for the name of the zone.
fn calendar_time(machine: &mut Machine<'_>) -> Result<u64> {
    let [time, out] = machine.arguments()?;
    let time = machine.memory.number(time, 8)?;
    let is_leap = |year: u64| year.is_multiple_of(if year.is_multiple_of(100) { 400 } else { 4 });
    let years = (1970..=LAST_YEAR).map(|year| 365 + u64::from(is_leap(year)));
    let (year, day_of_year) =
        locate(time / DAY, years).ok_or_else(|| unsupported("localtime_r"))?;
    let months = [31, 28 + u64::from(is_leap(1970 + year)), 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
    let (month, day) = locate(day_of_year, months).unwrap_or_default();
    let clock = [time % 60, time / 60 % 60, time / 3600 % 24];
    let date = [day + 1, month, year + 70, (time / DAY + 4) % 7, day_of_year];
    let daylight_saving = [0];
    for (index, field) in (0..).zip(clock.into_iter().chain(date).chain(daylight_saving)) {
        machine.memory.store(out.wrapping_add(4 * index), 4, field.into())?;
    }
    let offset_and_zone = Value::ZERO.with_field(64, 64, Value::UNDEFINED);
    machine.memory.store(out.wrapping_add(40), 16, offset_and_zone).map(|()| out)
}

/// Which of the periods holds that day, and how far into it the day is.
fn locate(mut day: u64, lengths: impl IntoIterator<Item = u64>) -> Option<(u64, u64)> {
    for (index, length) in (0..).zip(lengths) {
        if day < length {
            return Some((index, day));
        }
        day -= length;
    }
    None
}
