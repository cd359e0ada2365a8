//! The verdict on whatever a tool prints as it ends.

#![no_main]

use ciccada::process::{Death, End, Frame, Outcome};
use ciccada::verdict::{Evidence, classify};

const TOOLS: [&str; 6] = ["cudafe++", "cicc", "ptxas", "nvlink", "cc1plus", "sh"];
const ENDS: [End; 6] = [End::Exit(1), End::Exit(2), End::Exit(255), End::Signal(6), End::Signal(11), End::OverCpuLimit];

/// The same text stands for the PTX and for what the host compiler says.
struct Files<'a>(&'a str);

impl Evidence for Files<'_> {
    fn generated_ptx(&self, _: &Death) -> Option<String> {
        Some(self.0.into())
    }

    fn host_compiler_alone(&self) -> anyhow::Result<Option<String>> {
        Ok(self.0.split_once("\n\n").map(|(_, rest)| rest.into()))
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let frame = |byte: u8| Frame { module: "tool".into(), offset: (byte % 8).into(), function: 0, symbol: None };
    let stack: Vec<Frame> = text.bytes().rev().take(text.len() % 12).map(frame).collect();
    for (tool, end) in TOOLS.iter().zip(ENDS.iter().cycle().skip(text.len() % ENDS.len())) {
        let (argv, samples) = (vec!["a.cudafe1.cpp".into()], vec![stack.clone(); 2]);
        let death = Death {
            tool: (*tool).into(),
            argv,
            end: *end,
            stack: stack.clone(),
            was_signalled: true,
            in_main_thread: true,
            samples,
        };
        let outcome = Outcome {
            status: 1,
            output: text.into(),
            deaths: vec![death],
            commands: Vec::new(),
            cpu: Default::default(),
        };
        if let Some(failure) = classify(&outcome, &Files(text)).ok().as_ref().and_then(|verdict| verdict.failure()) {
            assert!(failure.id.len() == 12 && !failure.title.contains('\n'));
        }
    }
});
