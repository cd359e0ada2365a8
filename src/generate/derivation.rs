//! The choices that made a program. Replayed as a guide, a changed derivation gives a changed
//! program that still obeys every type and scope, which serves both mutation and shrinking.

use arbitrary::Unstructured;
use serde::{Deserialize, Serialize};

use super::{Grammar, RuleKey};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Derivation {
    /// The sections that were on, by the key of their name.
    pub(super) sections: Vec<u32>,
    pub(super) allows_invalid: bool,
    pub root: Node,
}

/// A rule's key, the node's id, and what filled each of the rule's holes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Node(pub(super) RuleKey, pub(super) u32, pub(super) Vec<Filling>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum Filling {
    Number(i64),
    Nodes(Vec<Node>),
}

/// Stands for something already in scope; the node's id is that of the node that made it.
pub(super) const EXISTING: RuleKey = 0;
/// In a guide: choose anew here.
const ANEW: Node = Node(1, 0, Vec::new());

impl Node {
    fn children(&self) -> impl Iterator<Item = &Self> {
        self.2.iter().flat_map(|filling| if let Filling::Nodes(nodes) = filling { nodes.as_slice() } else { &[] })
    }

    /// This node and all below it, parents first.
    fn all(&self) -> Vec<&Self> {
        let mut all = Vec::new();
        let mut pending = vec![self];
        while let Some(node) = pending.pop() {
            all.push(node);
            pending.extend(node.children().collect::<Vec<_>>().into_iter().rev());
        }
        all
    }

    /// The node at this position of `all`.
    fn nth_mut(&mut self, mut position: usize) -> Option<&mut Self> {
        let mut pending = vec![self];
        while let Some(node) = pending.pop() {
            if position == 0 {
                return Some(node);
            }
            position -= 1;
            let lists = node
                .2
                .iter_mut()
                .rev()
                .filter_map(|filling| if let Filling::Nodes(nodes) = filling { Some(nodes) } else { None });
            pending.extend(lists.flat_map(|nodes| nodes.iter_mut().rev()));
        }
        None
    }

    pub(super) fn highest_id(&self) -> u32 {
        self.all().iter().map(|node| node.1).max().unwrap_or(0)
    }

    fn is_like(&self, other: &Self, grammar: &Grammar) -> bool {
        grammar.rule(self.0).zip(grammar.rule(other.0)).is_some_and(|(a, b)| a.category == b.category)
    }
}

impl Derivation {
    /// Each rule used, once.
    pub fn rules(&self) -> Vec<RuleKey> {
        let mut rules: Vec<RuleKey> =
            self.root.all().iter().map(|node| node.0).filter(|&key| key != EXISTING).collect();
        rules.sort_unstable();
        rules.dedup();
        rules
    }

    fn changed(&self, position: usize, change: impl FnOnce(&mut Node)) -> Self {
        let mut changed = self.clone();
        changed.root.nth_mut(position).map(change);
        changed
    }

    /// A guide with some subtrees chosen anew, or taken from `donor`.
    pub fn mutated(&self, donor: &Self, grammar: &Grammar, bytes: &mut Unstructured) -> arbitrary::Result<Self> {
        let mut guide = self.clone();
        guide.sections.extend(donor.sections.iter().filter(|section| !self.sections.contains(section)));
        guide.sections.drain(..guide.sections.len().saturating_sub(super::generator::MOST_SECTIONS));
        for _ in 0..bytes.int_in_range(1..=3)? {
            let nodes = guide.root.all();
            let position = bytes.int_in_range(nodes.len().min(2) - 1..=nodes.len() - 1)?;
            let grafts: Vec<&Node> =
                donor.root.all().into_iter().filter(|graft| graft.is_like(nodes[position], grammar)).collect();
            let graft = bytes.choose(&grafts).ok().map(|graft| (*graft).clone());
            let (action, hole) = (bytes.int_in_range(0..=3)?, usize::from(bytes.arbitrary::<u8>()?));
            guide = guide.changed(position, |node| match (action, graft) {
                (0, Some(graft)) => *node = graft,
                // An empty filling fits no hole, so that one choice is made anew.
                (1 | 2, _) if !node.2.is_empty() => {
                    let hole = hole % node.2.len();
                    node.2[hole] = Filling::Nodes(vec![ANEW]);
                }
                _ => *node = ANEW,
            });
        }
        Ok(guide)
    }
}
