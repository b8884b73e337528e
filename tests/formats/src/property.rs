//! Runs a property on seeded cases, or under libFuzzer.

use std::{
    collections::BTreeSet,
    env,
    ffi::{CString, c_char, c_int},
    panic,
    sync::OnceLock,
};

use crate::Dice;

/// Makes a case from the dice, panics if the property does not hold, and names what came of it.
pub type Property = fn(&mut Dice) -> &'static str;

const BYTES_PER_CASE: usize = 1024;

/// Checks a property on so many cases, which are the same in every run.
///
/// Each of the `outcomes` must come up, or the cases would have ceased to reach what they are for.
pub fn check(cases: u64, outcomes: &[&str], property: Property) {
    if cfg!(feature = "fuzz") {
        return fuzz(property);
    }
    let seen = (0..cases).map(|seed| {
        let mut bytes = [0; BYTES_PER_CASE];
        fastrand::Rng::with_seed(seed).fill(&mut bytes);
        let outcome = panic::catch_unwind(|| property(&mut Dice::new(&bytes)));
        outcome.unwrap_or_else(|_| panic!("the property fails for seed {seed}"))
    });
    assert_eq!(seen.collect::<BTreeSet<_>>(), outcomes.iter().copied().collect());
}

static FUZZED: OnceLock<Property> = OnceLock::new();

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    FUZZED.wait()(&mut Dice::new(bytes));
});

/// Takes libFuzzer's arguments from the lines of `HAULOUT_FUZZ`, as the test harness has the real ones.
#[expect(unsafe_code, reason = "libFuzzer has only a C interface")]
fn fuzz(property: Property) {
    type Callback = unsafe extern "C" fn(*const u8, usize) -> c_int;
    unsafe extern "C" {
        fn LLVMFuzzerTestOneInput(data: *const u8, size: usize) -> c_int;
        fn LLVMFuzzerRunDriver(
            argc: *mut c_int,
            argv: *mut *mut *mut c_char,
            run: Callback,
        ) -> c_int;
    }

    FUZZED.set(property).expect("one property in each process: run scripts/fuzz.sh");
    let arguments = env::var("HAULOUT_FUZZ").expect("libFuzzer's arguments: run scripts/fuzz.sh");
    let arguments = ["fuzz"].into_iter().chain(arguments.lines());
    let mut arguments: Vec<_> = arguments.map(|it| CString::new(it).unwrap().into_raw()).collect();
    let (mut count, mut first) = (arguments.len().try_into().unwrap(), arguments.as_mut_ptr());
    // SAFETY: `first` points to `count` C strings, all of which outlive the call.
    let status =
        unsafe { LLVMFuzzerRunDriver(&raw mut count, &raw mut first, LLVMFuzzerTestOneInput) };
    assert_eq!(status, 0);
}
