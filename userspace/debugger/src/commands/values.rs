//! Variables and expressions.

use acctrace_values::{Expression, Format, Scope};

use super::{
    Answer, CommandError, Output, Session,
    output::FrameVariables,
    parse::{MISUSED, nothing, options},
    stacks::frame_limit,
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
        then: impl FnOnce(&Scope<'_>, acctrace_values::Value) -> Result<T, CommandError>,
    ) -> Result<T, CommandError> {
        let (expression, history) = (expression(text)?, &mut self.history);
        let view = self.view.as_ref().ok_or(acctrace_model::target::TargetError::Resumed)?;
        view.with_scope(|scope| then(scope, scope.evaluate(&expression, history)?))
    }

    pub(super) fn address_of(&mut self, text: &str) -> Result<u64, CommandError> {
        self.evaluate(text, |scope, value| Ok(scope.as_address(&value)?))
    }

    pub(super) fn print(&mut self, arguments: &str) -> Answer {
        let (letters, text) = options(arguments);
        let format = Format::from_letters(letters).ok_or(MISUSED)?;
        let text = if text.is_empty() { "$" } else { text };
        let (text, value) =
            self.evaluate(text, |scope, value| Ok((scope.show(&value, format), value)))?;
        Output::Value {
            type_name: value.type_name(),
            value: text,
            history: self.history.record(value),
        }
        .into()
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
        let stack = view.machine.stack(view.tid, frame_limit(count)?)?;
        let describe = |(index, entry): (usize, &acctrace_symbols::StackEntry)| {
            let scope = Scope::new(&*view.machine, view.tid, &stack, index);
            let (arguments, locals) =
                (scope.arguments().unwrap_or_default(), scope.locals().unwrap_or_default());
            FrameVariables { frame: entry.frame.clone(), arguments, locals }
        };
        let frames = stack.entries.iter().enumerate().map(describe).collect();
        Output::FullBacktrace { frames, incomplete: stack.incomplete.clone() }.into()
    }
}
