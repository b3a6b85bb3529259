//! Debug information that is not in the program itself.

use std::{
    fs,
    io::{BufRead as _, BufReader, Write as _},
    net::TcpListener,
    path::{Path, PathBuf},
    process::Command,
    sync::mpsc,
    thread,
};

use acctrace_tests::{CommandExt as _, Container, Service, batch, line_of};

use crate::built;

/// Strips the program, and returns its debug file and build id.
fn split(program: &Path) -> (PathBuf, String) {
    let debug_file = program.with_extension("apart");
    Command::new("objcopy")
        .arg("--only-keep-debug")
        .args([program, &debug_file])
        .run()
        .with_status(0);
    Command::new("strip").arg(program).run().with_status(0);
    let notes = Command::new("readelf").arg("-n").arg(program).run().stdout;
    (debug_file, notes.split_once("Build ID: ").unwrap().1.lines().next().unwrap().into())
}

#[test]
fn it_is_found_inside_the_targets_container() {
    let (workshop, program) = built("service", &[]);
    let (debug_file, id) = split(&program);
    let container = Container::start(&workshop);
    let inside = format!("/usr/lib/debug/.build-id/{}/{}.debug", &id[..2], &id[2..]);
    container.command("install").arg("-D").arg(debug_file).arg(&inside).run().with_status(0);
    assert!(!Path::new(&inside).exists());
    let mut service = container.command(&program).arg("1").start();
    service.expect("ready");
    let mut debugger =
        batch("matmul", &["tbreak multiply", "continue", "info args", "snapshot --core saved"]);
    debugger.current_dir(workshop.path("")).args(["-p", &container.pid_of("service").to_string()]);
    let run = debugger.run().with_status(0);
    assert_eq!(run.each("stop", "/caller/line")[0], line_of("service.c", "the matmul launch"));
    assert_eq!(run.each("result", "/value/variables/0/name")[2], "kernel");
    service.finish().with_status(0);
}

#[test]
fn debuginfod_is_asked_only_while_nothing_is_held() {
    let (workshop, program) = built("service", &[]);
    let (debug_file, id) = split(&program);
    let service = Service::start(&program, &["1"]);
    let (listener, (tell, tracers)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let (url, status) = (
        format!("http://{}", listener.local_addr().unwrap()),
        format!("/proc/{}/status", service.pid()),
    );
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let request = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
            tell.send(!fs::read_to_string(&status).unwrap().contains("TracerPid:\t0\n")).unwrap();
            let (code, body) = if request[0].contains(&id) {
                (200, fs::read(&debug_file).unwrap())
            } else {
                (404, Vec::new())
            };
            let head = format!(
                "HTTP/1.1 {code} X\r\nConnection: close\r\nContent-Length: {}\r\n\r\n",
                body.len()
            );
            stream.write_all(&[head.as_bytes(), &body].concat()).unwrap();
        }
    });
    let mut debugger = batch("matmul", &["up", "info args", "thread apply all bt"]);
    debugger.env("DEBUGINFOD_URLS", url).env("DEBUGINFOD_CACHE_PATH", workshop.path("cache"));
    let run = debugger.on(&service).run().with_status(0);
    assert_eq!(run.each("result", "/value/variables/0/name")[1], "kernel");
    let was_traced: Vec<_> = tracers.try_iter().collect();
    assert!(!was_traced.is_empty() && !was_traced.contains(&true), "{was_traced:?}");
    service.assert_unharmed();
}
