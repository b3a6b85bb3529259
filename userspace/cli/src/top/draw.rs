//! Lays the view out on a screen of any size.

use acctrace_model::text::Safe;
use ratatui::{
    buffer::Buffer,
    layout::Rect,
    style::{Color, Style, Stylize as _},
    text::{Line, Span},
    widgets::Widget,
};

use super::{
    columns::{self, Column, Content, GAP},
    details,
    look::{Look, clock},
    plain,
    rows::KernelRow,
    view::View,
};

/// On fewer lines, only the totals and the table are shown.
const ROOMY_HEIGHT: usize = 10;

impl Widget for &mut View {
    fn render(self, area: Rect, buffer: &mut Buffer) {
        let (width, height) = (usize::from(area.width), usize::from(area.height));
        let is_roomy = height >= ROOMY_HEIGHT;
        let mut top = header(self, width, is_roomy);
        let mut bottom = if is_roomy { footer(self, width) } else { Vec::new() };
        let room = height.saturating_sub(top.len() + bottom.len());
        if self.shows_details {
            bottom.splice(..0, detail_pane(self, width, room * 2 / 3));
        }
        let room = height.saturating_sub(top.len() + bottom.len());
        top.extend(table(self, width, room));
        top.resize(height.saturating_sub(bottom.len()), Line::default());
        for (line, row) in top.into_iter().chain(bottom).zip(area.rows()) {
            line.render(row, buffer);
        }
    }
}

fn header(view: &View, width: usize, is_roomy: bool) -> Vec<Line<'static>> {
    let View { snapshot, look, .. } = view;
    let is_whole = snapshot.lost == 0 && snapshot.unlisted == 0;
    let paused = view
        .is_paused
        .then(|| [Span::styled(" PAUSED ", look.colour(Color::Yellow).reversed()), " ".into()]);
    let mut totals = Line::from_iter(paused.into_iter().flatten());
    // Losses come first, where a narrow screen cannot hide them.
    match is_whole {
        true => totals.push_span(plain::totals(snapshot) + ", " + &plain::losses(snapshot)),
        false => totals.extend([
            Span::styled(plain::losses(snapshot), look.colour(Color::Red).bold()),
            format!(", {}", plain::totals(snapshot)).into(),
        ]),
    }
    if !is_roomy {
        return vec![totals];
    }
    let (name, time) = ("acctrace top  ", clock(snapshot.elapsed_ns));
    let room = width.saturating_sub(name.len() + time.len() + 1);
    let title = Line::from_iter([
        Span::styled(name, look.colour(Color::Cyan).bold()),
        format!("{:room$} ", look.fit(&view.title, room)).into(),
        time.dim(),
    ]);
    let warning = snapshot.warning.as_ref().map(|message| {
        let text = look.printable(&format!("warning: {}", Safe(message)));
        Line::styled(text, look.colour(Color::Yellow))
    });
    vec![title, totals, warning.unwrap_or_default()]
}

fn footer(view: &View, width: usize) -> Vec<Line<'static>> {
    let keys = [
        ("q", "quit"),
        ("Tab", if view.shows_processes { "kernels" } else { "processes" }),
        ("Enter", if view.shows_details { "close" } else { "details" }),
        ("Space", if view.is_paused { "resume" } else { "pause" }),
        ("r c n p", "sort"),
        ("R", "reverse"),
        (view.look.either("↑↓", "j k"), "move"),
    ];
    let mut help = Line::default();
    for (key, effect) in keys {
        let key = Span::styled(key, view.look.colour(Color::Cyan).bold());
        if help.width() + key.width() + 1 + effect.len() > width {
            break;
        }
        help.extend([key, format!(" {effect}  ").dim()]);
    }
    let output = view.command_line.as_ref().map(|line| {
        Line::from_iter(["output: ".dim(), view.look.printable(&Safe(line).to_string()).into()])
    });
    output.into_iter().chain([help]).collect()
}

fn rule(look: Look, label: &str, width: usize) -> Line<'static> {
    let dash = look.either("─", "-");
    Line::from(format!("{dash}{dash} {label} {}", dash.repeat(width))).dim()
}

fn detail_pane(view: &mut View, width: usize, height: usize) -> Vec<Line<'static>> {
    let index = view.selected_index();
    let texts = match view.shows_processes {
        true => view.snapshot.processes.get(index).map(details::of_process),
        false => view.snapshot.kernels.get(index).map(details::of_kernel),
    };
    let (Some(texts), Some(room @ 1..)) = (texts, height.checked_sub(1)) else { return Vec::new() };
    let mut lines = Vec::new();
    for (number, text) in texts.iter().enumerate() {
        let style = if number == 0 { Style::new().bold() } else { Style::new() };
        let pieces = wrapped(&view.look.printable(text), width);
        lines.extend(pieces.into_iter().map(|piece| Line::styled(piece, style)));
    }
    view.first_detail = view.first_detail.min(lines.len().saturating_sub(room));
    let label = if lines.len() > room { "details (PgUp and PgDn scroll)" } else { "details" };
    let shown = lines.into_iter().skip(view.first_detail).take(room);
    [rule(view.look, label, width)].into_iter().chain(shown).collect()
}

fn wrapped(text: &str, width: usize) -> Vec<String> {
    let (mut lines, mut line, mut used) = (Vec::new(), String::new(), 0);
    for character in text.chars() {
        let cells = Span::raw(&*character.encode_utf8(&mut [0; 4])).width();
        if used + cells > width {
            lines.push(std::mem::take(&mut line));
            used = 0;
        }
        line.push(character);
        used += cells;
    }
    lines.push(line);
    lines
}

fn table(view: &mut View, width: usize, height: usize) -> Vec<Line<'static>> {
    let (processes, kernels) = (view.snapshot.processes.len(), view.snapshot.kernels.len());
    let count = if view.shows_processes { processes } else { kernels };
    if count == 0 {
        let reason = match (view.snapshot.elapsed_ns, processes) {
            (0, _) => "measuring the first interval",
            (_, 0) => "waiting: no process has loaded an accelerator runtime",
            _ => "waiting: a runtime is loaded, but there is no launch to show yet",
        };
        return vec![Line::from(reason).dim()];
    }
    // The titles take a line, and so does the position in a table that does not fit.
    let has_position = count >= height && height > 4;
    view.page = height.saturating_sub(1 + usize::from(has_position)).max(1);
    let selected = view.selected_index();
    view.first_row = (view.first_row.min(count.saturating_sub(view.page)))
        .clamp((selected + 1).saturating_sub(view.page), selected);
    let shown = view.first_row..count.min(view.first_row + view.page);
    let position = format!("rows {}-{} of {count}", shown.start + 1, shown.end);
    let mut lines = if view.shows_processes {
        let columns = columns::of_processes(&view.snapshot.processes);
        rows(view, columns, &view.snapshot.processes[shown], width, |row| row.exited)
    } else {
        let is_quiet = |row: &KernelRow| row.exited || row.launches.rate == 0.0;
        rows(view, columns::of_kernels(), &view.snapshot.kernels[shown], width, is_quiet)
    };
    lines.extend(has_position.then(|| Line::from(position).dim().right_aligned()));
    lines
}

fn rows<Row>(
    view: &View,
    columns: Vec<Column<Row>>,
    rows: &[Row],
    width: usize,
    is_quiet: fn(&Row) -> bool,
) -> Vec<Line<'static>> {
    let (look, gap) = (view.look, " ".repeat(GAP));
    let columns = columns::fitted(columns, rows, width);
    let mark =
        if view.order.is_descending() { look.either('▼', 'v') } else { look.either('▲', '^') };
    let titles = columns.iter().map(|column| match column.key == Some(view.order.key) {
        true => Span::styled(
            column.padded(&format!("{}{mark}", column.title)) + &gap,
            look.colour(Color::Cyan),
        ),
        false => Span::raw(column.padded(column.title) + &gap),
    });
    let mut lines = vec![Line::from_iter(titles).bold().underlined()];
    let selected = view.selected_index();
    for (index, row) in (view.first_row..).zip(rows) {
        let cells = columns.iter().map(|column| {
            let style = match column.content {
                // Reversed bars would read upside down.
                Content::Trend(_) => look.colour(Color::Green).not_reversed(),
                _ => Style::new(),
            };
            [Span::styled(column.cell(row, look), style), Span::raw(gap.clone())]
        });
        let line = Line::from_iter(cells.flatten());
        lines.push(match (index == selected, is_quiet(row)) {
            (true, _) => line.reversed(),
            (_, true) => line.dim(),
            _ => line,
        });
    }
    lines
}
