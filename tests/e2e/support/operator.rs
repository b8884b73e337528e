//! A running `haulout run`.

use std::{
    process::{ExitStatus, Stdio},
    sync::Arc,
};

use haulout_lab::{eventually, until};
use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
    process::{Child, Command},
};

/// An operator process. Dropping it kills it, and shows its log if the test has failed.
pub struct Operator {
    child: Child,
    log: Arc<Mutex<String>>,
    address: String,
}

impl Operator {
    /// Starts a command made by [`super::Site::run_command`], and waits only until it listens.
    pub async fn spawn(mut command: Command) -> Self {
        let mut child = command.stderr(Stdio::piped()).spawn().expect("haulout starts");
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
        let mut operator = Self { child, log: Arc::default(), address: String::new() };
        let log = operator.log.clone();
        tokio::spawn(async move {
            while let Ok(Some(line)) = lines.next_line().await {
                log.lock().extend([&line, "\n"]);
            }
        });
        operator.address = operator.announced("address").await;
        operator
    }

    /// Waits for a line of its log that has this field, and returns the field.
    pub async fn announced(&self, field: &str) -> String {
        let announcement = |line: &str| {
            Some(serde_json::from_str::<Value>(line).ok()?[field].as_str()?.to_owned())
        };
        eventually(&format!("the operator to log its {field}"), async || {
            let log = self.log();
            log.lines().find_map(announcement).ok_or(log)
        })
        .await
    }

    /// Starts it, and waits until it is ready.
    pub async fn start(command: Command) -> Self {
        let operator = Self::spawn(command).await;
        operator.ready().await;
        operator
    }

    pub async fn ready(&self) {
        until("/readyz to succeed", async || self.get("/readyz").await, |reply| reply.0 == 200)
            .await;
    }

    /// Waits until it leads.
    pub async fn leading(&self) {
        eventually("the operator to lead", async || self.metric("haulout_leader").await > 0.0)
            .await;
    }

    /// Everything that it has logged, as lines of JSON.
    pub fn log(&self) -> String {
        self.log.lock().clone()
    }

    /// The status and body of one of its HTTP routes.
    pub async fn get(&self, path: &str) -> (u16, String) {
        let mut stream = TcpStream::connect(&self.address).await.expect("the operator listens");
        stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).await.unwrap();
        let mut reply = String::new();
        stream.read_to_string(&mut reply).await.unwrap();
        let (head, body) = reply.split_once("\r\n\r\n").expect("an HTTP reply");
        (head.split(' ').nth(1).unwrap().parse().unwrap(), body.into())
    }

    /// The sum of the series that begin with `prefix`, such as `name{label="value"`.
    pub async fn metric(&self, prefix: &str) -> f64 {
        let (_, text) = self.get("/metrics").await;
        let series = text.lines().filter(|line| line.starts_with(prefix));
        series.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
    }

    pub fn pid(&self) -> Pid {
        let pid = self.child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        pid.expect("the operator is running")
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).unwrap();
    }

    /// Sends a signal, and waits for the process to end.
    pub async fn end_with(&mut self, signal: Signal) -> ExitStatus {
        self.signal(signal);
        eventually("the operator to exit", async || self.child.try_wait().unwrap()).await
    }
}

impl Drop for Operator {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the operator's log:\n{}", self.log());
        }
    }
}
