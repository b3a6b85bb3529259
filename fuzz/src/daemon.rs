//! What the daemon and its clients send and keep: requests, answers, histories and a guest's feed.

use acctrace_agent::daemon::{Status, WatchedProcess, rewrite_request};
use acctrace_model::history::History;
use acctrace_tracer::rewrite_frame;

use crate::{Form, Target, properties::round_trips};

pub const DAEMON_MESSAGES: Target = Target { form: Form::Text, seeds, run };

const LINES: [&str; 6] = [
    include_str!("../../tests/fixtures/history-1.json"),
    r#"{"protocol":1,"request":"status"}"#,
    r#"{"protocol":1,"request":"history","pid":4242,"more":[{}]}"#,
    r#"{"protocol":1,"request":"share","build":"a","claim":"break","pid":1,"exclude":["name:a"]}"#,
    r#"{"acctrace":"0.1.0","pid":1,"healthy":true}"#,
    r#"[{"pid":1,"watch":"budget","has_probes":true,"launches":3,"last_kernel":"k"}]"#,
];
const NOTE: &str = r#"{"Forget":{"time_ns":1,"pid":2,"backend":"cuda"}}"#;

fn frame(kind: u32, body: &[u8]) -> Vec<u8> {
    [&kind.to_le_bytes(), &(body.len() as u32).to_le_bytes(), body].concat()
}

fn seeds() -> Vec<Vec<u8>> {
    let call = [&[1; size_of::<acctrace_abi::Call>()], &frame(0xffff, b"host_symbol\0k")[..]];
    let returned = [2; size_of::<acctrace_abi::Return>()];
    let feed = [frame(0, &call.concat()), frame(1, &returned), frame(2, NOTE.as_bytes())];
    LINES.into_iter().map(Vec::from).chain([feed.concat()]).chain(feed).collect()
}

fn read_feed(mut feed: &[u8]) -> bool {
    let frames = std::iter::from_fn(|| rewrite_frame(&mut feed));
    frames.inspect(|it| assert_eq!(rewrite_frame(&mut &it[..]).as_ref(), Some(it))).count() > 0
}

fn run(input: &[u8]) -> bool {
    let request = rewrite_request(input);
    if let Ok(line) = &request {
        assert_eq!(rewrite_request(line), request);
    }
    if let Ok(history) = serde_json::from_slice::<History>(input) {
        history.last_launch();
        history.streams.iter().for_each(|stream| stream.recent_suspects().for_each(drop));
    }
    request.is_ok()
        | round_trips::<History>(input)
        | round_trips::<Status>(input)
        | round_trips::<Vec<WatchedProcess>>(input)
        | read_feed(input)
}
