//! `/metrics` and `/healthz`.

use std::{convert::Infallible, sync::Arc, time::Duration};

use hyper::{Method, Response, StatusCode, header, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use tokio::{
    net::TcpListener,
    sync::Semaphore,
    task::spawn_blocking,
    time::{sleep, timeout},
};

use crate::daemon::Core;

const MAX_CONNECTIONS: usize = 64;
const MAX_HEADER_BYTES: usize = 16 << 10;
const PATIENCE: Duration = Duration::from_secs(5);

/// Never returns.
pub(in crate::daemon) async fn serve(listener: TcpListener, core: Arc<Core>) {
    let room = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(place) = room.clone().acquire_owned().await {
        let Ok((socket, _)) = listener.accept().await else {
            sleep(PATIENCE / 50).await;
            continue;
        };
        let core = core.clone();
        let service = service_fn(move |request| {
            let (core, (head, _)) = (core.clone(), request.into_parts());
            let answer = spawn_blocking(move || answer(&core, &head.method, head.uri.path()));
            async { Ok::<_, Infallible>(answer.await.unwrap_or_default()) }
        });
        let mut http = http1::Builder::new();
        http.keep_alive(false).max_buf_size(MAX_HEADER_BYTES);
        let connection = timeout(PATIENCE, http.serve_connection(TokioIo::new(socket), service));
        tokio::spawn(async move { (connection.await, place) });
    }
}

fn answer(core: &Core, method: &Method, path: &str) -> Response<String> {
    let (status, text) = match path {
        _ if ![Method::GET, Method::HEAD].contains(method) => {
            (StatusCode::METHOD_NOT_ALLOWED, "use GET\n".into())
        }
        "/metrics" => (StatusCode::OK, core.measure().exposition()),
        "/healthz" if core.is_healthy() => (StatusCode::OK, "ok\n".into()),
        "/healthz" => (StatusCode::SERVICE_UNAVAILABLE, "the recorder has stalled\n".into()),
        _ => (StatusCode::NOT_FOUND, "there are /metrics and /healthz\n".into()),
    };
    let response = Response::builder().status(status);
    let typed = response.header(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8");
    typed.body(text).unwrap_or_default()
}
