//! Estimates what an edit frees: its own tokens, and a share of the declarations that they keep alive.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::edit::{Edit, cost};
use crate::syntax::{Entity, ItemKind, References, Span, Token, Tree};

/// Much of what a token keeps alive is needed by others too, and stays.
const REALIZED: f64 = 0.4;

/// What a token keeps alive: what the compiler resolved it to, or else whatever has its name.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Target<'a> {
    Entity(Entity),
    Name(&'a str),
}

pub struct Weights<'a> {
    shares: FxHashMap<Target<'a>, f64>,
    /// Sums over the tokens before each position.
    costs: Vec<f64>,
    weights: Vec<f64>,
}

impl<'a> Weights<'a> {
    /// One pass is enough, because a name is most often declared before it is used.
    pub fn new(tree: &'a Tree, references: &References) -> Self {
        let entities =
            |token: &Token| references.targets(token).iter().map(|&entity| Target::Entity(entity)).collect_vec();
        let uses = tree.tokens.iter().flat_map(|token| references.targets(token)).counts();
        let items = tree.items.iter().filter(|item| !item.is_local && item.kind != ItemKind::Namespace);
        let mut items = items.sorted_by_key(|item| item.span.end).peekable();
        let mut this = Self { shares: FxHashMap::default(), costs: vec![0.0], weights: vec![0.0] };
        for (at, token) in tree.tokens.iter().enumerate() {
            let kept_alive = match entities(token) {
                _ if references.entity(token).is_some() => 0.0,
                targets if targets.is_empty() => this.share(Target::Name(&token.text)),
                targets => targets.into_iter().map(|target| this.share(target)).sum(),
            };
            this.costs.push(this.costs[at] + cost(token));
            this.weights.push(this.weights[at] + cost(token) + kept_alive);
            while let Some(item) = items.next_if(|item| item.span.end <= at + 1) {
                let Some(name) = item.name() else { continue };
                // A class's members count under their own names, so only their plain cost is the class's.
                let weight = match item.kind {
                    ItemKind::Class => {
                        sum(&this.costs, item.span.clone()).max(sum(&this.weights, tree.own_parts(item)[0].clone()))
                    }
                    _ => sum(&this.weights, item.span.clone()),
                };
                if let Some(entity) = references.entity(&tree.tokens[name]) {
                    *this.shares.entry(Target::Entity(entity)).or_default() +=
                        weight / uses.get(&entity).copied().unwrap_or(1) as f64;
                }
                let name = tree.text(name);
                let mentions =
                    tree.occurrences(name).len().saturating_sub(tree.occurrences_in(name, item.span.clone()).len());
                if name != "operator" {
                    *this.shares.entry(Target::Name(name)).or_default() += weight / mentions.max(1) as f64;
                }
            }
        }
        this
    }

    fn share(&self, target: Target) -> f64 {
        self.shares.get(&target).copied().unwrap_or(0.0)
    }

    /// `None` for an edit that does not make the text cheaper, unless it `may_grow` and frees more than it adds.
    pub fn gain(&self, edit: &Edit, may_grow: bool) -> Option<f64> {
        let saving = edit.saving(|span| sum(&self.costs, span), cost);
        let weight = |token: &Token| cost(token) + self.share(Target::Name(&token.text));
        let gain = saving + REALIZED * (edit.saving(|span| sum(&self.weights, span), weight) - saving).max(0.0);
        (saving > 1e-3 || may_grow && gain > 1.0).then_some(gain)
    }
}

fn sum(prefix_sums: &[f64], span: Span) -> f64 {
    prefix_sums[span.end] - prefix_sums[span.start]
}
