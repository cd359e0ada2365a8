//! Starts the program at the function that holds the failure, in place of the chain that led there.

use anyhow::Result;
use itertools::Itertools;

use super::instantiations::{Probe, is_templated};
use super::kernels::{Entry, is_device_function};
use super::slicing::deleting_dead;
use crate::minimize::edit::{Edit, total_cost};
use crate::minimize::passes::emptied;
use crate::minimize::{Answer, Reducer, SMALL, parallel_find};
use crate::syntax::{Item, Language, Slicer, Token, Tree};

const MOST_SUSPECTS: usize = 4;
/// With no more functions than this, each is tried and none is searched for.
const FEW_FUNCTIONS: usize = 16;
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
        let tree = &self.tree;
        let probe = self.probe(tree)?;
        let blamed = probe.blamed.and_then(|id| tree.tokens.iter().position(|token| token.id == id));
        let own = tree.definitions().filter(|(function, _)| !tree.tokens[function.span.start].library);
        let pointed = tree.definitions().filter(|(function, _)| blamed.is_some_and(|at| function.span.contains(&at)));
        let suspects = own.tail(4 * FEW_FUNCTIONS).chain(pointed).map(|(_, body)| tree.tokens[body].id).collect_vec();
        self.enter(&suspects, Some(probe))
    }

    /// Takes the smallest fresh start that is interesting and smaller than the text.
    pub(in crate::minimize) fn enter_deeper(&mut self) -> Result<()> {
        if self.enter_likely()? && self.tree.tokens.len() < FEW_FUNCTIONS * SMALL {
            return Ok(());
        }
        let mut suspects = Vec::new();
        for _ in 0..MOST_SUSPECTS {
            let Some(suspect) = self.first_needed_body(&suspects)? else { break };
            suspects.push(suspect);
            if self.enter(&[suspect], None)? {
                break;
            }
        }
        Ok(())
    }

    fn enter(&mut self, bodies: &[u32], probe: Option<Probe>) -> Result<bool> {
        let mut candidates = self.fresh_starts(bodies, probe)?;
        candidates.retain(|candidate| candidate.tokens.len() < self.tree.tokens.len());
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
        self.pinned = self.tree.tokens.iter().rev().take(fresh).map(|token| token.id).collect();
    }

    /// When no edit helps: goes on from a fresh start even if it is larger, and keeps the outcome if that is smaller.
    pub(in crate::minimize) fn escape(&mut self) -> Result<bool> {
        let (best, pinned) = (self.tree.tokens.clone(), self.pinned.clone());
        let bodies = self.tree.definitions().map(|(_, body)| best[body].id).take(FEW_FUNCTIONS).collect_vec();
        // A lone function is already where a fresh start would lead.
        let is_tangled = self.tree.items.iter().filter(|item| !item.is_local).count() > 3;
        let candidates = if is_tangled { self.fresh_starts(&bodies, None)? } else { Vec::new() };
        self.is_exploring = true;
        let outcome = self.explore(candidates, total_cost(&best));
        self.is_exploring = false;
        if matches!(outcome, Ok(true)) {
            self.commit(self.tree.tokens.clone());
        } else {
            self.set(best);
            self.pinned = pinned;
        }
        outcome
    }

    fn explore(&mut self, candidates: Vec<Candidate>, to_beat: f64) -> Result<bool> {
        let mut detours = 0;
        for candidate in candidates {
            if detours < MOST_DETOURS && self.tester.test(&candidate.tokens, "fresh kernel")? == Answer::Interesting {
                detours += 1;
                self.start_from(candidate);
                self.search()?;
                if total_cost(&self.tree.tokens) < to_beat {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// For the functions whose bodies open with these tokens; smallest first. `probe` is of the present text, if one was made.
    fn fresh_starts(&self, bodies: &[u32], probe: Option<Probe>) -> Result<Vec<Candidate>> {
        let tree = &self.tree;
        let functions = tree
            .definitions()
            .filter(|(function, body)| !function.is_local && bodies.contains(&tree.tokens[*body].id))
            .collect_vec();
        let has_templates = functions.iter().any(|(function, _)| is_templated(tree, function));
        let instantiations = match probe {
            None if has_templates => self.probe(tree)?,
            made => made.unwrap_or_default(),
        }
        .instantiated;
        let slicer = Slicer::new(tree);
        let mut candidates = Vec::new();
        for (function, body) in functions.into_iter().filter(|(function, _)| !tree.has(function.prefix(), "__global__"))
        {
            let Some(entry) = Entry::new(tree, function, instantiations.get(&body)) else { continue };
            let callers = if is_device_function(tree, function) { entry.callers() } else { Vec::new() };
            for fresh in entry.copies().into_iter().chain(callers) {
                // Names alone cannot tell which of a library's operators a body needs, and it may need none.
                if tree.tokens[body].library {
                    candidates.push(Candidate { fresh: fresh.len(), tokens: [&tree.tokens[..1], &fresh[..]].concat() });
                }
                let live = slicer.live([], &fresh.iter().map(|token| token.text.as_str()).collect_vec());
                candidates.push(Candidate {
                    fresh: fresh.len(),
                    tokens: [deleting_dead(tree, &live).apply(&tree.tokens), fresh].concat(),
                });
            }
        }
        candidates.sort_by_key(|candidate| candidate.tokens.len());
        Ok(candidates)
    }

    /// Callees are defined before their callers, so the first body that cannot be emptied is the deepest that matters.
    fn first_needed_body(&mut self, passed_over: &[u32]) -> Result<Option<u32>> {
        let tree = Tree::new(self.tree.tokens.clone(), Language::Cpp);
        // What the compiler evaluates, or deduces a type from, cannot be empty.
        let can_be_empty = |function: &Item| {
            !tree.has(function.prefix(), "auto") && !tree.has(function.prefix(), "constexpr")
                || tree.has(function.prefix(), "void")
        };
        let is_open = |(function, body): &(&Item, usize)| {
            !function.is_local && can_be_empty(function) && !passed_over.contains(&tree.tokens[*body].id)
        };
        let functions =
            tree.definitions().filter(is_open).filter(|(_, body)| !tree.inside(*body).is_empty()).collect_vec();
        let (mut spare, mut too_many) = (0, functions.len() + 1);
        while spare + 1 < too_many {
            let count = spare.midpoint(too_many);
            let edit = Edit::all(functions[..count].iter().map(|(function, body)| emptied(function, *body)));
            *(if self.attempt(edit.apply(&tree.tokens), "bodies")? { &mut spare } else { &mut too_many }) = count;
        }
        Ok(functions.get(spare).map(|(_, body)| tree.tokens[*body].id))
    }
}
