//! Starts the program afresh at one of a few functions, with a kernel that calls it or that has its body.

use anyhow::Result;
use itertools::Itertools;

use super::kernels::{Entry, is_device_function};
use crate::minimize::edit::total_cost;
use crate::minimize::knowledge::deleting_dead;
use crate::minimize::values::Values;
use crate::minimize::{Answer, Reducer};
use crate::process::parallel_find;
use crate::syntax::{Extra, Item, Slicer, Token};

/// So many functions can be tried one by one.
const FEW_FUNCTIONS: usize = 16;
/// The share of the text that a fresh start may keep.
const WORTH_ENTERING: f64 = 0.5;
const MOST_DETOURS: usize = 3;

/// A text with fresh declarations at its end, cut down to what they need.
#[derive(Clone)]
struct Candidate {
    tokens: Vec<Token>,
    /// How many of the last tokens are the fresh ones.
    fresh: usize,
}

impl Reducer<'_> {
    /// Starts at one of the user's own functions, or at the one that the compiler's message points into.
    pub(in crate::minimize) fn enter_likely(&mut self) -> Result<bool> {
        self.enter(&self.likely_bodies(|_| true))
    }

    /// The same for a text that still has its libraries, where only device functions are worth the slow tests.
    pub(in crate::minimize) fn enter_device_code(&mut self) -> Result<bool> {
        let is_worth_it = self.tester.oracle.depends_on_kernels() && self.tree.tokens.iter().any(|token| token.library);
        Ok(is_worth_it && self.enter(&self.likely_bodies(|function| self.tree.has(function.prefix(), "__device__")))?)
    }

    fn likely_bodies(&self, is_wanted: impl Fn(&Item) -> bool) -> Vec<u32> {
        let tree = &self.tree;
        let is_own = |function: &Item| !tree.tokens[function.span.start].is_included;
        let functions = || tree.definitions().filter(|(function, _)| is_wanted(function));
        let blamed =
            functions().filter(|(function, _)| tree.tokens[function.span.clone()].iter().any(|token| token.is_blamed));
        let own = functions().filter(|(function, _)| is_own(function)).tail(FEW_FUNCTIONS);
        own.chain(blamed).map(|(_, body)| tree.tokens[body].id).collect()
    }

    /// Takes the smallest fresh start that is interesting and much smaller than the text.
    pub(super) fn enter(&mut self, bodies: &[u32]) -> Result<bool> {
        if bodies.is_empty() {
            return Ok(false);
        }
        let mut candidates = self.fresh_starts(bodies)?;
        candidates.retain(|candidate| (candidate.tokens.len() as f64) < WORTH_ENTERING * self.tokens() as f64);
        let if_interesting = |candidate: &Candidate| {
            Ok((self.tester.test(&candidate.tokens, "fresh kernel")? == Answer::Interesting).then(|| candidate.clone()))
        };
        let Some(found) = parallel_find(self.jobs, &candidates, if_interesting)? else { return Ok(false) };
        self.start_from(found);
        self.slice()?;
        Ok(true)
    }

    fn start_from(&mut self, Candidate { tokens, fresh }: Candidate) {
        self.commit(tokens);
        self.knowledge.extras.insert(Extra::Bodies);
        self.knowledge.pinned = self.tree.tokens.iter().rev().take(fresh).map(|token| token.id).collect();
    }

    /// When no edit helps: goes on from a fresh start even if it is larger, and keeps the outcome if that is smaller.
    pub(in crate::minimize) fn escape(&mut self) -> Result<bool> {
        let (best, pinned) = (self.tree.tokens.clone(), self.knowledge.pinned.clone());
        let bodies = self.tree.definitions().map(|(_, body)| best[body].id).take(FEW_FUNCTIONS).collect_vec();
        // A lone function is already where a fresh start would lead.
        let is_tangled = self.tree.items.iter().filter(|item| !item.is_local).count() > 3;
        let candidates = if is_tangled { self.fresh_starts(&bodies)? } else { Vec::new() };
        self.is_exploring = true;
        let outcome = self.explore(candidates, total_cost(&best));
        self.is_exploring = false;
        if matches!(outcome, Ok(true)) {
            self.commit(self.tree.tokens.clone());
        } else {
            self.set(best);
            self.knowledge.pinned = pinned;
        }
        outcome
    }

    fn explore(&mut self, candidates: Vec<Candidate>, to_beat: f64) -> Result<bool> {
        let mut detours = 0;
        for candidate in candidates {
            if detours < MOST_DETOURS && self.tester.test(&candidate.tokens, "fresh kernel")? == Answer::Interesting {
                detours += 1;
                self.start_from(candidate);
                self.search_down_to(0)?;
                if total_cost(&self.tree.tokens) < to_beat {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// For the functions whose bodies open with these tokens; smallest first.
    fn fresh_starts(&self, bodies: &[u32]) -> Result<Vec<Candidate>> {
        let tree = &self.tree;
        let functions = tree
            .definitions()
            .filter(|(function, body)| !function.is_local && bodies.contains(&tree.tokens[*body].id))
            .collect_vec();
        let instantiations = Values::of_bodies(&self.tester, tree, &functions)?.instantiations;
        let slicer = Slicer::new(tree);
        let mut candidates = Vec::new();
        for (function, body) in functions.into_iter().filter(|(function, _)| !tree.has(function.prefix(), "__global__"))
        {
            let Some(entry) =
                Entry::new(tree, function, instantiations.get(&tree.tokens[body].id).and_then(|all| all.first()))
            else {
                continue;
            };
            let callers = if is_device_function(tree, function) { entry.callers() } else { Vec::new() };
            for fresh in entry.copies().into_iter().chain(callers) {
                // Names alone cannot tell which of a library's operators a body needs, and it may need none.
                if tree.tokens[body].library {
                    candidates.push(Candidate { fresh: fresh.len(), tokens: [&tree.tokens[..1], &fresh[..]].concat() });
                }
                let live = slicer.live([], &fresh.iter().map(|token| token.text.as_str()).collect_vec());
                candidates.push(Candidate {
                    fresh: fresh.len(),
                    tokens: [deleting_dead(tree, &slicer, &live).apply(&tree.tokens), fresh].concat(),
                });
            }
        }
        candidates.sort_by_key(|candidate| candidate.tokens.len());
        Ok(candidates)
    }
}
