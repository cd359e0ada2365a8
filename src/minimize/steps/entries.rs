//! Starts the program at the function or class that holds the failure, in place of the chain that led there.
//!
//! Every function and class that the compiler compiled gets a caller of its own. Those are tried as the
//! program's only roots, the one that needs the least first, by bisection.

use anyhow::Result;
use itertools::Itertools;

use super::kernels::{Entry, STAND_IN_LAMBDA};
use super::repair::Slices;
use super::slicing::{Root, Suspect};
use crate::minimize::Reducer;
use crate::minimize::knowledge::declarations;
use crate::minimize::values::Values;
use crate::syntax::{Extra, Item, ItemKind, Token, lex_cpp};

const MOST_CALLERS: usize = 2_000;
const MOST_INSTANTIATIONS: usize = 2;
/// The first test has so many callers, and each later one about four times as many.
const FIRST_GROUP: usize = 24;
/// The share of the text that a fresh start may keep.
const WORTH_ENTERING: f64 = 0.8;

struct Caller {
    tokens: Vec<Token>,
    /// The id of the opening brace of what it calls.
    callee: u32,
}

impl Reducer<'_> {
    /// Keeps the outcome if it is much smaller, and says so.
    pub(in crate::minimize) fn enter_deepest(&mut self) -> Result<bool> {
        let (best, was_exploring) = (self.tree.clone(), self.is_exploring);
        let (pinned, extras) = (self.knowledge.pinned.clone(), self.knowledge.extras.clone());
        self.is_exploring = true;
        let outcome = self.find_entry();
        self.is_exploring = was_exploring;
        match outcome {
            Ok(Some(callee)) if (self.tokens() as f64) < WORTH_ENTERING * best.tokens.len() as f64 => {
                self.commit(self.tree.tokens.clone());
                self.enter(&[callee])?;
                Ok(true)
            }
            outcome => {
                self.set(best.tokens.clone());
                self.knowledge.pinned = pinned;
                self.knowledge.extras = extras;
                outcome.map(|_| false)
            }
        }
    }

    /// Leaves the text sliced for the caller that it finds, and gives that one's callee.
    fn find_entry(&mut self) -> Result<Option<u32>> {
        let (callers, start) = (self.callers()?, self.tokens());
        if callers.is_empty() {
            return Ok(None);
        }
        let fresh = lex_cpp(STAND_IN_LAMBDA).into_iter().chain(callers.iter().flat_map(|caller| caller.tokens.clone()));
        self.set(self.tree.tokens.iter().cloned().chain(fresh).collect());
        self.renew_references()?;
        self.knowledge.extras.extend([Extra::Bodies, Extra::UnnamedFunctions]);
        let tree = self.tree.clone();
        let slicer = self.knowledge.slicer(&tree);
        let extras = self.knowledge.extras.iter().map(|&extra| slicer.extra(extra)).collect_vec();
        let is_caller =
            |item: &Item| item.span.start >= start && tree.class_of(item).is_none() && item.kind == ItemKind::Function;
        let fresh = declarations(&tree).filter(|(_, item)| is_caller(item)).map(|(index, _)| index);
        let needs = |&item: &usize| {
            slicer
                .live(extras.iter().copied().chain([slicer.body(item)]), &[])
                .into_iter()
                .filter(|&is_live| is_live)
                .count()
        };
        let suspect = |(rank, item): (usize, usize)| Suspect {
            root: Root::Item(item),
            unit: slicer.body(item),
            group: (rank / FIRST_GROUP * 3 + 1).ilog(4) as usize,
        };
        let suspects = fresh.sorted_by_cached_key(needs).enumerate().map(suspect).collect_vec();
        let slices = Slices::new(&tree, slicer).with_expendable(suspects.iter().map(|suspect| suspect.unit));
        let Some(found) = self.last_of_shortest_run(&slices, &extras, &suspects)? else { return Ok(None) };
        let alone = [extras.into_iter().chain([found.unit]).collect()];
        let (Root::Item(item), Some(_)) = (found.root, self.attempt_slices(&slices, &alone)?) else { return Ok(None) };
        self.knowledge.needs.extend(slices.needs.into_inner());
        self.knowledge.pinned.clear();
        self.knowledge.pin(&tree, &tree.items[item]);
        self.slice()?;
        let name = tree.items[item].name().map(|at| &tree.tokens[at].text);
        Ok(callers
            .iter()
            .find(|caller| caller.tokens.iter().any(|token| Some(&token.text) == name))
            .map(|caller| caller.callee))
    }

    /// `None` if all the suspects together are too few.
    fn last_of_shortest_run(
        &mut self,
        slices: &Slices,
        roots: &[usize],
        suspects: &[Suspect],
    ) -> Result<Option<Suspect>> {
        let Some(&last) = suspects.last() else { return Ok(None) };
        let with_end = [suspects, &[Suspect { group: usize::MAX, ..last }]].concat();
        Ok(suspects.get(self.shortest_run(slices, roots, &with_end)? - 1).copied())
    }

    fn callers(&self) -> Result<Vec<Caller>> {
        let tree = &self.tree;
        let can_be_entered = |(_, item): &(usize, &Item)| {
            item.kind == ItemKind::Class && tree.is_templated(item)
                || item.kind == ItemKind::Function && !tree.has(item.prefix(), "__global__")
        };
        let callees =
            declarations(tree).filter(can_be_entered).filter_map(|(_, item)| Some((item, item.body?))).collect_vec();
        let instantiations = Values::of_bodies(&self.tester, tree, &callees)?.instantiations;
        let (on_device, mut callers) = (self.tester.oracle.depends_on_kernels(), Vec::new());
        for (item, body) in callees {
            let callee = tree.tokens[body].id;
            let known = instantiations.get(&callee).into_iter().flatten().take(MOST_INSTANTIATIONS).map(Some);
            for bindings in known.chain((!tree.is_templated(item)).then_some(None)) {
                let entry = Entry::new(tree, item, bindings).map(|entry| entry.numbered(callers.len()));
                callers.extend(
                    entry.iter().flat_map(|entry| entry.users(on_device)).map(|tokens| Caller { tokens, callee }),
                );
            }
        }
        callers.sort_by_key(|caller| caller.tokens.len());
        callers.truncate(MOST_CALLERS);
        Ok(callers)
    }
}
