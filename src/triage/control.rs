//! Finds the nearest case that works, which shows a compiler engineer what the trigger is.

use anyhow::Result;
use itertools::Itertools;

use super::matrix::Variant;
use super::{Control, Lab, Outcome};
use crate::failure::{Compiler, Input};
use crate::minimize::neighbours;
use crate::nvcc::{Case, Extent};
use crate::process::{Runner, parallel_find};
use crate::syntax::{Source, TokenKind, pieces};
use crate::verdict::{Failure, Verdict, diagnostics};

const MOST_NEIGHBOURS: usize = 120;
/// Each one that still hangs costs a whole limit.
const MOST_SLOW_NEIGHBOURS: usize = 24;
/// A case that has lost more than this share of its tokens is another program.
const MOST_LOST: f64 = 0.4;

impl Lab<'_> {
    /// `unhurried` has the full limits, under which the real nvcc must pass it. `output` is that of the case.
    pub(super) fn control(
        self,
        case: &Case,
        failure: &Failure,
        output: &str,
        variants: &[Variant],
        unhurried: &Runner,
    ) -> Result<Option<Control>> {
        let by_flags = variants.iter().find(|variant| variant.trial.outcome == Outcome::Pass);
        let by_flags =
            by_flags.map(|variant| Control { sources: case.sources.clone(), recipe: variant.recipe.clone() });
        // Nearly any edit changes a program's result or a kernel's cost, and so shows nothing.
        let is_measured = case.recipe.run.is_some() || failure.model().needs(failure).toolkit.is_some();
        if is_measured && (by_flags.is_some() || failure.comparison.is_some()) {
            return Ok(by_flags);
        }
        let is_expensive = failure.rules().is_expensive;
        let nearest = neighbours(&case.sources).filter(|sources| is_instructive(&case.sources, sources, is_expensive));
        let nearest = nearest.take(if is_expensive { MOST_SLOW_NEIGHBOURS } else { MOST_NEIGHBOURS }).collect_vec();
        let known = diagnostics(output).into_iter().filter_map(|found| found.number).collect_vec();
        let extent = Extent { error_limit: Some(1), ..Extent::default() };
        let compilers =
            [Compiler { extent: Some(&extent), ..self.compiler() }, Compiler { runner: unhurried, ..self.compiler() }];
        let by_source = parallel_find(self.jobs, &nearest, |sources| {
            let near = case.recipe.case(sources.clone());
            for compiler in compilers {
                let compiled = compiler.compile(Input::of(&near))?;
                // A new warning means that the edit has broken the code, or left the trigger unused.
                let has_new_warning = diagnostics(&compiled.output)
                    .iter()
                    .filter_map(|found| found.number)
                    .any(|number| !known.contains(&number));
                if compiled.verdict != Verdict::Pass || has_new_warning {
                    return Ok(None);
                }
            }
            Ok(Some(Control { sources: near.sources, recipe: near.recipe }))
        })?;
        Ok(by_source.or(by_flags))
    }
}

/// An edit shows nothing if it takes away a `return`, an assertion, all of a body or much of the case, or puts a number
/// in the place of an expression. Nor does one that only changes a number, unless the failure `grows_with_size`.
fn is_instructive(case: &[Source], near: &[Source], grows_with_size: bool) -> bool {
    let tokens = |sources: &[Source]| {
        let all = sources.iter().flat_map(|source| pieces(&source.text, source.language()));
        let tokens = all.filter(|(kind, _)| *kind != TokenKind::Space);
        tokens
            .map(|(kind, piece)| if kind == TokenKind::Number { String::new() } else { piece.to_owned() })
            .collect_vec()
    };
    let (old, new) = (tokens(case), tokens(near));
    let keeps =
        |word: &str| new.iter().filter(|own| *own == word).count() >= old.iter().filter(|own| *own == word).count();
    let numbers = |tokens: &[String]| tokens.iter().filter(|token| token.is_empty()).count();
    let empty_bodies = |tokens: &[String]| tokens.windows(3).filter(|three| three == &[")", "{", "}"]).count();
    near.len() == case.len()
        && numbers(&new) <= numbers(&old)
        && empty_bodies(&new) <= empty_bodies(&old)
        && (grows_with_size || old != new)
        && ["return", "static_assert"].into_iter().all(keeps)
        && new.len() as f64 >= (1.0 - MOST_LOST) * old.len() as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_emptied_body_or_a_constant_teaches_nothing() {
        let case = [Source::new("a.cu", "struct A { int a, b; }; void f(A *p) { p->a; }")];
        let teaches = |from, to| is_instructive(&case, &[Source::new("a.cu", case[0].text.replace(from, to))], false);
        assert!(teaches("->a", "") && !teaches("p->a;", "") && !teaches("p->a", "0"));
    }

    #[test]
    fn a_changed_number_or_a_lost_return_teaches_nothing() {
        let source = |text: &str| [Source::new("a.cu", text)];
        let teaches = |near: &str| is_instructive(&source("long f(long b) { return 2 / b; }"), &source(near), false);
        assert!(teaches("long f(int b) { return 2 / b; }") && teaches("long f(long b) { return b; }"));
        assert!(
            !teaches("long f(long b) { return 1 / b; }")
                && !teaches("long f(long b) { 2 / b; }")
                && !teaches("long f;")
        );
    }
}
