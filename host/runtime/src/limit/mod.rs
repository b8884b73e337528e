//! Bounds on the time and space that guest code takes.

mod clock;
mod memory;

pub(crate) use clock::Clock;
pub(crate) use memory::Memory;

/// Native stack for guest code. Host functions have the rest of Wasmtime's larger fiber stack.
pub(crate) const STACK_BYTES: usize = 512 << 10;

/// WASI streams, pollables and the like that one instance may hold. They live in host memory.
pub(crate) const WASI_RESOURCES: usize = 4096;

/// Handles of any resource, the component's own included.
pub(crate) const HANDLES: usize = 4 * WASI_RESOURCES;

/// The most random bytes in one request, which the host generates without yielding.
pub(crate) const RANDOM_BYTES: u64 = 64 << 10;
