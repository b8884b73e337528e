//! An empty WASI 0.2, for the languages whose runtimes cannot start without one.
//!
//! A guest gets clocks and random numbers, and its standard output and error go to its log. It has
//! no directory, environment, argument, input, socket or name lookup.

use std::sync::Arc;

use bytes::Bytes;
use tokio::io::AsyncWrite;
use wasmtime::component::ResourceTable;
use wasmtime_wasi::{
    WasiCtx, WasiCtxView, WasiView,
    cli::{IsTerminal, StdoutStream},
    p2::{OutputStream, Pollable, StreamError, StreamResult},
};

use super::{
    Host,
    log::{Log, Stream},
};
use crate::limit;

/// How much a guest is invited to write at a time.
const WRITE_BYTES: usize = 4096;

pub(super) struct Wasi {
    context: WasiCtx,
    resources: ResourceTable,
}

impl Wasi {
    pub fn new(log: &Arc<Log>) -> Self {
        let context = WasiCtx::builder()
            .stdout(LogStream { log: log.clone(), stream: Stream::Stdout })
            .stderr(LogStream { log: log.clone(), stream: Stream::Stderr })
            .allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false)
            .max_random_size(limit::RANDOM_BYTES)
            .build();
        let mut resources = ResourceTable::new();
        resources.set_max_capacity(limit::WASI_RESOURCES);
        Self { context, resources }
    }
}

impl WasiView for Host {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi.context, table: &mut self.wasi.resources }
    }
}

#[derive(Clone)]
struct LogStream {
    log: Arc<Log>,
    stream: Stream,
}

impl IsTerminal for LogStream {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for LogStream {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    /// Serves only versions of WASI that are not linked.
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }
}

impl OutputStream for LogStream {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.log.write_stream(self.stream, &bytes).map_err(|fault| StreamError::Trap(fault.into()))
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(WRITE_BYTES)
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for LogStream {
    async fn ready(&mut self) {}
}
