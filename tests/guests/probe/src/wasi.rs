//! Acts that use WASI 0.2, as a component from another language would.

use std::mem;

use serde_json::json;
use wasip2::{
    cli::{environment, stdin, stdout},
    clocks::monotonic_clock,
    filesystem::preopens,
    random::random,
    sockets::{
        instance_network, ip_name_lookup,
        network::{ErrorCode, IpAddressFamily},
        tcp_create_socket, udp_create_socket,
    },
};

/// Reports what WASI offers.
pub fn survey() -> String {
    fn outcome<T>(result: Result<T, ErrorCode>) -> &'static str {
        result.map_or_else(|code| code.name(), |_| "allowed")
    }

    let network = instance_network::instance_network();
    json!({
        "directories": preopens::get_directories().len(),
        "environment": environment::get_environment(),
        "arguments": environment::get_arguments(),
        "stdin": stdin::get_stdin().blocking_read(1).unwrap_or_default(),
        "tcp": outcome(tcp_create_socket::create_tcp_socket(IpAddressFamily::Ipv4)),
        "udp": outcome(udp_create_socket::create_udp_socket(IpAddressFamily::Ipv4)),
        "dns": outcome(ip_name_lookup::resolve_addresses(&network, "localhost")),
    })
    .to_string()
}

pub fn sleep(millis: u64) -> String {
    monotonic_clock::subscribe_duration(millis.saturating_mul(1_000_000)).block();
    "slept".into()
}

pub fn print(text: &str, times: usize) -> String {
    let stdout = stdout::get_stdout();
    let refused = (0..times).filter(|_| stdout.blocking_write_and_flush(text.as_bytes()).is_err());
    format!("{} writes refused", refused.count())
}

pub fn hoard(pollables: usize) -> String {
    (0..pollables).for_each(|_| mem::forget(monotonic_clock::subscribe_duration(1)));
    "hoarded".into()
}

pub fn random(bytes: usize) -> String {
    random::get_random_bytes(bytes as u64).len().to_string()
}
