//! Variables and expressions.

use acctrace_model::{target::TargetError, text::Safe};
use acctrace_values::{Expression, Format, Scope, Value, Variable};

use super::{
    Answer, CommandError, Output, Session,
    output::FrameVariables,
    parameters::Parameters,
    parse::{MISUSED, nothing, options},
    stacks::Depth,
};

/// gdb's settings that scripts begin with, and that have nothing to change here.
const IDLE_SETTINGS: [&str; 6] =
    ["pagination", "confirm", "width", "height", "breakpoint pending", "print pretty"];

pub(super) fn expression(text: &str) -> Result<Expression, CommandError> {
    if text.is_empty() { Err(MISUSED) } else { Ok(text.parse()?) }
}

impl Session {
    pub(super) fn evaluate<T>(
        &mut self,
        text: &str,
        then: impl FnOnce(&Scope<'_>, Value) -> Result<T, CommandError>,
    ) -> Result<T, CommandError> {
        let (expression, history) = (expression(text)?, &mut self.history);
        let view = self.view.as_ref().ok_or(TargetError::Resumed)?;
        view.with_scope(|scope| then(scope, scope.evaluate(&expression, history)?))
    }

    pub(super) fn address_of(&mut self, text: &str) -> Result<u64, CommandError> {
        self.evaluate(text, |scope, value| Ok(scope.as_address(&value)?))
    }

    pub(super) fn print(&mut self, arguments: &str) -> Answer {
        let (text, value, note) = self.shown(arguments)?;
        let (type_name, history) = (value.type_name(), self.history.record(value));
        Output::Value { type_name, value: text, history, note }.into()
    }

    pub(super) fn output(&mut self, arguments: &str) -> Answer {
        let (text, _, note) = self.shown(arguments)?;
        let note = note.map(|note| format!("\n({})", Safe(&note))).unwrap_or_default();
        Output::Message { message: text + &note }.into()
    }

    /// The text, the value, and a note.
    fn shown(&mut self, arguments: &str) -> Result<(String, Value, Option<String>), CommandError> {
        let (letters, text) = options(arguments);
        let format = Format::from_letters(letters).ok_or(MISUSED)?;
        let show = |scope: &Scope<'_>, value| Ok((scope.show(&value, format), value));
        let ((text, value), note) =
            self.evaluate_noting(if text.is_empty() { "$" } else { text }, show)?;
        Ok((text, value, note))
    }

    /// Also gives a doubt about a name, or about what was read.
    pub(super) fn evaluate_noting<T>(
        &mut self,
        text: &str,
        then: impl FnOnce(&Scope<'_>, Value) -> Result<T, CommandError>,
    ) -> Result<(T, Option<String>), CommandError> {
        let expression = expression(text)?;
        let view = self.view.as_ref().ok_or(TargetError::Resumed)?;
        let parameters = Parameters::of(&view.about);
        view.with_parameters(&parameters, |scope| {
            let value =
                scope.evaluate(&expression, &mut self.history).map_err(|error| match parameters
                    .doubt()
                {
                    Some(doubt) => CommandError::Doubted(error, doubt),
                    None => error.into(),
                })?;
            Ok((then(scope, value)?, parameters.note()))
        })
    }

    pub(super) fn set_variable(&mut self, text: &str) -> Answer {
        if !text.contains('=') && IDLE_SETTINGS.iter().any(|name| text.starts_with(name)) {
            return Output::Done {}.into();
        }
        if !expression(text).map_or(text.contains('='), |parsed| parsed.assigns()) {
            return Err(MISUSED);
        }
        self.evaluate(text, |_, _| Output::Done {}.into())
    }

    pub(super) fn show_type(&mut self, text: &str, in_full: bool) -> Answer {
        let expression = expression(text)?;
        self.view()?.with_scope(|scope| {
            let value = scope.evaluate_type(&expression, &self.history)?;
            Output::Type {
                type_name: if in_full { scope.describe_type(&value) } else { value.type_name() },
            }
            .into()
        })
    }

    pub(super) fn variables(&mut self, rest: &str, arguments: bool) -> Answer {
        let view = nothing(rest).and(Ok(self.view()?))?;
        // The device has a launch's arguments even where it has no frame, or no debug information.
        if let Some((launch, _)) = view.about.launch.as_ref().filter(|_| arguments)
            && let Some(given) = launch.arguments.as_ref().filter(|_| view.device.is_some())
            && !view.entry().is_ok_and(|entry| entry.frame.line.is_some())
        {
            let variable = |(index, each): (usize, &acctrace_model::argument::Argument)| {
                let name = each.name.clone().unwrap_or_else(|| format!("arg{index}"));
                Variable::new(&name, each.type_name.as_deref().unwrap_or("?"), &each.to_string())
            };
            let variables = given.known.iter().enumerate().map(variable).collect();
            return Output::Variables { variables, are_arguments: true }.into();
        }
        let frame = view.entry()?.frame;
        if frame.is_python() {
            return Err(CommandError::NoRegisters);
        }
        let variables = view
            .with_scope(|scope| Ok(if arguments { scope.arguments() } else { scope.locals() }?));
        let variables = variables.map_err(|error| {
            match view.nearest_line().filter(|(_, each)| frame.line.is_none() && !each.is_python())
            {
                Some((nearest, _)) => CommandError::NoLinesHere(nearest),
                None => error,
            }
        })?;
        Output::Variables { variables, are_arguments: arguments }.into()
    }

    pub(super) fn full_backtrace(&mut self, count: &str) -> Answer {
        let view = self.view()?;
        let depth = Depth::parse(count)?;
        let stack = view.machine.stack(view.tid, depth.limit())?;
        let first = depth.first(stack.entries.len());
        let describe = |(index, entry): (usize, &acctrace_symbols::StackEntry)| {
            let scope = Scope::new(&*view.machine, view.tid, &stack, index);
            let (arguments, locals) =
                (scope.arguments().unwrap_or_default(), scope.locals().unwrap_or_default());
            FrameVariables { frame: entry.frame.clone(), arguments, locals }
        };
        let frames = stack.entries.iter().enumerate().skip(first).map(describe).collect();
        Output::FullBacktrace { first, frames, incomplete: stack.incomplete.clone() }.into()
    }
}

/// Every answer ends its line, so a last `\n` adds nothing.
pub(super) fn echo(text: &str) -> Answer {
    let (mut message, mut rest) = (String::new(), text.chars());
    while let Some(each) = rest.next() {
        match (each, (each == '\\').then(|| rest.next()).flatten()) {
            (_, Some('n')) => message.push('\n'),
            (_, Some('t')) => message.push('\t'),
            ('\\' | '"', None) => {}
            (each, escaped) => message += &Safe(&escaped.unwrap_or(each).to_string()).to_string(),
        }
    }
    Output::Message { message: message.strip_suffix('\n').unwrap_or(&message).into() }.into()
}
