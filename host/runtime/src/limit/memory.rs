//! One budget for all the memories and tables of an instance.

use haulout_api::units::ByteSize;
use wasmtime::ResourceLimiter;

use crate::Fault;

pub(crate) struct Memory {
    limit: ByteSize,
    used: usize,
    used_at_start: usize,
}

impl Memory {
    pub fn new(limit: ByteSize) -> Self {
        Self { limit, used: 0, used_at_start: 0 }
    }

    /// Notes what the instance needs before any question.
    pub fn mark_started(&mut self) {
        self.used_at_start = self.used;
    }

    /// The bytes in use, which is also the most that ever were.
    pub fn used(&self) -> usize {
        self.used
    }

    /// Whether half of the room that the instance started with is left.
    ///
    /// WebAssembly memory never shrinks. Retiring an instance past this point returns what one
    /// large question took, and keeps a slow leak from ever failing a call.
    pub fn has_headroom(&self) -> bool {
        self.used <= self.used_at_start.midpoint(self.limit.get())
    }

    fn grow(
        &mut self,
        current: usize,
        desired: usize,
        declared_maximum: Option<usize>,
        unit_bytes: usize,
    ) -> wasmtime::Result<bool> {
        let growth = desired.saturating_sub(current).saturating_mul(unit_bytes);
        let total = self.used.saturating_add(growth);
        if total > self.limit.get() {
            // A mere refusal would reach us as whatever trap the guest's allocator makes of it.
            return Err(Fault::Memory(self.limit).into());
        }
        let possible = declared_maximum.is_none_or(|maximum| desired <= maximum);
        if possible {
            self.used = total;
        }
        Ok(possible)
    }
}

impl ResourceLimiter for Memory {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.grow(current, desired, maximum, 1)
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.grow(current, desired, maximum, size_of::<usize>())
    }

    fn instances(&self) -> usize {
        256
    }

    fn tables(&self) -> usize {
        64
    }

    /// Each reserves gigabytes of address space, however small it is.
    fn memories(&self) -> usize {
        16
    }
}
