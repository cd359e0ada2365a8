//! Estimates what an edit frees: its own tokens, and a share of the declarations that they keep alive.

use rustc_hash::FxHashMap;

use super::edit::{Edit, cost};
use crate::syntax::{ItemKind, Span, Token, Tree};

pub struct Weights<'a> {
    shares: FxHashMap<&'a str, f64>,
    /// Sums over the tokens before each position.
    costs: Vec<f64>,
    weights: Vec<f64>,
}

impl<'a> Weights<'a> {
    /// One pass is enough, because a name is declared before it is used.
    pub fn new(tree: &'a Tree) -> Self {
        let mut items: Vec<_> =
            tree.items.iter().filter(|item| !item.is_local && item.kind != ItemKind::Namespace).collect();
        items.sort_by_key(|item| item.span.end);
        let mut items = items.into_iter().peekable();
        let mut this = Self { shares: FxHashMap::default(), costs: vec![0.0], weights: vec![0.0] };
        for (at, token) in tree.tokens.iter().enumerate() {
            this.costs.push(this.costs[at] + cost(token));
            this.weights.push(this.weights[at] + this.weight(token));
            while let Some(item) = items.next_if(|item| item.span.end <= at + 1) {
                let Some(name) = item.name().map(|name| tree.text(name)).filter(|name| *name != "operator") else {
                    continue;
                };
                // A class's members count under their own names, so only their plain cost is the class's.
                let sums = if item.kind == ItemKind::Class { &this.costs } else { &this.weights };
                let uses =
                    tree.occurrences(name).len().saturating_sub(tree.occurrences_in(name, item.span.clone()).len());
                *this.shares.entry(name).or_default() += sum(sums, item.span.clone()) / uses.max(1) as f64;
            }
        }
        this
    }

    fn weight(&self, token: &Token) -> f64 {
        cost(token) + self.shares.get(token.text.as_str()).unwrap_or(&0.0)
    }

    /// `None` for an edit that does not make the text cheaper.
    pub fn gain(&self, edit: &Edit) -> Option<f64> {
        let saving = edit.saving(|span| sum(&self.costs, span), cost);
        (saving > 1e-3).then(|| edit.saving(|span| sum(&self.weights, span), |token| self.weight(token)).max(saving))
    }
}

fn sum(prefix_sums: &[f64], span: Span) -> f64 {
    prefix_sums[span.end] - prefix_sums[span.start]
}
