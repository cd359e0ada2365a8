//! Drives the generator into the real compiler. What the compiler's output shows counts as coverage.

#![no_main]

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU8, Ordering};

use arbitrary::Unstructured;
use ciccada::campaign::{ByteTarget, features};

const COUNTERS: usize = 1 << 16;

/// libFuzzer clears this section before each input, and reads it afterwards.
#[used]
#[unsafe(link_section = "__libfuzzer_extra_counters")]
static FEATURES: [AtomicU8; COUNTERS] = [const { AtomicU8::new(0) }; COUNTERS];

static TARGET: LazyLock<ByteTarget> = LazyLock::new(|| {
    let toolkit = ciccada::toolkit::find(std::env::var("CICCADA_TOOLKIT").ok().as_deref()).expect("a toolkit");
    ByteTarget::new(toolkit).expect("a toolkit that works")
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((_, trial)) = TARGET.compile(&mut Unstructured::new(bytes)).expect("a toolkit that works") else { return };
    for feature in features(&trial.compiled) {
        FEATURES[feature as usize % COUNTERS].store(1, Ordering::Relaxed);
    }
    // A program that is slow under the short limit is no hang yet.
    if let Some(failure) = trial.compiled.verdict.failure().filter(|failure| !failure.kind.is_exhaustion()) {
        panic!("{}", failure.title);
    }
});
