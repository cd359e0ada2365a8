//! What the compiler resolved each name to, and which templates it instantiated.
//!
//! Tokens are known by their ids, so the answers still hold for what is left after edits. A token
//! that is new has none, and is judged by its name.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Event, Item, ItemKind, Span, Token, TokenKind, Tree, Xref};

/// A function, class, variable or alias, with all its declarations and instantiations.
pub type Entity = u32;

#[derive(Default)]
pub struct References {
    /// For the name in a declaration, what it declares.
    declared: FxHashMap<u32, Entity>,
    /// For any other token, what it led to. That includes the constructors and conversions that it calls.
    targets: FxHashMap<u32, Vec<Entity>>,
    /// Names that led to a definition of that name.
    resolved: FxHashSet<u32>,
    /// Names that, at least once, were read before their template's arguments were known.
    dependent: FxHashSet<u32>,
    used: FxHashSet<Entity>,
    /// Referred to from the headers that nvcc includes by itself.
    used_by_headers: FxHashSet<Entity>,
    chosen: FxHashSet<Entity>,
    instantiated: FxHashSet<Entity>,
    /// Tokens with a record, and whether the compiler came back to them for an instantiation.
    revisited: FxHashMap<u32, bool>,
    /// Where the front end died: the furthest token that it has a record of.
    pub died_after: Option<u32>,
}

impl References {
    /// Adds the records of one source. `positions` has, for each of its lines, the one token on it.
    pub fn add(&mut self, xref: &Xref, tokens: &[Token], positions: &[usize]) {
        let placed = || {
            let place = |line: u32| positions.get((line as usize).wrapping_sub(1)).copied();
            xref.records.iter().filter_map(move |record| Some((record, place(record.line)?)))
        };
        // An entity is known by the position of one of its declarations.
        let mut entities = UnionFind::default();
        let mut first_declarations: FxHashMap<u64, usize> = FxHashMap::default();
        for (record, at) in placed().filter(|(record, _)| record.event != Event::Reference) {
            entities.join(at, *first_declarations.entry(record.symbol).or_insert(at));
        }
        let has_other_sources = tokens.iter().skip(1).any(|token| token.kind == TokenKind::FileStart);
        let mut defined = FxHashSet::default();
        let (mut instantiations, mut first_seen) = (0, FxHashMap::default());
        for (record, at) in placed() {
            let id = tokens[at].id;
            instantiations += u32::from(record.event == Event::Instantiation);
            let is_later = *first_seen.entry(id).or_insert(instantiations) < instantiations;
            self.revisited.insert(id, is_later);
            if record.event != Event::Reference {
                let entity = tokens[entities.find(at)].id;
                self.declared.insert(id, entity);
                defined.extend(matches!(record.event, Event::Definition | Event::Instantiation).then_some(entity));
                self.chosen.extend(matches!(record.event, Event::Instance | Event::Instantiation).then_some(entity));
                self.instantiated.extend((record.event == Event::Instantiation).then_some(entity));
            }
        }
        for (record, at) in placed().filter(|(record, _)| record.event == Event::Reference) {
            let id = tokens[at].id;
            let Some(&declaration) = first_declarations.get(&record.symbol) else {
                self.dependent.insert(id);
                continue;
            };
            let entity = tokens[entities.find(declaration)].id;
            let targets = self.targets.entry(id).or_default();
            if !targets.contains(&entity) {
                targets.push(entity);
            }
            self.used.insert(entity);
            // What this source only declares may be defined in another.
            if tokens[declaration].text == tokens[at].text && (defined.contains(&entity) || !has_other_sources) {
                self.resolved.insert(id);
            }
        }
        let from_headers = xref
            .records
            .iter()
            .filter(|record| record.line == 0)
            .filter_map(|record| first_declarations.get(&record.symbol));
        self.used_by_headers.extend(from_headers.map(|&declaration| tokens[entities.find(declaration)].id));
        self.used.extend(&self.used_by_headers);
        if !xref.is_complete {
            self.died_after = placed().map(|(_, at)| at).max().map(|at| tokens[at].id);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.declared.is_empty()
    }

    /// What the declaration with this name declares.
    pub fn entity(&self, name: &Token) -> Option<Entity> {
        self.declared.get(&name.id).copied()
    }

    pub fn targets(&self, token: &Token) -> &[Entity] {
        self.targets.get(&token.id).map_or(&[], Vec::as_slice)
    }

    /// Whether it is a declaration's name, or its targets are all that it can mean.
    pub fn is_resolved(&self, token: &Token) -> bool {
        self.resolved.contains(&token.id)
            || self.declared.contains_key(&token.id) && !self.targets.contains_key(&token.id)
    }

    pub fn is_used_by_headers(&self, entity: Entity) -> bool {
        self.used_by_headers.contains(&entity)
    }

    pub fn is_dependent(&self, token: &Token) -> bool {
        self.dependent.contains(&token.id)
    }

    /// Whether the compiler knows the item and nothing refers to it. Uses in constraints and in the
    /// signatures of templates, and by implicit member functions, leave no record.
    pub fn is_unreferenced(&self, tree: &Tree, item: &Item) -> bool {
        let is_unused =
            |&name: &usize| self.entity(&tree.tokens[name]).is_some_and(|entity| !self.used.contains(&entity));
        !item.names.is_empty() && item.names.iter().all(is_unused)
    }

    /// Whether the template was ever chosen for some arguments.
    pub fn has_instances(&self, tree: &Tree, item: &Item) -> bool {
        item.name().and_then(|name| self.entity(&tree.tokens[name])).is_some_and(|entity| self.chosen.contains(&entity))
    }

    pub fn is_instantiated(&self, tree: &Tree, item: &Item) -> bool {
        item.name()
            .and_then(|name| self.entity(&tree.tokens[name]))
            .is_some_and(|entity| self.instantiated.contains(&entity))
    }

    /// Whether it is a template, or a member of one, whose body was never compiled for any arguments.
    pub fn is_uninstantiated(&self, tree: &Tree, item: &Item) -> bool {
        let (Some(name), Some(body)) = (item.name(), item.body) else { return false };
        let visits = |span: Span| tree.tokens[span].iter().filter_map(|token| self.revisited.get(&token.id).copied());
        if self.is_empty() || !matches!(item.kind, ItemKind::Class | ItemKind::Function) || !tree.is_templated(item) {
            return false;
        }
        let entity = self.entity(&tree.tokens[name]);
        let compiled = item.colon.unwrap_or(body)..tree.after(body);
        let is_read_once = visits(compiled.clone()).next().is_some() && !visits(compiled).any(|is_later| is_later);
        // The record of an instantiation names the primary template, so only a specialization's own text tells.
        if item.kind == ItemKind::Class && tree.is_specialization(item) {
            return is_read_once;
        }
        let Some(entity) = entity else { return false };
        let may_be_lost = self.died_after.is_some() && self.used.contains(&entity);
        match item.kind {
            _ if may_be_lost => false,
            // A friend's instantiation has no record.
            ItemKind::Function if tree.has(item.prefix(), "friend") => {
                !self.instantiated.contains(&entity) && is_read_once
            }
            _ => !self.instantiated.contains(&entity),
        }
    }

    /// Whether the compiler came back to the item's own text for an instantiation.
    pub fn is_revisited(&self, tree: &Tree, item: &Item) -> bool {
        tree.tokens[item.span.clone()].iter().any(|token| self.revisited.get(&token.id) == Some(&true))
    }
}

#[derive(Default)]
struct UnionFind(FxHashMap<usize, usize>);

impl UnionFind {
    fn find(&self, at: usize) -> usize {
        std::iter::successors(Some(at), |at| self.0.get(at).copied()).last().unwrap_or(at)
    }

    fn join(&mut self, first: usize, second: usize) {
        let (first, second) = (self.find(first), self.find(second));
        if first != second {
            self.0.insert(first.max(second), first.min(second));
        }
    }
}
