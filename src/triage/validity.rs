//! Whether a case is a valid program, by the word of compilers that were asked about that very case.

use anyhow::Result;

use super::{Analysis, Lab, Outcome, Validity};
use crate::failure::Input;
use crate::nvcc::{HostCheck, Recipe, clang};
use crate::syntax::{Language, pieces, words};
use crate::verdict::{Comparison, Kind, Stage};

impl Lab<'_> {
    /// A case is valid if a C++ compiler accepts it, and, where it has device code, if some part of nvcc does too.
    pub(super) fn weigh_evidence(self, analysis: &mut Analysis) -> Result<()> {
        let failure = &analysis.failure;
        if let Some(Comparison::AcceptedBy(witnesses)) = &failure.comparison {
            analysis.input = Validity::Valid;
            analysis.evidence = witnesses.iter().map(|witness| format!("{witness} accepts it")).collect();
            return Ok(());
        }
        if failure.after_errors {
            analysis.input = Validity::Invalid;
            analysis.evidence = vec!["the compiler reports ordinary errors before it fails".into()];
            return Ok(());
        }
        let has_cpp = analysis.case.sources.iter().any(|source| source.language() == Language::Cpp);
        if has_cpp && failure.stage == Stage::Host && failure.kind != Kind::BadOutput {
            let alone = self.fast.host_compiler_alone(self.runner, &analysis.case, HostCheck::Errors)?;
            analysis.is_host_compilers = alone.contains("internal compiler error");
        }
        let as_cpp = if has_cpp { self.accepted_as_cpp(analysis)? } else { None };
        let by_nvcc = accepted_by_nvcc(analysis, has_cpp);
        let mut pieces = analysis.case.sources.iter().flat_map(|source| pieces(&source.text, source.language()));
        let is_plain_cpp = has_cpp && !pieces.any(|(_, piece)| words::is_execution_space(piece));
        let is_valid = (as_cpp.is_some() || !has_cpp) && (by_nvcc.is_some() || is_plain_cpp);
        // The rule's own fault may have gone with the reduction.
        let is_from_invalid_rule = analysis.input == Validity::Invalid && !analysis.is_minimized;
        (analysis.input, analysis.evidence) = match is_valid {
            _ if is_from_invalid_rule => {
                (Validity::Invalid, vec!["it was generated with a rule for invalid code".into()])
            }
            true => (Validity::Valid, as_cpp.into_iter().chain(by_nvcc).map(String::from).collect()),
            false => (Validity::Unknown, as_cpp.into_iter().chain(by_nvcc).map(String::from).collect()),
        };
        Ok(())
    }

    fn accepted_as_cpp(self, analysis: &Analysis) -> Result<Option<&'static str>> {
        let case = analysis.case.with_recipe(Recipe { nvrtc: false, ..analysis.case.recipe.clone() });
        let compiler = self.compiler();
        let host = (HostCheck::Errors, "the host compiler accepts it as C++");
        for (check, evidence) in
            [host].into_iter().chain(clang().map(|_| (HostCheck::Clang, "clang accepts it as C++")))
        {
            let complaints = match compiler.host_complaints(Input::of(&case), Stage::Host, check) {
                // Options that only NVRTC takes, or a header that cannot be found.
                Err(_) if !self.runner.stop.is_requested() => return Ok(None),
                complaints => complaints?,
            };
            if complaints.iter().all(|found| compiler.is_only_about_toolkit(found)) {
                return Ok(Some(evidence));
            }
        }
        Ok(None)
    }
}

/// A C++ compiler knows nothing of CUDA's own rules.
fn accepted_by_nvcc(analysis: &Analysis, has_cpp: bool) -> Option<&'static str> {
    let failure = &analysis.failure;
    let passes = analysis.trials.iter().any(|trial| trial.outcome == Outcome::Pass)
        || !analysis.builds_with(Outcome::Pass).is_empty();
    let has_assembly = analysis
        .case
        .sources
        .iter()
        .any(|source| pieces(&source.text, source.language()).any(|(_, piece)| words::is_asm(piece)));
    match failure.stage {
        _ if matches!(failure.kind, Kind::WrongCode | Kind::Regression) => Some("it compiles"),
        _ if passes => Some("it compiles under other options or releases"),
        // The front end does not read assembly, nor see what other files define.
        Stage::Ptxas | Stage::Fatbinary | Stage::Host if has_cpp && !has_assembly => Some("the front end accepts it"),
        // Code generation begins once the front end has found no error.
        Stage::Cicc
            if failure.symptom.starts_with("IR verifier")
                || failure.status == 2 && failure.kind == Kind::InternalError =>
        {
            Some("the front end reports no error")
        }
        _ => None,
    }
}
