//! Acts that use too much, or crash.

use std::{
    hint::black_box,
    process,
    sync::atomic::{AtomicUsize, Ordering},
};

use crate::bindings::haulout::plugin::log::{self, Level};

pub fn spin() -> ! {
    loop {
        black_box(());
    }
}

pub fn trap(last_words: Option<&str>) -> ! {
    if let Some(line) = last_words {
        log::write(Level::Error, line);
    }
    process::abort()
}

/// Keeps nothing in linear memory, so that it is the host's stack that runs out.
#[inline(never)]
pub fn recurse() -> usize {
    // Atomics, so that the compiler can neither prove this endless nor make a loop of it.
    static DEPTH: AtomicUsize = AtomicUsize::new(0);
    if DEPTH.fetch_add(1, Ordering::SeqCst) == usize::MAX {
        return 0;
    }
    recurse() ^ DEPTH.fetch_sub(1, Ordering::SeqCst)
}

/// Takes `bytes` a mebibyte at a time, and frees them.
pub fn allocate(bytes: usize) -> String {
    let mut blocks = Vec::new();
    for _ in 0..bytes >> 20 {
        blocks.push(black_box(vec![1_u8; 1 << 20]));
    }
    format!("allocated {}Mi", blocks.len())
}

pub fn leak(bytes: usize) -> String {
    black_box(vec![1_u8; bytes]).leak();
    "leaked".into()
}
