//! The grammar loader, and the engine on whatever it loads.

#![no_main]

use arbitrary::Unstructured;
use ciccada::generate::{Generator, Grammar, Options, Setup, Target, seeded_bytes};
use ciccada::syntax::Source;
use ciccada::toolkit::{Arch, PINNED};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let grammar = match Grammar::from_files(&[Source::new("a.rules", text)]) {
        Ok(grammar) => grammar,
        Err(error) => return assert!(error.to_string().starts_with("a.rules:"), "{error:#}"),
    };
    let (flags, headers, ptx_version) = Default::default();
    let setup = Setup {
        target: Target::Cuda,
        toolkit: PINNED,
        arch: Arch { number: 90, suffix: None },
        flags,
        headers,
        ptx_version,
    };
    let (generator, bytes) = (Generator::new(&grammar, &setup, &Options::default()), seeded_bytes(0, 0));
    let mut bytes = Unstructured::new(&bytes);
    if let Ok(program) = generator.generate(&mut bytes)
        && let Ok(guide) = program.derivation.mutated(&program.derivation, &grammar, &mut bytes)
    {
        let _ = generator.replay(&guide, &mut bytes);
    }
});
