//! Fetching from servers on the loopback interface.

use std::{
    env, fs,
    io::{BufRead as _, BufReader, Read as _, Write as _},
    net::TcpListener,
    ops::ControlFlow,
    path::PathBuf,
    process::Command,
    sync::{Arc, Mutex},
    thread,
};

use acctrace_tests::{CommandExt as _, assert_contains};

use crate::{
    build::{C, Program},
    loaded::{build_id, inlined_function, space},
};

struct Server {
    url: String,
    asked: Arc<Mutex<Vec<String>>>,
}

impl Server {
    /// Sends what `answer` gives for a path, and then waits for the client to hang up.
    fn new(answer: impl Fn(&str) -> Vec<u8> + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let server = Self { url, asked: Arc::default() };
        let asked = server.asked.clone();
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let request = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
                let path = request[0].split(' ').nth(1).unwrap();
                asked.lock().unwrap().push(path.into());
                let _ = stream.write_all(&answer(path)).and_then(|()| stream.read(&mut [0]));
            }
        });
        server
    }

    fn always(answer: Vec<u8>) -> Self {
        Self::new(move |_| answer.clone())
    }

    fn requests(&self) -> usize {
        self.asked.lock().unwrap().len()
    }
}

fn response(status: u32, body: &[u8]) -> Vec<u8> {
    let length = body.len();
    let head =
        format!("HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n");
    [head.as_bytes(), body].concat()
}

/// The settings come from the environment, so each fetch is a process of its own: the first
/// test below, started again with `ROOT` set and no `PATH`.
fn fetch(program: &Program, urls: &str, settings: &[(&str, &str)]) -> String {
    let mut child = Command::new(env::current_exe().unwrap());
    child.args(["debuginfod::several_servers", "--nocapture"]).env_clear();
    child
        .env("ROOT", program.folder())
        .env("DEBUGINFOD_CACHE_PATH", program.workshop.path("cache"));
    child.env("DEBUGINFOD_URLS", urls).envs(settings.iter().copied()).run().with_status(0).stderr
}

fn fetch_in_child(root: PathBuf) {
    let space = space(&root);
    let before = inlined_function(&space).is_some();
    let cancels = env::var_os("CANCEL").is_some();
    let report = space.fetch_debug_files(|progress| match cancels && progress.bytes > 0 {
        true => ControlFlow::Break(()),
        false => ControlFlow::Continue(()),
    });
    let failures = Vec::from_iter(report.failed.iter().map(|(_, error)| error.to_string()));
    let after = inlined_function(&space).is_some();
    let text = format!("before {before}, after {after}: {report:?} {failures:?}");
    std::io::stderr().write_all(text.as_bytes()).unwrap();
}

fn cached(program: &Program) -> Vec<(String, u64)> {
    let folder = fs::read_dir(program.workshop.path("cache").join(build_id(&program.path)));
    let describe =
        |at: fs::DirEntry| (at.file_name().into_string().unwrap(), at.metadata().unwrap().len());
    folder.unwrap().flatten().map(describe).collect()
}

#[test]
fn several_servers_are_asked_in_turn_for_the_file_and_its_supplement() {
    if let Some(root) = env::var_os("ROOT").filter(|_| env::var_os("PATH").is_none()) {
        return fetch_in_child(root.into());
    }
    let program = Program::build("gcc -g -O2", C)
        .then(&["cp program twin", "dwz -m shared -M /absent program twin"])
        .stripped();
    let files = ["program.debug", "shared"].map(|name| program.workshop.path(name));
    let files = files.map(|at| (format!("/buildid/{}/debuginfo", build_id(&at)), fs::read(at)));
    let good = Server::new(move |path| match files.iter().find(|(url, _)| url == path) {
        Some((_, bytes)) => response(200, bytes.as_ref().unwrap()),
        None => response(404, b""),
    });
    let (empty, broken) = (Server::always(response(404, b"")), Server::always(response(500, b"")));
    assert_contains(&fetch(&program, "", &[]), "before false, after false");
    let urls = format!("{} {}  {}/", empty.url, broken.url, good.url);
    let first = fetch(&program, &urls, &[]);
    assert_contains(&first, r#"before false, after true: FetchReport { fetched: ["/program"]"#);
    assert_contains(&fetch(&program, &urls, &[]), "before true, after true");
    assert_eq!([empty, broken, good].map(|server| server.requests()), [2; 3]);
}

#[test]
fn a_miss_is_remembered_for_a_while() {
    let (program, server) =
        (Program::build("gcc -g", C).stripped(), Server::always(response(404, b"")));
    for _ in 0..2 {
        assert_contains(&fetch(&program, &server.url, &[]), r#"unknown: ["/program"]"#);
        assert_eq!((server.requests(), cached(&program)), (1, vec![("debuginfo".into(), 0)]));
    }
    fs::write(program.workshop.path("cache/cache_miss_s"), "0\n").unwrap();
    fetch(&program, &server.url, &[]);
    assert_eq!(server.requests(), 2);
}

#[test]
fn what_is_wrong_too_large_stalled_or_cancelled_leaves_nothing_in_the_cache() {
    let program = Program::build("gcc -g", C).stripped();
    let right = response(200, &fs::read(program.workshop.path("program.debug")).unwrap());
    let other = response(200, &fs::read(Program::build("gcc -g -O1", C).path).unwrap());
    let unstated = [b"HTTP/1.1 200 X\r\n\r\n".as_slice(), &[0; 5000]].concat();
    let (small, brief) = (("DEBUGINFOD_MAXSIZE", "1000"), ("DEBUGINFOD_TIMEOUT", "1"));
    for (answer, setting, expected) in [
        (other, None, "something other than the debug file"),
        (response(200, b"<html>"), None, "something other than the debug file"),
        (response(503, b""), None, "503"),
        (right.clone(), Some(small), "larger than 1000 bytes"),
        (unstated, Some(small), "larger than 1000 bytes"),
        (Vec::new(), Some(brief), "timeout"),
        (right[..2000].to_vec(), Some(brief), "timeout"),
        (right[..2000].to_vec(), Some(("CANCEL", "1")), "was_cancelled: true"),
    ] {
        let said = fetch(&program, &Server::always(answer).url, setting.as_slice());
        assert_contains(&said, expected);
        assert_contains(&said, "after false");
        assert_eq!(cached(&program), []);
    }
}
