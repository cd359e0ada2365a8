//! Keeps only what the failure's own declarations need, and finds out which those are.

use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use itertools::Itertools;

use super::repair::Slices;
use crate::minimize::knowledge::declarations;
use crate::minimize::tester::Tester;
use crate::minimize::values::Values;
use crate::minimize::{Reducer, SMALL};
use crate::process::{join, parallel_find};
use crate::syntax::{Extra, Item, References, Slicer, Token, Tree, spell};

/// A failure that needs more unrelated declarations than this waits for the next slicing.
const MOST_PINS: usize = 6;
/// The front end loses its last records when it dies, so the place is among this many declarations.
const AFTER_LAST_RECORD: usize = 32;
/// The user's code that leads to a failure is most often the last.
const LAST_OF_USERS: usize = 8;

#[derive(Clone, Copy)]
pub(super) enum Root {
    Item(usize),
    Extra(Extra),
}

/// What the failure may need.
#[derive(Clone, Copy)]
pub(super) struct Suspect {
    pub root: Root,
    pub unit: usize,
    /// The likeliest are in group 0.
    pub group: usize,
}

impl Reducer<'_> {
    pub(in crate::minimize) fn slice(&mut self) -> Result<()> {
        self.ask_compiler()?;
        let tree = self.tree.clone();
        let slices = Slices::new(&tree, self.knowledge.slicer(&tree));
        let outcome = self.find_roots(&tree, &slices);
        self.knowledge.needs.extend(slices.needs.into_inner());
        outcome
    }

    /// Renews the references, and the values of a text that has been sliced before.
    fn ask_compiler(&mut self) -> Result<()> {
        let (tester, tree) = (&self.tester, &self.tree);
        let is_first = self.knowledge.pinned.is_empty();
        if is_first && tree.tokens.len() <= SMALL {
            return Ok(());
        }
        let probe = || if is_first { Ok(Values::default()) } else { Values::probe(tester, tree) };
        let (references, values) = join(self.jobs, || references_of(tester, tree), probe)?;
        self.knowledge.references = references;
        self.knowledge.values = values;
        Ok(())
    }

    pub(super) fn renew_references(&mut self) -> Result<()> {
        self.knowledge.references = references_of(&self.tester, &self.tree)?;
        Ok(())
    }

    /// Binary reduction: the shortest run of suspects that brings the failure back ends in a needed one.
    fn find_roots(&mut self, tree: &Tree, slices: &Slices) -> Result<()> {
        let mut roots = self.knowledge.roots(tree, &slices.slicer.read());
        if roots.len() > self.knowledge.extras.len() {
            // What needed the unnamed functions may be gone by now.
            let unnamed = slices.slicer.read().extra(Extra::UnnamedFunctions);
            let sets = [roots.iter().copied().filter(|&root| root != unnamed).collect(), roots.clone()];
            if let Some(found) = self.attempt_slices(slices, &sets.into_iter().dedup().collect_vec())? {
                self.knowledge.extras.retain(|&extra| found > 0 || extra != Extra::UnnamedFunctions);
                return Ok(());
            }
        }
        let mut suspects = self.suspects(tree, slices, &roots);
        for _ in 0..MOST_PINS {
            let live = slices.slicer.read().live(roots.iter().copied(), &[]);
            suspects.retain(|suspect| !live[suspect.unit]);
            let enough = self.shortest_run(slices, &roots, &suspects)?;
            suspects.truncate(enough);
            let Some(needed) = suspects.pop() else { break };
            match needed.root {
                Root::Item(index) => {
                    tracing::debug!("needed: {:.200}", spell(&tree.tokens[tree.items[index].span.clone()]));
                    self.knowledge.pin(tree, &tree.items[index]);
                }
                Root::Extra(extra) => {
                    tracing::debug!("needed: {extra:?}");
                    self.knowledge.extras.insert(extra);
                }
            }
            roots.push(needed.unit);
            let has_declaration = roots.len() > self.knowledge.extras.len();
            if suspects.is_empty() || has_declaration && self.attempt_slices(slices, &[roots.clone()])?.is_some() {
                break;
            }
        }
        Ok(())
    }

    /// Tries whole groups first, since the early ones are small. No suspects are known to be too few, and all to be enough.
    pub(super) fn shortest_run(&mut self, slices: &Slices, roots: &[usize], suspects: &[Suspect]) -> Result<usize> {
        let (mut too_few, mut enough) = (0, suspects.len());
        let mut counts = (1..enough).filter(|&count| suspects[count - 1].group != suspects[count].group).collect_vec();
        while too_few + 1 < enough {
            let run = |&count: &usize| {
                roots.iter().copied().chain(suspects[..count].iter().map(|suspect| suspect.unit)).collect()
            };
            let found = self.attempt_slices(slices, &counts.iter().map(run).collect_vec())?;
            enough = found.map_or(enough, |index| counts[index]);
            too_few = counts[..found.unwrap_or(counts.len())].last().copied().unwrap_or(too_few);
            let cuts = (1..=self.jobs).map(|part| too_few + (enough - too_few) * part / (self.jobs + 1));
            counts = cuts.filter(|&count| count > too_few).dedup().collect();
        }
        Ok(enough)
    }

    /// Takes the first of the slices for these sets of roots that is interesting, and says which that is.
    pub(super) fn attempt_slices(&mut self, slices: &Slices, sets: &[Vec<usize>]) -> Result<Option<usize>> {
        let first_success = AtomicUsize::new(usize::MAX);
        let attempt = |&(index, roots): &(usize, &Vec<usize>)| {
            let slice = slices.interesting(&self.tester, roots, || index < first_success.load(Ordering::Relaxed))?;
            first_success.fetch_min(if slice.is_some() { index } else { usize::MAX }, Ordering::Relaxed);
            Ok(slice.map(|tokens| (index, tokens)))
        };
        let found: Option<(usize, Vec<Token>)> =
            parallel_find(self.jobs, &sets.iter().enumerate().collect_vec(), attempt)?;
        let Some((index, tokens)) = found else { return Ok(None) };
        if tokens.len() <= self.tree.tokens.len() {
            self.commit(tokens);
        }
        Ok(Some(index))
    }

    /// In this order: the place that the compiler names or died at, the user's code from its end, what
    /// that could need to judge by names, and the rest.
    fn suspects(&self, tree: &Tree, slices: &Slices, roots: &[usize]) -> Vec<Suspect> {
        let position = |id: Option<u32>| id.and_then(|id| tree.tokens.iter().position(|token| token.id == id));
        let ending_after = |at: usize| {
            declarations(tree).filter(move |(_, item)| tree.own_parts(item)[0].end > at).map(|(index, _)| index)
        };
        let is_blamed = |item: &Item| tree.tokens[tree.own_parts(item)[0].clone()].iter().any(|token| token.is_blamed);
        let blamed = declarations(tree).filter(|(_, item)| is_blamed(item)).map(|(index, _)| index);
        let last_read = position(self.knowledge.references.died_after)
            .into_iter()
            .flat_map(|at| ending_after(at).take(AFTER_LAST_RECORD));
        let is_users = |index: &usize| !tree.tokens[tree.items[*index].span.start].is_included;
        let users = declarations(tree).rev().map(|(index, _)| index).filter(is_users).collect_vec();
        let (last, earlier) = users.split_at(users.len().min(LAST_OF_USERS));
        let (blamed, last_read) = (blamed.collect_vec(), last_read.collect_vec());
        let slicer = slices.slicer.read();
        let pinned = declarations(tree).map(|(index, _)| index).filter(|&index| roots.contains(&slicer.body(index)));
        let by_name =
            Slicer::new(tree).live(pinned.chain([&blamed, &last_read, &users].into_iter().flatten().copied()), &[]);
        let whole = |items: &[usize]| items.iter().map(|&item| (Root::Item(item), slicer.body(item))).collect_vec();
        let extra = |extra| vec![(Root::Extra(extra), slicer.extra(extra))];
        let rest = |is_named: bool, is_body: bool| {
            let items = declarations(tree).map(|(index, _)| index).filter(|&index| by_name[index] == is_named);
            items.map(|item| (Root::Item(item), if is_body { slicer.body(item) } else { item })).collect_vec()
        };
        // What the front end writes for a line can depend on any declaration that it has read before.
        let place = blamed.first().copied().filter(|_| !self.tester.oracle.depends_on_kernels());
        let read_before =
            declarations(tree).take_while(|(index, _)| Some(*index) < place).map(|(item, _)| (Root::Item(item), item));
        let groups = [
            whole(&blamed),
            read_before.collect(),
            whole(&last_read),
            [extra(Extra::Bodies), whole(last)].concat(),
            whole(earlier),
            extra(Extra::UnnamedFunctions),
            rest(true, false),
            rest(true, true),
            rest(false, false),
            rest(false, true),
        ];
        let suspects = groups
            .into_iter()
            .enumerate()
            .flat_map(|(group, members)| members.into_iter().map(move |(root, unit)| Suspect { root, unit, group }));
        suspects.unique_by(|suspect| suspect.unit).collect()
    }
}

fn references_of(tester: &Tester, tree: &Tree) -> Result<References> {
    let mut references = References::default();
    for (xref, positions) in tester.cross_reference(&tree.tokens, "references")? {
        references.add(&xref, &tree.tokens, &positions);
    }
    Ok(references)
}
