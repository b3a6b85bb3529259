//! What the bytes from a keyboard ask for.

use super::order::SortKey;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Action {
    Sort(SortKey),
    Reverse,
    Lines(isize),
    Pages(isize),
    ToggleDetails,
    CloseDetails,
    SwitchTable,
    Pause,
    Redraw,
    Quit,
}

const ESCAPE: u8 = 0x1b;

/// Unknown sequences are skipped whole, so that their letters are not taken for keys.
pub(super) fn actions(mut bytes: &[u8]) -> Vec<Action> {
    let mut actions = Vec::new();
    while !bytes.is_empty() {
        let length = match bytes {
            [ESCAPE, b'[' | b'O', rest @ ..] => {
                rest.iter().position(|byte| *byte >= b'@').map_or(bytes.len(), |last| last + 3)
            }
            _ => 1,
        };
        let (key, rest) = bytes.split_at(length);
        actions.extend(action(key));
        bytes = rest;
    }
    actions
}

fn action(key: &[u8]) -> Option<Action> {
    Some(match key {
        b"r" => Action::Sort(SortKey::Rate),
        b"c" => Action::Sort(SortKey::Count),
        b"n" => Action::Sort(SortKey::Name),
        b"p" => Action::Sort(SortKey::Pid),
        b"R" => Action::Reverse,
        b"k" | [ESCAPE, _, b'A'] => Action::Lines(-1),
        b"j" | [ESCAPE, _, b'B'] => Action::Lines(1),
        b"g" | [ESCAPE, _, b'H'] | [ESCAPE, _, b'1' | b'7', b'~'] => Action::Lines(isize::MIN),
        b"G" | [ESCAPE, _, b'F'] | [ESCAPE, _, b'4' | b'8', b'~'] => Action::Lines(isize::MAX),
        [ESCAPE, _, b'5', b'~'] => Action::Pages(-1),
        [ESCAPE, _, b'6', b'~'] => Action::Pages(1),
        b"\n" | b"\r" => Action::ToggleDetails,
        [ESCAPE] => Action::CloseDetails,
        b"\t" => Action::SwitchTable,
        b" " => Action::Pause,
        b"\x0c" => Action::Redraw,
        b"q" => Action::Quit,
        _ => return None,
    })
}
