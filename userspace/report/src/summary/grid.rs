//! Lays out a table: numbers to the right, and then a name in the room that is left.

use std::fmt;

use unicode_width::UnicodeWidthStr as _;

use super::names;

/// On a narrower screen, lines wrap instead.
const LEAST_NAME_WIDTH: usize = 20;
const GAP: &str = "  ";

#[derive(Clone, Copy)]
pub(super) enum Style {
    Plain = 0,
    Bold = 1,
    Dim = 2,
    Red = 31,
    Yellow = 33,
}

pub(super) struct Page<'a, 'b> {
    pub(super) out: &'a mut fmt::Formatter<'b>,
    pub(super) width: Option<usize>,
    pub(super) colour: bool,
}

/// All text in it is safe for a terminal already.
pub(super) struct Row {
    pub(super) cells: Vec<Option<String>>,
    pub(super) name: String,
    /// Lines that go under the name.
    pub(super) details: Vec<(Style, String)>,
}

impl Page<'_, '_> {
    pub(super) fn line(&mut self, style: Style, text: &str) -> fmt::Result {
        match style as u8 {
            code @ 1.. if self.colour => writeln!(self.out, "\x1b[{code}m{text}\x1b[0m"),
            _ => writeln!(self.out, "{text}"),
        }
    }

    /// Breaks at spaces, where there is a width.
    pub(super) fn paragraph(&mut self, style: Style, indent: usize, text: &str) -> fmt::Result {
        let room = self.room_after(indent).unwrap_or(usize::MAX);
        let mut lines: Vec<String> = Vec::new();
        for word in text.split(' ') {
            match lines.last_mut() {
                Some(line) if line.width() + 1 + word.width() <= room => line.extend([" ", word]),
                _ => lines.push(word.into()),
            }
        }
        lines.iter().try_for_each(|line| self.line(style, &format!("{:indent$}{line}", "")))
    }

    /// A column that no row has a value for is left out.
    pub(super) fn table(
        &mut self,
        titles: &[&str],
        name_title: &str,
        rows: Vec<Row>,
    ) -> fmt::Result {
        if rows.is_empty() {
            return Ok(());
        }
        let width_of = |column: usize| {
            let cells = rows.iter().filter_map(|row| row.cells[column].as_deref());
            Some((column, cells.map(str::width).max()?.max(titles[column].len())))
        };
        let columns: Vec<_> = (0..titles.len()).filter_map(width_of).collect();
        let left = |cells: Vec<&str>| -> String {
            columns.iter().map(|&(at, width)| format!("{:>width$}{GAP}", cells[at])).collect()
        };
        let heading = left(titles.to_vec());
        let mut names: Vec<_> = rows.iter().map(|row| row.name.clone()).collect();
        if let Some(room) = self.room_after(heading.len()) {
            names = names::fitted(&names, room);
        }
        self.line(Style::Plain, "")?;
        self.line(Style::Bold, &format!("{heading}{name_title}"))?;
        for (row, name) in rows.iter().zip(names) {
            let cells = row.cells.iter().map(|cell| cell.as_deref().unwrap_or("-")).collect();
            self.line(Style::Plain, &(left(cells) + &name))?;
            for (style, detail) in &row.details {
                self.paragraph(*style, heading.len() + GAP.len(), detail)?;
            }
        }
        Ok(())
    }

    fn room_after(&self, indent: usize) -> Option<usize> {
        self.width.map(|width| width.saturating_sub(indent).max(LEAST_NAME_WIDTH))
    }
}
