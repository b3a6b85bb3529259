//! Launches and other calls as lines of text.

use std::{collections::HashSet, fmt};

use acctrace_model::{
    launch::Launch,
    name::shortened,
    operation::{Direction, Operation, OperationKind},
    text::{Safe, counted},
};

const INDENT: &str = "             ";
/// A name gets at least this many columns, even if its line then wraps.
const LEAST_NAME_WIDTH: usize = 48;
const MAX_GRAPH_LINES: usize = 16;
const MAX_STACKS_REMEMBERED: usize = 1 << 16;

const BOLD: &str = "1";
const DIM: &str = "2";
const RED: &str = "1;31";

pub(super) struct CallText {
    start_ns: u64,
    /// `None` where the output is no terminal, and names stay whole.
    pub(super) width: Option<usize>,
    pub(super) colour: bool,
    stacks_shown: HashSet<u64>,
}

impl CallText {
    pub(super) fn new(start_ns: u64, width: Option<usize>, colour: bool) -> Self {
        Self { start_ns, width, colour, stacks_shown: HashSet::new() }
    }

    fn styled(&self, style: &str, text: impl fmt::Display) -> impl fmt::Display {
        let colour = self.colour;
        fmt::from_fn(
            move |f| if colour { write!(f, "\x1b[{style}m{text}\x1b[0m") } else { text.fmt(f) },
        )
    }

    fn when_and_who(&self, time_ns: u64, pid: u32, tid: u32) -> String {
        let elapsed = time_ns.saturating_sub(self.start_ns) / 1000;
        format!("{:4}.{:06}  {pid}/{tid}", elapsed / 1_000_000, elapsed % 1_000_000)
    }

    fn fitted(&self, text: String, columns_used: usize) -> String {
        let room = self.width.map(|width| width.saturating_sub(columns_used).max(LEAST_NAME_WIDTH));
        room.map(|room| shortened(&text, room).into_owned()).unwrap_or(text)
    }

    /// The name comes last, since it can be very long. A stack is spelled out only once.
    pub(super) fn launch(&mut self, launch: &Launch) -> impl fmt::Display {
        if self.stacks_shown.len() >= MAX_STACKS_REMEMBERED {
            self.stacks_shown.clear();
        }
        let new_stack = launch.stack.as_ref().filter(|stack| self.stacks_shown.insert(stack.id));
        fmt::from_fn(move |f| {
            let head = self.when_and_who(launch.time_ns, launch.pid, launch.tid);
            let stack = launch.stack.as_ref().map(|stack| format!(" stack {}", stack.id));
            let captured = if launch.captured { " captured" } else { "" };
            let middle = format!(
                "{}  {}{captured}{}",
                launch.api,
                launch.shape(),
                stack.unwrap_or_default()
            );
            let name = self.fitted(launch.title().to_string(), head.len() + middle.len() + 4);
            writeln!(f, "{}  {middle}  {}", self.styled(DIM, head), self.styled(BOLD, name))?;
            if let Some(graph) = &launch.graph {
                for node in graph.kernels.iter().take(MAX_GRAPH_LINES) {
                    let shape = format!("{INDENT}{}  ", node.shape());
                    writeln!(
                        f,
                        "{shape}{}",
                        self.styled(BOLD, self.fitted(node.title(), shape.len()))
                    )?;
                }
                if let more @ 1.. = graph.kernels.len().saturating_sub(MAX_GRAPH_LINES) {
                    writeln!(f, "{INDENT}and {more} more; --json lists all")?;
                }
                graph.incomplete.iter().try_for_each(|reason| writeln!(f, "{INDENT}({reason})"))?;
            }
            for line in launch.arguments.iter().flat_map(|arguments| arguments.lines()) {
                let (declaration, value) = line.split_at(line.rfind(" = ").unwrap_or(0));
                writeln!(
                    f,
                    "{INDENT}{}{value}",
                    self.fitted(declaration.into(), INDENT.len() + value.len())
                )?;
            }
            let Some(stack) = new_stack else { return Ok(()) };
            for (number, frame) in stack.backtrace().frames.iter().enumerate() {
                let mut frame = frame.clone();
                frame.function =
                    frame.function.map(|name| self.fitted(name, INDENT.len() + LEAST_NAME_WIDTH));
                writeln!(f, "{INDENT}{}", self.styled(DIM, format_args!("#{number:<2} {frame}")))?;
            }
            stack
                .backtrace()
                .incomplete
                .iter()
                .try_for_each(|reason| writeln!(f, "{INDENT}({})", Safe(reason)))
        })
    }

    pub(super) fn operation(&self, operation: &Operation) -> impl fmt::Display {
        fmt::from_fn(move |f| {
            let head = self.when_and_who(operation.time_ns, operation.pid, operation.tid);
            write!(f, "{}  {} ", self.styled(DIM, head), operation.api)?;
            let size = |bytes: Option<u64>| {
                bytes.map_or("? bytes".into(), |bytes| counted(bytes, "byte", "bytes"))
            };
            match operation.kind {
                OperationKind::Alloc { address, bytes }
                | OperationKind::Free { address, bytes } => {
                    write!(f, " {}", size(bytes))?;
                    address.iter().try_for_each(|address| write!(f, " at {address:#x}"))?;
                }
                OperationKind::Copy { direction, bytes } => {
                    write!(f, " {}{}", size(bytes), way(direction))?
                }
                _ => {}
            }
            operation.stream.iter().try_for_each(|stream| write!(f, " stream {stream:#x}"))?;
            f.write_str(if operation.captured { " captured" } else { "" })?;
            match operation.duration_ns {
                Some(nanoseconds) => write!(f, " took {}", duration(nanoseconds))?,
                None if operation.unfinished => {
                    write!(f, " {}", self.styled(RED, "has not returned"))?
                }
                None => f.write_str(" took ?")?,
            }
            match (operation.error, operation.result) {
                (Some(name), _) => writeln!(f, "  {}", self.styled(RED, name)),
                (None, None | Some(0)) => writeln!(f),
                (None, Some(code)) => {
                    writeln!(f, "  {}", self.styled(RED, format_args!("error {code}")))
                }
            }
        })
    }
}

fn way(direction: Option<Direction>) -> &'static str {
    match direction {
        Some(Direction::HostToHost) => " host to host",
        Some(Direction::HostToDevice) => " host to device",
        Some(Direction::DeviceToHost) => " device to host",
        Some(Direction::DeviceToDevice) => " device to device",
        _ => "",
    }
}

fn duration(nanoseconds: u64) -> String {
    match nanoseconds as f64 {
        time @ ..1e6 => format!("{:.1} µs", time / 1e3),
        time @ ..1e9 => format!("{:.2} ms", time / 1e6),
        time => format!("{:.3} s", time / 1e9),
    }
}
