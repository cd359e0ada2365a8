//! For a trigger inside a header, the line of the user's source that leads there.

use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;

use super::input::tree_of;
use super::{Advisor, Place};
use crate::minimize::{Edit, sources_of, tokens_of};
use crate::process::Interrupted;
use crate::syntax::{Item, ItemKind, Source, Span, StatementKind, Token, Tree};
use crate::triage::Outcome;

/// The search gets this long even after a quick reduction.
const LEAST_TIME: Duration = Duration::from_secs(10);

pub enum Route {
    /// This line uses what the header declares.
    Use(Place),
    /// This `#include` brings the header in. No use was found to be needed.
    Include(Place),
}

impl Advisor<'_> {
    /// `first_step` is the first smaller case that a reduction of the whole input reached.
    pub fn route(&self, first_step: Option<&[Source]>) -> Result<Option<Route>> {
        let Some(&trigger) = self.input.telling_tokens().first().filter(|&&at| !self.input.is_in_source(at)) else {
            return Ok(None);
        };
        let user = match self.only_mention(trigger) {
            Some(at) => Some(at),
            None => match self.last_needed(first_step) {
                Err(error) if error.is::<Interrupted>() => self.lab.runner.stop.check().map(|()| None)?,
                found => found?,
            },
        };
        if let Some(place) = user.and_then(|at| self.place_of(at)) {
            return Ok(Some(Route::Use(place)));
        }
        // A header that an option names has no line.
        let includes = std::iter::successors(self.input.line(trigger), |line| line.included_at.as_deref());
        let outermost = includes.skip(1).last().filter(|line| line.number > 0 && !line.file.starts_with('<'));
        Ok(outermost.map(|line| Route::Include(self.place_at(line))))
    }

    /// The one call in the user's source of the function that holds the trigger, if no other file declares that name.
    fn only_mention(&self, trigger: usize) -> Option<usize> {
        let (input, tree) = (&self.input, &self.input.tree);
        let function = input.owner(trigger).filter(|owner| owner.kind == ItemKind::Function)?;
        let name = tree.text(function.name().filter(|&at| tree.is_identifier(at))?);
        let file = |at: usize| input.line(at).map(|line| &line.file);
        let mut namesakes = tree.items.iter().filter_map(Item::name).filter(|&at| tree.text(at) == name);
        let mention = tree.occurrences(name).iter().copied().filter(|&at| input.is_in_source(at)).exactly_one().ok()?;
        namesakes.all(|at| file(at) == file(trigger)).then_some(mention)
    }

    /// Bisects for the last statement or declaration of the shortest start of the user's source that fails.
    fn last_needed(&self, first_step: Option<&[Source]>) -> Result<Option<usize>> {
        // The first step is much quicker to compile than the input, but no use if it calls the trigger by itself.
        let is_part_of_input =
            |tokens: &Vec<Token>| !tokens.iter().any(|token| token.is_identifier() && token.origin == 0);
        let step = first_step.map(tokens_of).filter(is_part_of_input).map(tree_of);
        let tree = step.as_ref().unwrap_or(&self.input.tree);
        let parts = parts(tree, |at| self.input.is_in_source(tree.tokens[at].origin as usize));
        let runner = self.lab.runner.with_stop(self.lab.runner.stop.within(Some(self.time_left().max(LEAST_TIME))));
        let (mut too_few, mut enough) = (None, parts.len());
        while too_few.map_or(0, |count| count + 1) < enough {
            // Including the header is often enough, so the first test has none.
            let count = too_few.map_or(0, |count: usize| count.midpoint(enough));
            let shortened = Edit::all(parts[count..].iter().map(|part| part.removal.clone())).apply(&tree.tokens);
            match self.screen(&runner, &self.prepared.input().recipe.case(sources_of(&shortened)))? {
                Outcome::Same => enough = count,
                _ => too_few = Some(count),
            }
        }
        Ok(enough.checked_sub(1).map(|last| tree.tokens[parts[last].start].origin as usize))
    }
}

/// A statement, or a declaration outside classes and functions.
struct Part {
    start: usize,
    removal: Edit,
}

/// In the order of the text. One that holds others comes before them.
fn parts(tree: &Tree, is_users: impl Fn(usize) -> bool) -> Vec<Part> {
    let part = |span: &Span, rest| Part { start: span.start, removal: Edit::write(span.clone(), rest) };
    let is_outermost =
        |item: &&Item| !item.is_local && item.kind != ItemKind::Namespace && tree.class_of(item).is_none();
    let declarations = tree.items.iter().filter(is_outermost).filter(|item| is_users(item.span.start));
    let statements =
        tree.statements.iter().filter(|found| found.kind != StatementKind::Block && is_users(found.span.start));
    let parts = declarations.map(|item| part(&item.span, "")).chain(statements.map(|found| part(&found.span, ";")));
    parts.sorted_by_key(|part| part.start).collect()
}
