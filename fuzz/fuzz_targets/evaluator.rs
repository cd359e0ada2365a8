//! The PTX evaluator: any text gives outputs or a reason, and the same each time.

#![no_main]

use ciccada::execute::Launch;
use ciccada::execute::evaluator::{Module, Strictness};

libfuzzer_sys::fuzz_target!(|text: &str| {
    // Few inputs would come as far as an instruction by themselves.
    let in_kernel = format!(
        ".entry k(.param .u64 in, .param .u64 out) {{ .reg .pred p; .reg .b32 r; .reg .b64 d, o; .shared .b32 s[4];
        ld.param.u64 o, [out]; mov.u32 r, %tid.x; mov.b64 d, -1; setp.eq.u32 p, r, 0; {text} }}"
    );
    let launch = Launch { threads: 2, inputs: vec![1, u64::MAX] };
    for module in [text, &in_kernel].into_iter().flat_map(Module::parse) {
        module.has_irreducible_loop();
        let strict = module.run("k", &launch, Strictness::Operands);
        assert!(strict.is_err() || strict == module.run("k", &launch, Strictness::Results));
    }
});
