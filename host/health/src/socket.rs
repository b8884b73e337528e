//! A Unix socket that every pod with its folder mounted can call.

use std::{
    convert::Infallible,
    fs::{self, Permissions},
    io,
    os::unix::fs::{FileTypeExt, PermissionsExt},
    path::{Path, PathBuf},
    time::Duration,
};

use tokio::{
    net::{UnixListener, UnixStream},
    task::JoinSet,
    time::sleep,
};
use tracing::{debug, warn};

use crate::{
    grpc::{Handler, converse},
    lenient::accepting_any_authority,
};

/// More callers wait in the kernel's queue.
const MAX_CONNECTIONS: usize = 128;

/// Why a socket cannot be made.
#[derive(Debug, thiserror::Error)]
pub enum SocketError {
    /// Another process listens there.
    #[error("another process is serving it; stop that one, or choose another path")]
    Live,
    /// Something else has the name.
    #[error("it exists and is not a socket; move it, or choose another path")]
    Occupied,
    /// The system refused.
    #[error("{0}; choose a short path in a folder that exists and can be written to")]
    Io(io::Error),
}

/// A listening socket. Its file goes when it is dropped, which tells monitors to hold their events.
#[derive(Debug)]
pub struct Socket {
    listener: UnixListener,
    path: PathBuf,
}

impl Socket {
    /// Listens at `path`, in place of any socket that a dead process has left there.
    pub async fn bind(path: &Path) -> Result<Self, SocketError> {
        if let Ok(found) = fs::symlink_metadata(path) {
            if !found.file_type().is_socket() {
                return Err(SocketError::Occupied);
            }
            match UnixStream::connect(path).await {
                Err(error) if error.kind() == io::ErrorKind::ConnectionRefused => {
                    fs::remove_file(path).map_err(SocketError::Io)?;
                }
                Err(error) if error.kind() != io::ErrorKind::WouldBlock => {
                    return Err(SocketError::Io(error));
                }
                _ => return Err(SocketError::Live),
            }
        }
        let listener = UnixListener::bind(path).map_err(SocketError::Io)?;
        let socket = Self { listener, path: path.into() };
        // Monitors run as any user. Who can reach the folder is what limits them.
        fs::set_permissions(path, Permissions::from_mode(0o666)).map_err(SocketError::Io)?;
        Ok(socket)
    }

    /// Answers each connection with a handler of its own.
    pub(crate) async fn serve<H: Handler>(&self, handler: impl Fn() -> H) -> Infallible {
        let mut open = JoinSet::new();
        loop {
            tokio::select! {
                Some(ended) = open.join_next() => if let Ok(Err(error)) = ended {
                    debug!(%error, "a connection to the socket failed");
                },
                accepted = self.listener.accept(), if open.len() < MAX_CONNECTIONS => match accepted {
                    Ok((stream, _)) => {
                        open.spawn(converse(accepting_any_authority(stream), handler()));
                    }
                    Err(error) => {
                        warn!(%error, "cannot accept a connection to the socket");
                        sleep(Duration::from_secs(1)).await;
                    }
                }
            }
        }
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
