//! Under which conditions C++ can come to use a declaration.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use smol_str::SmolStr;

use crate::syntax::{Item, ItemKind, TokenKind, Tree};

#[derive(Default)]
pub(super) struct Conditions {
    /// One of these must be mentioned, unless there are none.
    pub triggers: Vec<SmolStr>,
    /// All of these must be.
    pub guards: Vec<SmolStr>,
}

pub(super) struct Rules<'a> {
    tree: &'a Tree,
    classes: FxHashSet<&'a str>,
    /// Functions with an overload that takes no class.
    plain_overloads: FxHashSet<&'a str>,
    opened_namespaces: FxHashSet<Vec<&'a str>>,
}

impl<'a> Rules<'a> {
    pub fn new(tree: &'a Tree) -> Self {
        let is_free = |item: &&Item| !item.is_local && tree.class_of(item).is_none();
        let name_of = |item: &Item| item.name().map(|at| tree.text(at));
        let mut classes: FxHashSet<&str> = tree.items_of(ItemKind::Class).filter(is_free).filter_map(name_of).collect();
        // A name that is a template parameter somewhere does not prove that the class is meant.
        for open in tree.items.iter().filter_map(|item| item.template) {
            for at in tree.parameters(open).iter().filter_map(|parameter| parameter.name) {
                classes.remove(tree.text(at));
            }
        }
        let mut rules =
            Self { tree, classes, plain_overloads: FxHashSet::default(), opened_namespaces: FxHashSet::default() };
        let functions = tree.items_of(ItemKind::Function).filter(is_free);
        rules.plain_overloads =
            functions.filter(|item| rules.classes_in(item.parameters).is_empty()).filter_map(name_of).collect();
        rules
    }

    /// The classes that the entries of a list name outright, not inside traits or default arguments.
    fn classes_in(&self, open: Option<usize>) -> Vec<SmolStr> {
        let tree = self.tree;
        let required =
            open.into_iter().flat_map(|open| tree.parameters(open)).filter(|parameter| parameter.default.is_none());
        let names_class = |&at: &usize| {
            self.classes.contains(tree.text(at)) && tree.name_end(at) <= tree.after(at + 1) && tree.text(at + 1) != "::"
        };
        let types = required.filter_map(|parameter| {
            let span = parameter.declaration.start..parameter.name.unwrap_or(parameter.declaration.end);
            let last = tree.top_level(span).filter(|&at| tree.is_identifier(at)).last()?;
            Some(last).filter(names_class)
        });
        types
            .map(|at| tree.tokens[at].text.clone())
            .filter(|name| name != "initializer_list")
            .unique()
            .take(u8::MAX.into())
            .collect()
    }

    pub fn conditions(&mut self, item: &'a Item) -> Option<Conditions> {
        let tree = self.tree;
        let mut triggers: Vec<SmolStr> = item.names.iter().map(|&at| tree.tokens[at].text.clone()).collect();
        let class = tree.class_of(item);
        let Some(name) = item.name() else {
            let is_layout = item.kind != ItemKind::Other || tree.text(item.span.start + 1) == ":";
            let is_pragma = tree.kind(item.span.start) == Some(TokenKind::Directive);
            return (class.is_some() && (is_layout || is_pragma)
                || is_pragma && changes_meaning(tree.text(item.span.start)))
            .then(Conditions::default);
        };
        let says = |word| tree.has(item.prefix(), word);
        let is_operator = tree.text(name) == "operator";
        let mut guards = Vec::new();
        if item.kind == ItemKind::Namespace {
            // Only the first opening says whether a namespace is inline; later ones live by their members.
            let path = tree.ancestry(item).flat_map(|outer| &outer.names).map(|&at| tree.text(at)).collect();
            guards.extend(tree.parent(item).and_then(Item::name).map(|at| tree.tokens[at].text.clone()));
            return self.opened_namespaces.insert(path).then_some(Conditions { triggers, guards });
        }
        if class.is_some() {
            let is_field = item.kind == ItemKind::Variable && !says("static") && !says("friend")
                || item.kind == ItemKind::Class && item.names.len() > 1;
            if is_field || is_operator || says("virtual") || tree.has(item.head..item.span.end, "override") {
                triggers.clear();
            }
        } else if tree.is_qualified(item) && item.kind != ItemKind::Using {
            let start = tree.name_start(name - usize::from(tree.before(name) == "~"));
            guards.extend(
                tree.top_level(start..name)
                    .filter(|&at| tree.is_identifier(at))
                    .last()
                    .map(|at| tree.tokens[at].text.clone()),
            );
            triggers.retain(|_| !is_operator);
        } else if is_operator {
            triggers.clear();
            guards = self.classes_in(item.parameters);
            if matches!(tree.text(name + 1), "new" | "delete") {
                triggers.push("new".into());
            } else if guards.is_empty() {
                guards.extend(tree.parent(item).and_then(Item::name).map(|at| tree.tokens[at].text.clone()));
            }
        } else if item.kind == ItemKind::Function && self.plain_overloads.contains(tree.text(name)) {
            guards = self.classes_in(item.parameters);
        } else if item.kind == ItemKind::Using {
            // Both ends of a using-declaration have one name, so only its namespace tells whether it is used.
            guards.extend(tree.parent(item).and_then(Item::name).map(|at| tree.tokens[at].text.clone()));
        }
        if tree.opens(name + 1, "<") && !is_operator {
            guards.extend(self.classes_in(Some(name + 1)));
        }
        Some(Conditions { triggers, guards: guards.into_iter().unique().collect() })
    }
}

fn changes_meaning(directive: &str) -> bool {
    !directive.contains("pragma") || directive.contains("pack")
}
