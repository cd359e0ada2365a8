//! Keeps only what the failure's own declarations need, and finds out which those are.

use anyhow::Result;
use itertools::Itertools;
use rustc_hash::FxHashSet;

use crate::compile::Diagnostic;
use crate::minimize::edit::Edit;
use crate::minimize::reducer::Tester;
use crate::minimize::{Answer, Reducer};
use crate::syntax::{Item, ItemKind, Language, Slicer, Token, TokenKind, Tree};

const MOST_REPAIRS: usize = 12;
/// A failure that needs more unrelated declarations than this is left to the search.
const MOST_PINS: usize = 6;
/// Below this, finding out which templates are instantiated costs more than it saves.
const WORTH_PROBING: usize = 3_000;

pub fn deleting_dead(tree: &Tree, live: &[bool]) -> Edit {
    let is_dead = |(index, item): &(usize, &Item)| {
        !live[*index]
            && !item.is_local
            && item.parent.is_none_or(|parent| live[parent])
            && tree.kind(item.span.start) != Some(TokenKind::FileStart)
    };
    Edit::all(tree.items.iter().enumerate().filter(is_dead).map(|(_, item)| Edit::delete(item.span.clone())))
}

/// The items that can be a slice's roots, by their indices.
pub(super) fn items_where(tree: &Tree, wanted: impl Fn(&Item) -> bool) -> Vec<usize> {
    let can_be_root = |item: &Item| {
        !item.is_local && item.kind != ItemKind::Namespace && tree.kind(item.span.start) != Some(TokenKind::FileStart)
    };
    tree.items.iter().positions(|item| can_be_root(item) && wanted(item)).collect()
}

pub fn pinned_items(tree: &Tree, pinned: &FxHashSet<u32>) -> Vec<usize> {
    items_where(tree, |item| {
        tree.tokens[tree.own_parts(item)[0].clone()].iter().any(|token| pinned.contains(&token.id))
    })
}

/// The slice of `tree` for `roots`, if it is interesting. What its errors name is put back, and added to `roots`.
pub(super) fn interesting_slice(
    tester: &Tester,
    tree: &Tree,
    slicer: &Slicer,
    roots: &mut Vec<usize>,
) -> Result<Option<Vec<Token>>> {
    for _ in 0..MOST_REPAIRS {
        let live = slicer.live(roots.iter().copied(), &[]);
        let tokens = deleting_dead(tree, &live).apply(&tree.tokens);
        match tester.test(&tokens, "slice")? {
            Answer::Interesting => return Ok(Some(tokens)),
            Answer::Boring => break,
            Answer::Rejected => {}
        }
        let errors = tester.explain(&tokens, "repair")?.into_iter().filter(|found| found.is_error).collect_vec();
        let is_missing = |&index: &usize| {
            !live[index]
                && tree.class_of(&tree.items[index]).and(tree.items[index].parent).is_none_or(|class| live[class])
        };
        let named = |names: &FxHashSet<&str>| {
            items_where(tree, |item| item.names.iter().any(|&at| names.contains(tree.text(at))))
                .into_iter()
                .filter(is_missing)
                .collect_vec()
        };
        // The words at the errors first; only if they name nothing, those on the way there too.
        let missing = [false, true]
            .into_iter()
            .map(|widely| named(&names_in(&errors, &tokens, widely)))
            .find(|missing| !missing.is_empty());
        let Some(missing) = missing else { break };
        roots.extend(missing);
    }
    Ok(None)
}

fn names_in<'a>(errors: &'a [Diagnostic], tokens: &'a [Token], widely: bool) -> FxHashSet<&'a str> {
    let reach = if widely { 40 } else { 0 };
    let near = |at: usize| {
        tokens[at.saturating_sub(reach)..(at + reach + 1).min(tokens.len())].iter().map(|token| token.text.as_str())
    };
    let words = |text: &'a str| text.split(|c: char| !c.is_alphanumeric() && c != '_');
    let mut names = FxHashSet::default();
    for error in errors {
        names.extend(near(error.line).chain(error.message.split('"').skip(1).step_by(2).flat_map(words)));
        names.extend(error.message.contains("no operator").then_some("operator"));
        names.extend(
            error
                .instantiations
                .iter()
                .filter(|_| widely)
                .flat_map(|(signature, at)| words(signature).chain(near(*at))),
        );
    }
    names
}

impl Reducer<'_> {
    pub(in crate::minimize) fn slice(&mut self) -> Result<()> {
        if self.has_libraries() {
            self.slice_libraries()?;
        }
        self.find_roots()?;
        if self.tree.tokens.len() > WORTH_PROBING {
            let lean = Tree::new(self.without_uninstantiated_bodies(&self.tree)?, Language::Cpp);
            let mut roots = pinned_items(&lean, &self.pinned);
            self.attempt_slice(&lean, &mut roots)?;
        }
        Ok(())
    }

    pub(super) fn attempt_slice(&mut self, tree: &Tree, roots: &mut Vec<usize>) -> Result<bool> {
        let slice = interesting_slice(&self.tester, tree, &Slicer::new(tree), roots)?;
        Ok(slice.map(|tokens| self.commit(tokens)).is_some())
    }

    /// Keeps what the user's own code needs. Each try gives up more of the gain for a better chance.
    fn slice_libraries(&mut self) -> Result<()> {
        let own = |tree: &Tree| items_where(tree, |item| !tree.tokens[item.span.start].library);
        let whole = Tree::new(self.tree.tokens.clone(), Language::Cpp);
        let lean = Tree::new(self.without_uninstantiated_bodies(&whole)?, Language::Cpp);
        if !self.attempt_slice(&lean, &mut own(&lean))? && !self.attempt_slice(&whole, &mut own(&whole))? {
            self.attempt(lean.tokens, "unused bodies")?;
        }
        Ok(())
    }

    /// Binary reduction: the shortest run of dead declarations that brings the failure back ends in a needed one.
    fn find_roots(&mut self) -> Result<()> {
        for _ in 0..MOST_PINS {
            let tree = Tree::new(self.tree.tokens.clone(), Language::Cpp);
            let (slicer, roots) = (Slicer::new(&tree), pinned_items(&tree, &self.pinned));
            let live = slicer.live(roots.iter().copied(), &[]);
            let dead = items_where(&tree, |_| true).into_iter().filter(|&index| !live[index]).collect_vec();
            let (mut too_few, mut enough) = (None, dead.len());
            while too_few.map_or(0, |count| count + 1) < enough {
                let count = too_few.map_or(0, |too_few| enough.midpoint(too_few));
                let mut tried = [&roots, &dead[..count]].concat();
                let tokens = deleting_dead(&tree, &slicer.live(tried.iter().copied(), &[])).apply(&tree.tokens);
                let found = match count {
                    0 if !roots.is_empty() => interesting_slice(&self.tester, &tree, &slicer, &mut tried)?,
                    _ => (self.tester.test(&tokens, "slice")? == Answer::Interesting).then_some(tokens),
                };
                match found {
                    Some(tokens) => {
                        self.commit(tokens);
                        self.pin(&tree, &tried[(roots.len() + count).min(tried.len())..]);
                        enough = count;
                    }
                    None => too_few = Some(count),
                }
            }
            let Some(needed) = enough.checked_sub(1) else { break };
            self.pin(&tree, &dead[needed..=needed]);
        }
        Ok(())
    }

    pub(super) fn pin(&mut self, tree: &Tree, items: &[usize]) {
        let spans = items.iter().map(|&index| tree.own_parts(&tree.items[index])[0].clone());
        self.pinned.extend(spans.flat_map(|span| &tree.tokens[span]).map(|token| token.id));
    }
}
