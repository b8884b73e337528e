//! The server's side of one gRPC connection.

use std::{convert::Infallible, pin::pin, sync::Arc, time::Duration};

use haulout_api::units::ByteSize;
use http::HeaderMap;
use hyper::{body::Incoming, server::conn::http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    sync::Notify,
    time::timeout,
};
use tonic::{Code, Request, Response, Status, Streaming, body::Body, server::Grpc};
use tonic_prost::ProstCodec;

use crate::{
    room::{Metered, Room, Share},
    wire::{Batch, PATH, PUSHBACK},
};

/// More calls on one connection wait in the client.
const MAX_CALLS: u32 = 256;
/// How long a batch may take to arrive.
const READ_LIMIT: Duration = Duration::from_secs(10);
/// After this long without a call a client is told to go. It connects again when it has to.
const IDLE_LIMIT: Duration = Duration::from_mins(1);

/// What answers the calls of one connection.
pub trait Handler: Send + Sync + 'static {
    fn max_message_size(&self) -> ByteSize;

    fn handle(&self, call: Call) -> impl Future<Output = Result<(), Status>> + Send;
}

/// A call whose batch has not been read, so that turning a caller away costs no memory.
pub struct Call {
    pub headers: HeaderMap,
    messages: Streaming<Batch>,
    max_size: ByteSize,
    share: Share,
}

impl Call {
    /// Fails with `ResourceExhausted` if the batch is too large, as other gRPC servers do.
    pub async fn batch(&mut self, room: &Room) -> Result<Batch, Status> {
        self.share.enter(room);
        match timeout(READ_LIMIT, self.messages.message()).await {
            Ok(Ok(Some(batch))) => Ok(batch),
            Ok(Ok(None)) => Err(Status::invalid_argument("the call has no message; send a batch")),
            Ok(Err(status)) if status.code() == Code::OutOfRange => {
                let max = self.max_size;
                let why = format!("the batch is larger than {max} (maxMessageSize); split it");
                Err(Status::resource_exhausted(why))
            }
            Ok(Err(status)) if status.code() == Code::Unavailable => Err(status),
            Ok(Err(status)) => Err(Status::invalid_argument(format!(
                "the batch is no datamodels.HealthEvents: {}",
                status.message()
            ))),
            Err(_) => Err(Status::deadline_exceeded(format!(
                "the batch did not arrive within {READ_LIMIT:?}; send it again"
            ))),
        }
    }
}

/// Adds to a refusal when it is worth calling again.
pub fn with_pushback(mut status: Status, wait: Duration) -> Status {
    let millis = u64::try_from(wait.as_micros().div_ceil(1000)).unwrap_or(u64::MAX);
    status.metadata_mut().insert(PUSHBACK, millis.into());
    status
}

/// Answers calls until the client leaves or falls silent.
pub async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    handler: impl Handler,
) -> hyper::Result<()> {
    let (handler, called) = (Arc::new(handler), Notify::new());
    let service = hyper::service::service_fn(|request| {
        called.notify_one();
        answer(handler.clone(), request)
    });
    let mut http = http2::Builder::new(TokioExecutor::new());
    http.max_concurrent_streams(MAX_CALLS);
    let mut connection = pin!(http.serve_connection(TokioIo::new(stream), service));
    let silence = async { while timeout(IDLE_LIMIT, called.notified()).await.is_ok() {} };
    tokio::select! {
        ended = &mut connection => return ended,
        () = silence => connection.as_mut().graceful_shutdown(),
    }
    timeout(IDLE_LIMIT, connection).await.unwrap_or(Ok(()))
}

async fn answer(
    handler: Arc<impl Handler>,
    request: http::Request<Incoming>,
) -> Result<http::Response<Body>, Infallible> {
    if request.uri().path() != PATH {
        return Ok(Status::unimplemented(format!("the only method is {PATH}")).into_http());
    }
    let (max_size, share) = (handler.max_message_size(), Share::default());
    let request = request.map(|body| Metered(body, share.clone()));
    let service = tower::service_fn(move |request: Request<Streaming<Batch>>| {
        let (handler, (metadata, _, messages)) = (handler.clone(), request.into_parts());
        let call =
            Call { headers: metadata.into_headers(), messages, max_size, share: share.clone() };
        async move { handler.handle(call).await.map(Response::new) }
    });
    let mut grpc =
        Grpc::new(ProstCodec::<(), Batch>::default()).max_decoding_message_size(max_size.get());
    // On the wire a unary call is a stream of one, and a stream is read only when asked.
    Ok(grpc.client_streaming(service, request).await)
}
