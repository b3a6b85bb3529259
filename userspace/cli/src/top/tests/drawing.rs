use acctrace_model::{origin::Origin, record::LossCause, text::grouped};
use ratatui::{Terminal, backend::TestBackend};

use super::*;
use crate::top::{
    keys::actions,
    look::{Look, scaled},
    order::{Order, SortKey},
    view::View,
};

const LONG: &str =
    "void at::native::fill<4, at::native::Op<float, std::array<char*, 3> > >(int, float*)";

fn view_of(tally: &mut Tally, time_ns: u64) -> View {
    let order = Order { key: SortKey::Rate, reversed: false };
    let look = Look { has_colour: true, has_unicode: true };
    let mut view = View::new("every process".into(), order, look);
    view.update(tally.sample(time_ns));
    view
}

fn training() -> (Tally, View) {
    let mut tally = tally();
    add(&mut tally, launch(7, LONG), 5000);
    add(&mut tally, launch(8, "relu"), 1);
    tally.sample(SECOND);
    add(&mut tally, launch(7, LONG), 20);
    add(&mut tally, launch(8, "relu"), 1500);
    add(&mut tally, launch(9, "gemm"), 30);
    let view = view_of(&mut tally, 2 * SECOND);
    (tally, view)
}

fn screen(view: &mut View, keys: &str, width: u16, height: u16) -> Vec<String> {
    actions(keys.as_bytes()).into_iter().for_each(|action| view.act(action));
    let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
    terminal.draw(|frame| frame.render_widget(&mut *view, frame.area())).unwrap();
    let lines = terminal.backend().buffer().content.chunks(width.max(1).into());
    lines
        .map(|cells| cells.iter().map(|cell| cell.symbol()).collect::<String>().trim_end().into())
        .collect()
}

#[test]
fn the_kernel_table_fits_eighty_columns() {
    assert_eq!(
        screen(&mut training().1, "", 80, 10),
        [
            "acctrace top  every process                                                 0:02",
            "1.55k launches/s, 6,551 in all, 3 kernels, 3 processes, 0 lost",
            "",
            " PID  PROCESS  RATE/s▼  TREND        COUNT  KERNEL",
            "   8  python     1.50k          ▁▇   1,501  relu",
            "   9  python        30           ▇      30  gemm",
            "   7  python        20          ▇▁   5,020  at::native::fill<…>(…)",
            "",
            "",
            "q quit  Tab processes  Enter details  Space pause  r c n p sort  R reverse",
        ]
    );
}

#[test]
fn keys_sort_the_rows() {
    for (keys, pids) in [("c", "789"), ("n", "798"), ("nR", "897"), ("pR", "987"), ("cRr", "897")] {
        let lines = screen(&mut training().1, keys, 80, 10);
        assert_eq!(
            lines[4..7].iter().map(|line| line[..4].trim()).collect::<String>(),
            pids,
            "{keys}"
        );
    }
}

#[test]
fn details_show_the_whole_name_and_follow_their_row() {
    let (mut tally, mut view) = training();
    // An unknown sequence that ends in R does not reverse.
    let before = screen(&mut view, "\x1b[1;2R\x1b[B\x1bOB\n", 50, 20).concat();
    add(&mut tally, launch(7, LONG), 1);
    view.update(tally.sample(3 * SECOND));
    let after = screen(&mut view, "", 50, 20).concat();
    assert!(before.contains(LONG) && after.contains(LONG), "{before}\n{after}");
    assert!(after.contains("5,021  grid 2x3x1  block 128x1x1"), "{after}");
    assert!(!screen(&mut view, "\x1b", 50, 20).concat().contains(LONG));
}

#[test]
fn a_pause_holds_the_screen_but_not_the_count() {
    let (mut tally, mut view) = training();
    let paused = screen(&mut view, " ", 80, 10);
    add(&mut tally, launch(9, "gemm"), 1);
    view.update(tally.sample(3 * SECOND));
    assert_eq!(screen(&mut view, "", 80, 10), paused);
    assert!(screen(&mut view, " ", 80, 10)[1].contains("6,552 in all"));
}

#[test]
fn the_process_table_shows_origins_and_operations() {
    let (mut tally, mut origin, mut first) = (tally(), Origin::default(), launch(7, "gemm"));
    (origin.container, origin.pod) = (Some("0123456789abcdef".into()), Some("trainer-0".into()));
    origin.rank = Some(3);
    first.origin = Some(Arc::new(origin));
    add(&mut tally, first, 2);
    add(&mut tally, launch(8, "gemm"), 1);
    let copy = OperationKind::Copy { direction: None, bytes: Some(2_500_000) };
    for kind in [copy, OperationKind::Sync {}] {
        tally.add(&Record::Operation(operation(kind, 1, 0, SECOND / 4)));
    }
    let lines = screen(&mut view_of(&mut tally, SECOND), "\t", 120, 10);
    assert_eq!(
        [3, 4, 5].map(|line| lines[line].split_whitespace().collect::<Vec<_>>().join(" ")),
        [
            "PID RUNTIME RATE/s▼ TREND COUNT WAIT COPY/s ERRORS RANK CONTAINER POD PROCESS",
            "7 cuda 2.0 ▇ 2 25% 2.50MB 0 3 0123456789ab trainer-0 python",
            "8 cuda 1.0 ▇ 1 - - - - - - python",
        ]
    );
}

#[test]
fn a_long_table_scrolls_and_says_where_it_is() {
    let mut tally = tally();
    (0..30).for_each(|number| add(&mut tally, launch(7, &format!("k{number:02}")), 1));
    let mut view = view_of(&mut tally, SECOND);
    for (keys, position) in [("", "1-6"), ("\x1b[6~", "2-7"), ("G", "25-30"), ("g", "1-6")] {
        assert_eq!(screen(&mut view, keys, 80, 12)[10].trim(), format!("rows {position} of 30"));
    }
}

#[test]
fn every_size_shows_what_matters_most() {
    let (mut tally, _) = training();
    tally.add(&Record::Lost { time_ns: 0, cause: LossCause::BufferFull, count: 5 });
    let mut view = view_of(&mut tally, 3 * SECOND);
    for keys in ["G", "\n", "\t", "\n\t"] {
        screen(&mut view, keys, 80, 24);
        for (width, height) in (0..45).flat_map(|width| (0..13).map(move |height| (width, height)))
        {
            let text = screen(&mut view, "", width, height).concat();
            assert!(
                text.contains("5 lost") || width < 6 || height == 0,
                "{width}x{height}: {text}"
            );
        }
    }
    assert_eq!(screen(&mut training().1, "", 22, 3)[1..], ["RATE/s▼  KERNEL", "  1.50k  relu"]);
}

#[test]
fn text_from_a_target_stays_text_and_ascii_where_needed() {
    let mut tally = Tally::new(0, Vec::new(), |_| "\x07bell".into());
    add(&mut tally, launch(7, "a\x1b[2J漢"), 2);
    add(&mut tally, launch(7, LONG), 1);
    tally.add(&Record::Warning { time_ns: 0, message: "bad\npath".into() });
    let mut view = view_of(&mut tally, SECOND);
    view.look.has_unicode = false;
    let text = screen(&mut view, "\n", 80, 20).concat();
    assert!(text.chars().all(|character| matches!(character, ' '..='~')), "{text}");
    for part in [r"a\u{1b}[2J?", r"\u{7}bell", r"warning: bad\npath", "#", "<~>"] {
        assert!(text.contains(part), "{part} is not in {text}");
    }
}

#[test]
fn numbers_keep_their_width_as_they_round() {
    let values = [0.0, 0.5, 9.96, 999.4, 999.6, 9_996.0, 99_960.0, 1.234e6];
    assert_eq!(values.map(scaled), ["0", "0.5", "10", "999", "1.00k", "10.0k", "100k", "1.23M"]);
    assert_eq!([0, 999, 1_002_003].map(grouped), ["0", "999", "1,002,003"]);
}
