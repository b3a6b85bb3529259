use super::*;

#[test]
fn a_mistake_is_named_by_its_line_and_key() {
    for (text, expected) in [
        ("\nbudgte = '1%'", "c:2: budgte: unknown field `budgte`, expected one of"),
        ("budget = '1'", r#"c:1: budget: give "0.01%" to"#),
        ("budget = 1", "c:1: budget: invalid type"),
        ("[process]", "c:1: process: invalid type: map, expected a sequence; write it in double"),
        ("watch = 'all'", "c:1: watch: unknown variant `all`"),
        ("[history]\r\nmax_size = 'big'\r\n", "c:2: max_size: give a size"),
        ("[history]\nlaunches = 0", "c:2: launches: give a number from 1 to 1024"),
        ("[histroy]", "c:1: histroy: unknown field"),
        ("[otlp]\nendpoint = 'localhost:4317'", "c:2: endpoint: give a collector's"),
        ("[[rule]]\naction = 'log'", "c:1: rule: missing field `on`"),
        ("\n[[rule]]\non = 'wait'", "c:2: longer_than: a wait rule needs it"),
        ("[[rule]]\non = 'launch'\nkernel = 're:('", "c:3: kernel: unclosed group"),
        (
            "[[rule]]\non = 'crash'\n\naction = 'snapshot'",
            "c:4: action: a process that has crashed",
        ),
        (
            "[[rule]]\non = 'error'\n[[rule]]\nname = 'rule-1'\non = 'error'",
            "c:4: name: another rule",
        ),
    ] {
        let error = Config::parse(text, Path::new("c")).unwrap_err().to_string();
        assert!(error.starts_with(expected), "{text:?} gave {error}");
    }
}

#[test]
fn the_first_table_that_fits_counts() {
    let text = format!(
        "\u{feff}budget = '2%'\n[[process]]\nname = 'no such name'\nwatch = 'off'\n\
         [[process]]\nname = {:?}\nwatch = 'loads'\n[[process]]\nwatch = 'full'",
        Process::own().name()
    );
    let config = Config::parse(&text, Path::new("c")).unwrap();
    assert_eq!(config.treatment(Process::own()), (Level::Loads, 0.02));
}
