//! Which declarations a piece of code needs, judged by names.
//!
//! A declaration is live once its name is mentioned by live code, its class is live, and so is
//! each class without which it could never be chosen.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use smol_str::SmolStr;

use super::conditions::{Conditions, Rules};
use super::{Item, ItemKind, Tree, words};

/// A word, and the kind of scope in which it is looked up.
type Name = u32;

/// Keeping these apart stops a local `value` or a member `get` from pulling in a library's.
#[derive(Clone, Copy)]
enum Scope {
    File,
    Namespace,
    Class,
}

const ANYWHERE: &[Scope] = &[Scope::File, Scope::Namespace, Scope::Class];

/// Works on the indices of a tree's items, and does not need the tree once built.
pub struct Slicer {
    words: FxHashMap<SmolStr, u32>,
    units: Vec<Unit>,
    /// For each name, the units that wait for it, and whether as a guard.
    waiting: Vec<Vec<(u32, bool)>>,
    unconditional: Vec<usize>,
    /// A using-directive at file scope lets any name reach into namespaces.
    is_open: bool,
}

#[derive(Default)]
struct Unit {
    parent: Option<u32>,
    mentions: Box<[Name]>,
    members: Vec<u32>,
    conditions: u16,
}

/// Each word of `code` with the scopes that it may refer to. `is_own` says which unqualified words
/// stay within the function or class.
fn mentions<'a>(
    code: &[&'a str],
    sees_namespaces: bool,
    is_own: impl Fn(&str) -> bool,
) -> Vec<(&'a str, &'static [Scope])> {
    let text = |at: usize| code.get(at).copied().unwrap_or_default();
    let sees_namespaces = sees_namespaces || code.contains(&"namespace");
    let has_foreign_types = code.contains(&"::");
    let mut found = Vec::new();
    for (at, &word) in code.iter().enumerate() {
        let before = |distance: usize| text(at.wrapping_sub(distance));
        let binds = word == "[" && (before(1) == "auto" || before(2) == "auto" && before(1).starts_with('&'));
        found.extend(words::implied_names(if binds { "auto [" } else { word }).iter().map(|name| (*name, ANYWHERE)));
        if !word.starts_with(|c: char| c.is_alphabetic() || c == '_') || words::is_keyword(word) {
            continue;
        }
        let scopes = match before(1 + usize::from(before(1) == "template")) {
            "." => &[Scope::Class],
            // After anything else, the arrow may lead to a type.
            "->" if !matches!(before(2), ")" | "}" | "&" | "&&") && !words::is_keyword(before(2)) => &[Scope::Class],
            "::" => ANYWHERE,
            _ if is_own(word) => &[Scope::Class],
            // A call finds functions in the namespaces of its arguments.
            _ if sees_namespaces || has_foreign_types && text(at + 1) == "(" => ANYWHERE,
            _ => &[Scope::File, Scope::Class],
        };
        found.push((word, scopes));
    }
    found
}

impl Slicer {
    pub fn new(tree: &Tree) -> Self {
        let is_open =
            tree.items_of(ItemKind::Using).any(|item| item.parent.is_none() && tree.text(item.head + 1) == "namespace");
        let mut slicer = Self {
            words: FxHashMap::default(),
            units: Vec::new(),
            waiting: Vec::new(),
            unconditional: Vec::new(),
            is_open,
        };
        slicer.units.resize_with(tree.items.len(), Unit::default);
        let (mut rules, declared) = (Rules::new(tree), declared_within(tree));
        for (index, item) in tree.items.iter().enumerate().filter(|(_, item)| !item.is_local) {
            let class = item.parent.filter(|_| tree.class_of(item).is_some());
            let is_in_namespace = tree.ancestry(item).skip(1).any(|outer| is_closed_namespace(tree, outer));
            let is_own =
                |word: &str| [Some(index), class].iter().flatten().any(|owner| declared.contains(&(*owner, word)));
            let code = tree.own_parts(item).into_iter().flatten().map(|at| tree.text(at)).collect_vec();
            let mut names = Vec::new();
            for (word, scopes) in mentions(&code, is_open || is_in_namespace, is_own) {
                names.extend(scopes.iter().map(|scope| slicer.intern(word, *scope)));
            }
            names.sort_unstable();
            names.dedup();
            // A unit without conditions is never wanted for itself; one that nothing meets keeps it out.
            let mut unit = Unit {
                parent: item.parent.map(|parent| parent as u32),
                mentions: names.into(),
                members: Vec::new(),
                conditions: 1,
            };
            if let Some(Conditions { triggers, guards }) = rules.conditions(item) {
                unit.conditions = guards.len() as u16 + u16::from(!triggers.is_empty()) + u16::from(class.is_some());
                let home = match class.is_some() || tree.is_qualified(item) && item.kind != ItemKind::Using {
                    true => Scope::Class,
                    false if is_in_namespace => Scope::Namespace,
                    false => Scope::File,
                };
                for (word, scope, is_guard) in triggers
                    .iter()
                    .map(|word| (word, home, false))
                    .chain(guards.iter().map(|word| (word, Scope::File, true)))
                {
                    let name = slicer.intern(word, scope);
                    slicer.waiting[name as usize].push((index as u32, is_guard));
                }
                class.into_iter().for_each(|class| slicer.units[class].members.push(index as u32));
            }
            slicer.unconditional.extend((unit.conditions == 0).then_some(index));
            slicer.units[index] = unit;
        }
        slicer
    }

    fn intern(&mut self, word: &str, scope: Scope) -> Name {
        let first = self.words.get(word).copied().unwrap_or_else(|| {
            let first = self.waiting.len() as u32;
            self.waiting.resize_with(self.waiting.len() + ANYWHERE.len(), Vec::new);
            *self.words.entry(word.into()).or_insert(first)
        });
        first + scope as u32
    }

    /// For each item, whether it is one of `roots`, or needed by them or by `code`, the tokens of text at file scope.
    pub fn live(&self, roots: impl IntoIterator<Item = usize>, code: &[&str]) -> Vec<bool> {
        let mut live = vec![false; self.units.len()];
        let mut triggered = vec![false; self.units.len()];
        let mut met = vec![0u16; self.units.len()];
        let mut mentioned = vec![false; self.waiting.len()];
        let mut units: Vec<usize> = roots.into_iter().chain(self.unconditional.iter().copied()).collect();
        let known = mentions(code, self.is_open, |_| false)
            .into_iter()
            .filter_map(|(word, scopes)| Some((*self.words.get(word)?, scopes)));
        let mut names: Vec<Name> =
            known.flat_map(|(first, scopes)| scopes.iter().map(move |scope| first + *scope as u32)).collect();
        let mut meet = |unit: u32, units: &mut Vec<usize>| {
            met[unit as usize] += 1;
            if met[unit as usize] == self.units[unit as usize].conditions {
                units.push(unit as usize);
            }
        };
        loop {
            if let Some(name) = names.pop() {
                if !std::mem::replace(&mut mentioned[name as usize], true) {
                    for &(unit, is_guard) in &self.waiting[name as usize] {
                        if is_guard || !std::mem::replace(&mut triggered[unit as usize], true) {
                            meet(unit, &mut units);
                        }
                    }
                }
            } else if let Some(index) = units.pop() {
                if !std::mem::replace(&mut live[index], true) {
                    let unit = &self.units[index];
                    names.extend(unit.mentions.iter().filter(|&&name| !mentioned[name as usize]));
                    units.extend(unit.parent.map(|parent| parent as usize));
                    unit.members.iter().for_each(|&member| meet(member, &mut units));
                }
            } else {
                return live;
            }
        }
    }
}

fn is_closed_namespace(tree: &Tree, item: &Item) -> bool {
    item.kind == ItemKind::Namespace && !item.names.is_empty() && tree.text(item.span.start) != "inline"
}

/// For each function its parameters and locals, and for each class its members, by the owner's index.
fn declared_within(tree: &Tree) -> FxHashSet<(usize, &str)> {
    let mut declared = FxHashSet::default();
    for (index, item) in tree.items.iter().enumerate() {
        let parameters = [item.template, item.parameters.filter(|_| item.body.is_some())]
            .into_iter()
            .flatten()
            .flat_map(|open| tree.parameters(open));
        declared.extend(parameters.filter_map(|parameter| parameter.name).map(|at| (index, tree.text(at))));
        let is_member = tree.class_of(item).is_some() && !tree.has(item.prefix(), "friend");
        // A constructor has its class's name, and a local may share its name with what initializes it.
        let hides = matches!(item.kind, ItemKind::Variable | ItemKind::Alias) && (is_member || item.is_local);
        for &name in item
            .names
            .iter()
            .filter(|&&name| hides && tree.occurrences_in(tree.text(name), item.span.clone()).len() == 1)
        {
            declared.extend(item.parent.map(|owner| (owner, tree.text(name))));
        }
    }
    declared
}

#[cfg(test)]
mod tests {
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
