//! Which declarations a piece of code needs.
//!
//! Where the compiler has said what a name means, that declaration is needed. Any other name needs all
//! that it could mean: a declaration is live once its name is mentioned by live code, its class is live,
//! and so is each class without which it could never be chosen. The body of a template that was never
//! instantiated is not needed at all.
//!
//! With the compiler's references, a slice starts as small as it can be, and an [`Extra`] widens it.

mod builder;
mod conditions;
mod mentions;

use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use self::mentions::mentions;
use super::{References, Tree};

/// Something that live code brings about: a word is mentioned in some way, an entity is referred to, a class is live.
type Fact = u32;

/// What a slice has only if this is one of its roots.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Extra {
    /// The bodies of functions that the front end does not have to evaluate.
    Bodies,
    /// Operators and constructors that nothing is known to call. Their uses in
    /// constraints and by implicit member functions leave no record.
    UnnamedFunctions,
}

const EXTRAS: usize = 2;

/// Keeps or drops units: a tree's items by their indices, then the bodies that can go without their
/// items, then the extras. It does not need the tree once built.
#[derive(Default)]
pub struct Slicer {
    /// The first of each word's facts.
    words: FxHashMap<SmolStr, Fact>,
    units: Vec<Unit>,
    gates: Vec<Gate>,
    /// For each fact, the gates that wait for it, and whether as a guard.
    waiting: Vec<Vec<(u32, bool)>>,
    unconditional: Vec<usize>,
    /// For a function or an uninstantiated class template, the unit of its body.
    bodies: FxHashMap<usize, usize>,
    first_extra: usize,
    /// A using-directive at file scope lets any name reach into namespaces.
    is_open: bool,
}

#[derive(Default)]
struct Unit {
    parent: Option<u32>,
    facts: Box<[Fact]>,
    /// Units that it has proved to need, though nothing in its text says so.
    needs: Vec<u32>,
}

/// One way for a unit to become live: by any one of its triggers, together with all of its guards.
struct Gate {
    unit: u32,
    conditions: u16,
}

impl Slicer {
    /// By names alone.
    pub fn new(tree: &Tree) -> Self {
        Self::with_references(tree, &References::default())
    }

    /// The unit that holds an item's body, which may be the item itself.
    pub fn body(&self, item: usize) -> usize {
        self.bodies.get(&item).copied().unwrap_or(item)
    }

    pub fn extra(&self, extra: Extra) -> usize {
        self.first_extra + extra as usize
    }

    pub fn add_need(&mut self, unit: usize, needed: usize) {
        self.units[unit].needs.push(needed as u32);
    }

    /// For each unit, whether it is one of `roots`, or needed by them or by `code`, the tokens of text at file scope.
    pub fn live(&self, roots: impl IntoIterator<Item = usize>, code: &[&str]) -> Vec<bool> {
        let mut live = vec![false; self.units.len()];
        let mut triggered = vec![false; self.gates.len()];
        let mut met = vec![0u16; self.gates.len()];
        let mut holds = vec![false; self.waiting.len()];
        let mut units: Vec<usize> = roots.into_iter().chain(self.unconditional.iter().copied()).collect();
        let known = mentions(code, self.is_open, |_| false)
            .into_iter()
            .filter_map(|(_, word, scopes)| Some((*self.words.get(word)?, scopes)));
        let mut facts: Vec<Fact> =
            known.flat_map(|(first, scopes)| scopes.iter().map(move |scope| first + *scope as Fact)).collect();
        loop {
            if let Some(fact) = facts.pop() {
                if std::mem::replace(&mut holds[fact as usize], true) {
                    continue;
                }
                for &(gate, is_guard) in &self.waiting[fact as usize] {
                    let gate = gate as usize;
                    if is_guard || !std::mem::replace(&mut triggered[gate], true) {
                        met[gate] += 1;
                        units.extend(
                            (met[gate] == self.gates[gate].conditions).then_some(self.gates[gate].unit as usize),
                        );
                    }
                }
            } else if let Some(index) = units.pop() {
                if !std::mem::replace(&mut live[index], true) {
                    let unit = &self.units[index];
                    facts.extend(unit.facts.iter().filter(|&&fact| !holds[fact as usize]));
                    units.extend(unit.parent.iter().chain(&unit.needs).map(|&other| other as usize));
                }
            } else {
                return live;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;
    use crate::syntax::{Language, lex_cpp};

    fn kept(text: &str, root: &str) -> String {
        let tree = Tree::new(lex_cpp(text), Language::Cpp);
        let live = Slicer::new(&tree).live([], &[root]);
        tree.items
            .iter()
            .zip(live)
            .filter(|(_, live)| *live)
            .filter_map(|(item, _)| item.name())
            .map(|at| tree.text(at))
            .join(" ")
    }

    #[test]
    fn members_are_kept_one_by_one() {
        let text = "struct A { int field; A(); int used(); int unused(); }; int f() { return A().used(); } int g();";
        assert_eq!(kept(text, "f"), "A field A used f");
    }

    #[test]
    fn a_name_reaches_only_the_scopes_that_it_can_mean() {
        let text = "namespace n { int value, get, used; } int size; int f(int size) { int value; return size + value + o.get + n::used; }";
        assert_eq!(kept(text, "f"), "n value f");
        assert_eq!(kept(&text.replace("n::used", "0"), "f"), "f");
    }

    #[test]
    fn operators_and_specializations_follow_their_classes() {
        let text = "struct A {}; struct B {}; A operator+(A, A); B operator+(B, B); \
                    template <class T> struct H; template <> struct H<A> {}; template <> struct H<B> {}; H<A> h;";
        assert_eq!(kept(text, "h"), "A operator H H h");
    }
}
