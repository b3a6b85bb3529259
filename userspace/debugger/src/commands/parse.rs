//! From a line of text to a command.

use std::time::Duration;

use acctrace_model::text::nearest_word;

use super::{CommandError, examine::Examine};

#[derive(Debug, PartialEq)]
pub(super) enum Command {
    InfoLaunch,
    Backtrace {
        limit: Option<usize>,
        all_threads: bool,
    },
    InfoThreads,
    Thread(Option<u32>),
    InfoRegisters(Vec<String>),
    Examine(Examine),
    Continue,
    /// `None` asks for the session's own limit, `Some(None)` for no limit.
    Hold(Option<Option<Duration>>),
    Detach,
    Help,
}

pub(super) struct Syntax {
    /// The first is the command's name.
    spellings: &'static [&'static str],
    pub(super) usage: &'static str,
    pub(super) summary: &'static str,
    /// `Ok(None)` means that the arguments do not fit the usage.
    build: fn(&str) -> Result<Option<Command>, CommandError>,
}

fn alone(arguments: &str, command: Command) -> Result<Option<Command>, CommandError> {
    Ok(arguments.is_empty().then_some(command))
}

fn optional<T: std::str::FromStr>(argument: &str) -> Option<Option<T>> {
    if argument.is_empty() { Some(None) } else { argument.parse().ok().map(Some) }
}

fn backtrace(arguments: &str, all_threads: bool) -> Result<Option<Command>, CommandError> {
    Ok(optional(arguments).map(|limit| Command::Backtrace { limit, all_threads }))
}

/// A longer spelling comes before one that it starts with.
pub(super) const COMMANDS: &[Syntax] = &[
    Syntax {
        spellings: &["info launch", "i launch"],
        usage: "info launch",
        summary: "the launch at which the process is stopped",
        build: |arguments| alone(arguments, Command::InfoLaunch),
    },
    Syntax {
        spellings: &["bt", "backtrace", "where"],
        usage: "bt [COUNT]",
        summary: "the stack of the current thread",
        build: |arguments| backtrace(arguments, false),
    },
    Syntax {
        spellings: &["thread apply all bt", "thread apply all backtrace", "t a a bt"],
        usage: "thread apply all bt [COUNT]",
        summary: "the stack of every thread",
        build: |arguments| backtrace(arguments, true),
    },
    Syntax {
        spellings: &["info threads", "i threads", "info thread", "info th", "i th"],
        usage: "info threads",
        summary: "the threads, and where each is",
        build: |arguments| alone(arguments, Command::InfoThreads),
    },
    Syntax {
        spellings: &["thread", "t"],
        usage: "thread [NUMBER or TID]",
        summary: "show or choose the current thread",
        build: |arguments| match arguments.starts_with("apply") {
            true => Err(CommandError::Usage("thread apply all bt [COUNT]")),
            false => Ok(optional(arguments).map(Command::Thread)),
        },
    },
    Syntax {
        spellings: &["info registers", "i registers", "info reg", "info r", "i r"],
        usage: "info registers [NAME]...",
        summary: "the current thread's general registers",
        build: |names| {
            Ok(Some(Command::InfoRegisters(names.split_whitespace().map(Into::into).collect())))
        },
    },
    Syntax {
        spellings: &["x"],
        usage: "x[/COUNT FORMAT SIZE] ADDRESS",
        summary: "memory, as in x/4xg $rsp; formats x d u o t c f s, sizes b h w g",
        build: |arguments| Ok(Some(Command::Examine(Examine::parse(arguments)?))),
    },
    Syntax {
        spellings: &["continue", "c", "cont"],
        usage: "continue",
        summary: "run to the next matching launch",
        build: |arguments| alone(arguments, Command::Continue),
    },
    Syntax {
        spellings: &["hold"],
        usage: "hold [TIME]",
        summary: "start the stop's time limit again; 0 lifts it",
        build: |time| {
            let limit = (!time.is_empty()).then(|| parse_time_limit(time)).transpose()?;
            Ok(Some(Command::Hold(limit)))
        },
    },
    Syntax {
        spellings: &["detach"],
        usage: "detach",
        summary: "let the process run on, and leave",
        build: |arguments| alone(arguments, Command::Detach),
    },
    Syntax {
        spellings: &["quit", "q", "exit"],
        usage: "quit",
        summary: "the same as detach; the process is never killed",
        build: |arguments| alone(arguments, Command::Detach),
    },
    Syntax {
        spellings: &["help", "h"],
        usage: "help",
        summary: "this list",
        build: |_| Ok(Some(Command::Help)),
    },
];

pub(super) fn parse(line: &str) -> Result<Command, CommandError> {
    let line = line.split_whitespace().collect::<Vec<_>>().join(" ");
    for syntax in COMMANDS {
        let mut rests = syntax.spellings.iter().filter_map(|spelling| line.strip_prefix(spelling));
        if let Some(rest) = rests.find(|rest| rest.is_empty() || rest.starts_with([' ', '/'])) {
            return (syntax.build)(rest.trim_start())?.ok_or(CommandError::Usage(syntax.usage));
        }
    }
    let names = COMMANDS.iter().map(|syntax| syntax.spellings[0]);
    let nearest = nearest_word(&line, names);
    Err(CommandError::Unknown { line, nearest })
}

/// `0` is no limit.
pub fn parse_time_limit(text: &str) -> Result<Option<Duration>, CommandError> {
    let time = humantime::parse_duration(text).map_err(|_| CommandError::Time(text.into()))?;
    Ok(Some(time).filter(|time| !time.is_zero()))
}

/// The commands that begin with `start`.
pub fn completions(start: &str) -> Vec<&'static str> {
    COMMANDS
        .iter()
        .map(|syntax| syntax.spellings[0])
        .filter(|name| name.starts_with(start))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_and_arguments() {
        for (line, command) in [
            ("  info \t launch\r", Command::InfoLaunch),
            ("where 3", Command::Backtrace { limit: Some(3), all_threads: false }),
            ("thread apply all bt", Command::Backtrace { limit: None, all_threads: true }),
            ("t 2", Command::Thread(Some(2))),
            ("i r rip $rsp", Command::InfoRegisters(vec!["rip".into(), "$rsp".into()])),
            ("hold", Command::Hold(None)),
            ("hold 0", Command::Hold(Some(None))),
            ("hold 5m", Command::Hold(Some(Some(Duration::from_secs(300))))),
        ] {
            assert_eq!(parse(line).unwrap(), command);
        }
    }

    #[test]
    fn mistakes_name_the_cure() {
        for (line, message) in [
            ("contnue", "unknown command 'contnue'; did you mean 'continue'?"),
            ("frobnicate", "unknown command 'frobnicate'; 'help' lists the commands"),
            ("bt full", "usage: bt [COUNT]"),
            ("continue 2", "usage: continue"),
            ("hold 5", "'5' is not a time; write 500ms, 20s or 5m, or 0 for no limit"),
        ] {
            assert_eq!(parse(line).unwrap_err().to_string(), message);
        }
    }
}
