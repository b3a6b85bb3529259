//! From a line of text to a command and its arguments.

use std::{str::FromStr, time::Duration};

use acctrace_model::text::nearest_word;

use super::{
    Answer, CommandError, Output,
    left_out::LEFT_OUT,
    table::{COMMANDS, Needs, Syntax},
};

/// Stands for the command's own usage, which `Session::execute` puts in.
pub(super) const MISUSED: CommandError = CommandError::Usage("");

fn all() -> impl Iterator<Item = &'static Syntax> + Clone {
    COMMANDS.iter().flat_map(|(_, commands)| *commands)
}

/// What follows the words of `spelling`, however they are spaced.
fn after<'a>(line: &'a str, spelling: &str) -> Option<&'a str> {
    spelling.split(' ').try_fold(line, |rest, word| {
        let rest = rest.trim_start().strip_prefix(word)?;
        rest.chars()
            .next()
            .is_none_or(|next| next.is_whitespace() || "/*".contains(next))
            .then_some(rest)
    })
}

/// The command with the longest spelling that fits, and its arguments.
pub(super) fn parse(line: &str) -> Result<(Syntax, &str), CommandError> {
    let fitting = all().flat_map(|syntax| {
        syntax.spellings.iter().filter_map(move |each| Some((syntax, after(line, each)?)))
    });
    // With a count, `continue` is another command, which needs the process.
    let rank = |(syntax, rest): &(&Syntax, &str)| {
        (rest.len(), syntax.needs == Needs::Ending && !rest.trim().is_empty())
    };
    let (syntax, rest) = fitting.min_by_key(rank).ok_or_else(|| unknown(line))?;
    Ok((syntax.given(rest.trim()), rest.trim()))
}

fn unknown(line: &str) -> CommandError {
    let is_meant = |spelling: &&str| after(line, spelling).is_some();
    if let Some((spellings, cure)) = LEFT_OUT.iter().find(|each| each.0.iter().any(is_meant)) {
        return CommandError::LeftOut { command: spellings[0], cure };
    }
    let (words, names) =
        (Vec::from_iter(line.split_whitespace()), all().map(|each| each.spellings[0]));
    let nearest = match words[..] {
        ["info" | "i", topic, ..] => {
            let topic =
                nearest_word(topic, names.clone().filter_map(|name| name.strip_prefix("info ")));
            topic.and_then(|topic| {
                names.clone().find(|name| name.strip_prefix("info ") == Some(topic))
            })
        }
        _ => [2, 1]
            .into_iter()
            .find_map(|count| nearest_word(&words.get(..count)?.join(" "), names.clone())),
    };
    CommandError::Unknown { line: words.join(" "), nearest }
}

/// Whether `thread apply` can run it.
pub(super) fn is_about_one_thread(line: &str) -> Result<bool, CommandError> {
    let usage = parse(line)?.0.usage;
    let others = COMMANDS
        .iter()
        .filter(|(topic, _)| matches!(*topic, "The device" | "Running" | "The session"));
    let is_other = others.flat_map(|(_, commands)| *commands).any(|each| each.usage == usage);
    Ok(!is_other && !usage.starts_with("thread apply"))
}

/// Whether it is one of the commands that continue or step.
pub fn resumes(line: &str) -> bool {
    let running = COMMANDS.iter().filter(|(topic, _)| *topic == "Running");
    let mut running = running.flat_map(|(_, commands)| *commands);
    parse(line).is_ok_and(|(syntax, _)| running.any(|each| each.usage == syntax.usage))
}

pub(super) fn help(topic: &str) -> Answer {
    if topic.is_empty() {
        return Output::Help {}.into();
    }
    let named = parse(topic).ok().map(|(syntax, _)| syntax.spellings[0]);
    let fitting =
        all().filter(|each| Some(each.spellings[0]) == named || after(each.usage, topic).is_some());
    let describe = |each: &Syntax| {
        let others = (each.spellings.len() > 1)
            .then(|| format!("    also written: {}\n", each.spellings[1..].join(", ")));
        format!("{}\n    {}\n{}", each.usage, each.summary, others.unwrap_or_default())
    };
    let text: String = fitting.map(describe).collect();
    if text.is_empty() {
        Err(unknown(topic))
    } else {
        Output::Message { message: text.trim_end().into() }.into()
    }
}

pub(super) fn nothing(arguments: &str) -> Result<(), CommandError> {
    arguments.is_empty().then_some(()).ok_or(MISUSED)
}

pub(super) fn optional<T: FromStr>(argument: &str) -> Result<Option<T>, CommandError> {
    (!argument.is_empty()).then(|| argument.parse().or(Err(MISUSED))).transpose()
}

/// The letters behind a slash, and the rest.
pub(super) fn options(arguments: &str) -> (&str, &str) {
    let Some(rest) = arguments.strip_prefix('/') else { return ("", arguments) };
    let (letters, rest) =
        rest.split_at(rest.find(|each: char| !each.is_ascii_alphanumeric()).unwrap_or(rest.len()));
    (letters, rest.trim_start())
}

/// What comes before the word `if`, and the condition behind it.
pub(super) fn conditional(arguments: &str) -> (&str, Option<&str>) {
    let is_word = |&(at, _): &(usize, &str)| {
        arguments[..at].chars().next_back().is_none_or(char::is_whitespace)
            && arguments[at + 2..]
                .chars()
                .next()
                .is_none_or(|next| next.is_whitespace() || next == '(')
    };
    match arguments.match_indices("if").find(is_word) {
        Some((at, _)) => (arguments[..at].trim_end(), Some(arguments[at + 2..].trim_start())),
        None => (arguments, None),
    }
}

/// `0` is no limit.
pub fn parse_time_limit(text: &str) -> Result<Option<Duration>, CommandError> {
    let time = humantime::parse_duration(text).map_err(|_| CommandError::Time(text.into()))?;
    Ok(Some(time).filter(|time| !time.is_zero()))
}

/// The commands that begin with `start`.
pub fn completions(start: &str) -> Vec<&'static str> {
    let names = all().map(|syntax| syntax.spellings[0]);
    let mut names: Vec<_> = names.filter(|name| name.starts_with(start)).collect();
    names.dedup();
    names
}

/// What an empty line at a terminal means after `line`.
pub fn repetition(line: &str) -> Option<&str> {
    match parse(line).ok()?.0.spellings[0] {
        "list" => Some("list"),
        "continue" => Some("continue"),
        "next" | "step" | "nexti" | "stepi" | "finish" | "up" | "down" => Some(line),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_and_arguments() {
        for (line, name, arguments) in [
            ("  info \t launch\r", "info launch", ""),
            ("where 3", "bt", "3"),
            ("bt full 2", "bt full", "2"),
            ("thread apply all bt", "thread apply all bt", ""),
            ("t 2", "thread", "2"),
            ("i r rip $rsp", "info registers", "rip $rsp"),
            ("p/x \"a  b\"", "print", "/x \"a  b\""),
            ("b*0x10", "break", "*0x10"),
            ("set variable = 1", "set var", "= 1"),
        ] {
            let (syntax, rest) = parse(line).ok().unwrap();
            assert_eq!((syntax.spellings[0], rest), (name, arguments));
        }
    }

    #[test]
    fn mistakes_name_the_cure() {
        for (line, message) in [
            ("contnue", "unknown command 'contnue'; did you mean 'continue'?"),
            ("prnt a + b", "unknown command 'prnt a + b'; did you mean 'print'?"),
            ("info lcals", "unknown command 'info lcals'; did you mean 'info locals'?"),
            ("info signals", "unknown command 'info signals'; 'help' lists the commands"),
            ("catch  throw", "acctrace has no 'catch throw': use 'break __cxa_throw'"),
            (
                "printf \"%d\", a",
                "acctrace has no 'printf': use 'print/FORMAT', 'output' or 'echo'",
            ),
            ("frobnicate", "unknown command 'frobnicate'; 'help' lists the commands"),
        ] {
            assert_eq!(parse(line).err().unwrap().to_string(), message);
        }
    }

    #[test]
    fn what_reads_more_than_stacks_is_not_answered_from_a_copy() {
        let lines = ["c", "c 3", "thread apply all bt 3", "thread apply all bt full", "t a 1 p x"];
        let needs = lines.map(|line| parse(line).ok().unwrap().0.needs);
        assert_eq!(
            needs,
            [Needs::Ending, Needs::Process, Needs::Stacks, Needs::Process, Needs::Process]
        );
    }

    #[test]
    fn a_condition_begins_at_the_word_if() {
        assert_eq!(conditional("diff if(x) > iffy"), ("diff", Some("(x) > iffy")));
        assert_eq!(conditional("if a"), ("", Some("a")));
        assert_eq!(conditional("notify"), ("notify", None));
    }
}
