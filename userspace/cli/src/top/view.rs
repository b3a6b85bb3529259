//! What the user has chosen to look at.

use super::{keys::Action, look::Look, order::Order, rows::Snapshot};

pub(super) struct View {
    pub(super) snapshot: Snapshot,
    pub(super) look: Look,
    pub(super) order: Order,
    /// What is watched, safe for a terminal.
    pub(super) title: String,
    /// The last line that the command has printed.
    pub(super) command_line: Option<String>,
    pub(super) shows_processes: bool,
    pub(super) shows_details: bool,
    pub(super) is_paused: bool,
    /// Counting goes on in a pause.
    held_back: Option<Snapshot>,
    /// The id of a row. Until the user moves, the first row is selected, whichever that is.
    selected: Option<u64>,
    /// The first row on the screen, and how many fit. Drawing sets them, and limits the next.
    pub(super) first_row: usize,
    pub(super) page: usize,
    pub(super) first_detail: usize,
}

impl View {
    pub(super) fn new(title: String, order: Order, look: Look) -> Self {
        Self {
            snapshot: Snapshot::default(),
            look,
            order,
            title,
            command_line: None,
            shows_processes: false,
            shows_details: false,
            is_paused: false,
            held_back: None,
            selected: None,
            first_row: 0,
            page: 1,
            first_detail: 0,
        }
    }

    pub(super) fn update(&mut self, snapshot: Snapshot) {
        if self.is_paused {
            self.held_back = Some(snapshot);
        } else {
            self.snapshot = snapshot;
            self.order.sort(&mut self.snapshot);
        }
    }

    fn ids(&self) -> Vec<u64> {
        match self.shows_processes {
            true => self.snapshot.processes.iter().map(|row| row.pid.into()).collect(),
            false => self.snapshot.kernels.iter().map(|row| row.id).collect(),
        }
    }

    pub(super) fn selected_index(&self) -> usize {
        self.ids().iter().position(|id| Some(*id) == self.selected).unwrap_or(0)
    }

    fn move_by(&mut self, rows: isize) {
        let ids = self.ids();
        let index = self.selected_index().saturating_add_signed(rows);
        self.selected = ids.get(index).or(ids.last()).copied();
        self.first_detail = 0;
    }

    fn reorder(&mut self, order: Order) {
        self.order = order;
        order.sort(&mut self.snapshot);
        // Whoever sorts wants to see the top, unless a row is being read.
        self.selected = self.selected.filter(|_| self.shows_details);
    }

    pub(super) fn act(&mut self, action: Action) {
        match action {
            Action::Sort(key) => self.reorder(Order { key, reversed: false }),
            Action::Reverse => self.reorder(Order { reversed: !self.order.reversed, ..self.order }),
            Action::Lines(rows) => self.move_by(rows),
            Action::Pages(pages) if self.shows_details => {
                self.first_detail = self.first_detail.saturating_add_signed(pages * 3);
            }
            Action::Pages(pages) => self.move_by(pages * self.page as isize),
            Action::ToggleDetails => {
                self.shows_details ^= true;
                self.move_by(0);
            }
            Action::CloseDetails => self.shows_details = false,
            Action::SwitchTable => {
                self.shows_processes ^= true;
                self.selected = None;
            }
            Action::Pause => {
                self.is_paused ^= true;
                if let Some(snapshot) = self.held_back.take() {
                    self.update(snapshot);
                }
            }
            Action::Redraw | Action::Quit => {}
        }
    }
}
