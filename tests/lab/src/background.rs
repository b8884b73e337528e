//! The lab's own runtime.

use std::io;

use tokio::runtime::{Builder, Handle, Runtime};

/// Keeps the simulation and the proxies going while a test blocks its own thread.
pub(crate) struct Background(Option<Runtime>);

impl Background {
    pub(crate) fn new() -> io::Result<Self> {
        let runtime = Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
        Ok(Self(Some(runtime)))
    }

    pub(crate) fn handle(&self) -> &Handle {
        self.0.as_ref().expect("taken only on drop").handle()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        // A runtime's own destructor blocks, and so panics inside another runtime.
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}
