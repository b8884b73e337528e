//! Carries requests to the API server and replies back.

use std::{
    mem,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use anyhow::{Result, bail, ensure};
use bytes::Bytes;
use futures::{StreamExt, stream};
use http::{Response, header};
use http_body_util::{BodyExt, BodyStream, StreamBody, combinators::UnsyncBoxBody};
use hyper::{
    body::{Frame, Incoming},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use kube::{Client, client::Body};
use tokio::{net::TcpListener, sync::watch};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{
    Request,
    trap::{Armed, Fault},
};

type Reply = Response<UnsyncBoxBody<Bytes, kube::Error>>;

/// How the API server ends a watch that has fallen behind. The event before may have been cut short.
const EXPIRED: &str = r#"
{"type":"ERROR","object":{"kind":"Status","apiVersion":"v1","status":"Failure","message":"too old resource version","reason":"Expired","code":410}}
"#;

pub(super) struct Relay {
    upstream: Client,
    state: Mutex<State>,
    /// Forwarded writes that await their answer.
    writes: TaskTracker,
    /// The path suffixes of frozen watches.
    pub(super) frozen: watch::Sender<Vec<String>>,
}

#[derive(Default)]
pub(super) struct State {
    pub(super) log: Vec<Request>,
    pub(super) traps: Vec<Armed<Fault>>,
    pub(super) delay: Duration,
    pub(super) partitioned: bool,
    connections: CancellationToken,
    pub(super) watches: CancellationToken,
}

impl State {
    pub(super) fn partition(&mut self) {
        self.partitioned = true;
        mem::take(&mut self.connections).cancel();
    }

    fn take_trap(&mut self, fault: Fault, request: &Request) -> Option<Armed<Fault>> {
        Armed::take(&mut self.traps, &fault, request)
    }
}

impl Relay {
    pub(super) fn new(upstream: Client) -> Self {
        // A closed tracker still takes tasks, and its `wait` returns whenever it has none.
        let writes = TaskTracker::new();
        writes.close();
        Self { upstream, state: Mutex::default(), writes, frozen: watch::Sender::default() }
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) async fn serve(self: Arc<Self>, listener: TcpListener) {
        loop {
            let Ok((socket, _)) = listener.accept().await else { continue };
            let _ = socket.set_nodelay(true);
            let relay = Arc::clone(&self);
            // In a task of its own, an exchange outlives its connection. An error closes the latter.
            let service = service_fn(move |request| {
                let exchange = tokio::spawn(Arc::clone(&relay).exchange(request));
                async { exchange.await? }
            });
            let connection = http1::Builder::new().serve_connection(TokioIo::new(socket), service);
            tokio::spawn(self.state().connections.clone().run_until_cancelled_owned(connection));
        }
    }

    async fn exchange(self: Arc<Self>, request: http::Request<Incoming>) -> Result<Reply> {
        let (mut head, body) = request.into_parts();
        let body = body.collect().await?.to_bytes();
        let mut request = Request::new(&head, &body);
        let (position, pause) = {
            let mut state = self.state();
            state.log.push(request.clone());
            ensure!(!state.partitioned, "partitioned");
            (state.log.len() - 1, state.take_trap(Fault::Pause, &request))
        };
        if let Some(pause) = pause {
            pause.spring(&request);
            pause.released().await;
        }

        // One lock covers all of this, so that no write slips past the one that cuts.
        let (cut, lost, in_flight) = {
            let mut state = self.state();
            ensure!(!state.partitioned, "partitioned");
            let cut = state.take_trap(Fault::Cut, &request);
            if cut.is_some() {
                state.partition();
            }
            let lost = state.take_trap(Fault::DropReply, &request);
            (cut, lost, request.is_write().then(|| self.writes.token()))
        };
        head.headers.remove(header::HOST);
        let reply = self.upstream.send(http::Request::from_parts(head, body.into())).await?;
        request.status = Some(reply.status());
        self.state().log[position].status = request.status;
        drop(in_flight);

        if let Some(lost) = &lost {
            lost.spring(&request);
        }
        if let Some(cut) = cut {
            self.writes.wait().await;
            cut.spring(&request);
            bail!("cut off");
        }
        ensure!(lost.is_none(), "reply dropped");

        let delay = self.state().delay;
        if !delay.is_zero() {
            tokio::time::sleep(delay).await;
        }
        Ok(if request.is_watch() {
            reply.map(|events| self.freezable(events, request.path))
        } else {
            reply.map(BodyExt::boxed_unsync)
        })
    }

    fn freezable(&self, events: Body, path: String) -> UnsyncBoxBody<Bytes, kube::Error> {
        let (frozen, path) = (self.frozen.subscribe(), Arc::<str>::from(path));
        let events = BodyStream::new(events).then(move |frame| {
            let (mut frozen, path) = (frozen.clone(), Arc::clone(&path));
            async move {
                let _ =
                    frozen.wait_for(|suffixes| !suffixes.iter().any(|s| path.ends_with(s))).await;
                frame
            }
        });
        let expiry = self.state().watches.clone();
        let events = events.take_until(expiry.clone().cancelled_owned());
        let farewell = stream::once(async move { expiry.is_cancelled() })
            .filter_map(async |has_expired| has_expired.then(|| Ok(Frame::data(EXPIRED.into()))));
        StreamBody::new(events.chain(farewell)).boxed_unsync()
    }
}
