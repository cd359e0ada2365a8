//! Works out for each declaration what makes it live, and what it makes live.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::conditions::{Conditions, Rules};
use super::mentions::{KINDS_OF_MENTION, Mention, RESOLVED, mentions};
use super::{EXTRAS, Extra, Fact, Gate, Slicer, Unit};
use crate::syntax::{Entity, Item, ItemKind, References, Span, Tree};

struct Builder<'a> {
    slicer: Slicer,
    tree: &'a Tree,
    references: &'a References,
    rules: Rules<'a>,
    declared: FxHashSet<(usize, &'a str)>,
    namespaces: FxHashSet<&'a str>,
    /// The names in using-declarations.
    imported: FxHashSet<&'a str>,
    /// Primary templates by their names.
    templates: FxHashMap<&'a str, Vec<usize>>,
    /// The members of classes, by their class's name and their own.
    members: FxHashMap<(&'a str, &'a str), Vec<usize>>,
    /// For the entities that are declared outside functions.
    entities: FxHashMap<Entity, Fact>,
}

impl<'a> Builder<'a> {
    fn new_facts(&mut self, count: usize) -> Fact {
        let first = self.slicer.waiting.len();
        self.slicer.waiting.resize_with(first + count, Vec::new);
        first as Fact
    }

    fn mention(&mut self, word: &str, mention: Mention) -> Fact {
        let first = self.slicer.words.get(word).copied().unwrap_or_else(|| {
            let first = self.new_facts(KINDS_OF_MENTION);
            *self.slicer.words.entry(word.into()).or_insert(first)
        });
        first + mention as Fact
    }

    fn entities_of(&self, item: &Item) -> Vec<Entity> {
        let is_known = !matches!(item.kind, ItemKind::Namespace | ItemKind::Using);
        item.names
            .iter()
            .filter(|_| is_known)
            .filter_map(|&name| self.references.entity(&self.tree.tokens[name]))
            .collect()
    }

    fn is_in_namespace(&self, item: &Item) -> bool {
        self.tree.ancestry(item).skip(1).any(|outer| is_closed_namespace(self.tree, outer))
    }

    /// Whether the name is qualified by something other than a namespace.
    fn is_after_class(&self, at: usize) -> bool {
        let tree = self.tree;
        let joint = at.saturating_sub(1 + usize::from(tree.before(at) == "template"));
        let is_class = || {
            tree.before(joint) == ">"
                || tree.is_identifier(joint.wrapping_sub(1)) && !self.namespaces.contains(tree.before(joint))
        };
        tree.text(joint) == "::" && is_class()
    }

    /// What holds once `unit`, which is these `parts` of an item, is live. The first facts are the units' own.
    fn facts(&mut self, unit: usize, index: usize, parts: [Span; 2]) -> Box<[Fact]> {
        let item = &self.tree.items[index];
        let (tree, references) = (self.tree, self.references);
        let class = item.parent.filter(|_| tree.class_of(item).is_some());
        let is_own =
            |word: &str| [Some(index), class].iter().flatten().any(|owner| self.declared.contains(&(*owner, word)));
        let positions = parts.into_iter().flatten().collect_vec();
        let code = positions.iter().map(|&at| tree.text(at)).collect_vec();
        let mentions = mentions(&code, self.slicer.is_open || self.is_in_namespace(item), is_own);
        let targets = |at: usize| {
            let token = &tree.tokens[at];
            references.targets(token).iter().copied().chain(references.entity(token))
        };
        let mut facts = vec![unit as Fact];
        facts.extend(positions.iter().flat_map(|&at| targets(at)).filter_map(|entity| self.entities.get(&entity)));
        // The compiler leaves no record when it puts arguments into a template's signature.
        let signature_end =
            item.body.or(Some(item.span.end)).filter(|_| item.template.is_some() && item.kind != ItemKind::Class);
        let is_substituted =
            |at: usize| at < signature_end.unwrap_or(item.head) && references.is_dependent(&tree.tokens[at]);
        for (offset, word, scopes) in mentions {
            let is_member = |at: usize| !references.is_empty() && self.is_after_class(at);
            let scopes = if offset.is_some_and(|offset| is_member(positions[offset])) {
                &[Mention::InClass, Mention::AsType]
            } else {
                scopes
            };
            let resolved = offset
                .map(|offset| positions[offset])
                .filter(|&at| references.is_resolved(&tree.tokens[at]) && !is_substituted(at));
            let kinds = match resolved {
                None => scopes,
                Some(at) if targets(at).any(|entity| self.entities.contains_key(&entity)) => RESOLVED,
                // Namespaces and using-declarations are no entities.
                Some(_) if self.namespaces.contains(word) || self.imported.contains(word) => RESOLVED,
                // Any other is a local name.
                Some(_) => &[],
            };
            facts.extend(kinds.iter().map(|kind| self.mention(word, *kind)).collect_vec());
        }
        facts.sort_unstable();
        facts.dedup();
        facts.into()
    }

    /// For a member that is defined outside its class, those inside with its name.
    fn declarations_in_class(&self, item: &Item) -> Option<Vec<Fact>> {
        let (tree, name) = (self.tree, item.name()?);
        let class = tree
            .top_level(tree.name_start(name - usize::from(tree.before(name) == "~"))..name)
            .filter(|&at| tree.is_identifier(at))
            .last()?;
        Some(self.members.get(&(tree.text(class), tree.text(name)))?.iter().map(|&index| index as Fact).collect())
    }

    /// What a specialization, or a member outside its class, cannot stand without.
    fn earlier_declarations(&self, item: &Item) -> Vec<u32> {
        let tree = self.tree;
        let Some(name) = item.name().filter(|_| !self.references.is_empty() && item.kind != ItemKind::Using) else {
            return Vec::new();
        };
        let in_class = self.declarations_in_class(item).filter(|_| tree.is_qualified(item)).unwrap_or_default();
        let entities = self.entities_of(item);
        let is_same =
            |&index: &u32| self.entities_of(&tree.items[index as usize]).iter().any(|entity| entities.contains(entity));
        let in_class =
            if in_class.iter().any(is_same) { in_class.into_iter().filter(is_same).collect() } else { in_class };
        let is_primary = |&&index: &&usize| {
            let other = &tree.items[index];
            tree.is_qualified(item)
                || tree.namespaces_around(other) == tree.namespaces_around(item)
                    && tree.class_of(other).and(other.parent) == tree.class_of(item).and(item.parent)
        };
        let primaries = self
            .templates
            .get(tree.text(name))
            .filter(|_| tree.is_specialization(item))
            .into_iter()
            .flatten()
            .filter(is_primary);
        in_class.into_iter().chain(primaries.map(|&index| index as u32)).collect()
    }

    fn add_gate(&mut self, unit: usize, triggers: &[Fact], guards: &[Fact]) {
        let conditions = guards.len() as u16 + u16::from(!triggers.is_empty());
        let gate = self.slicer.gates.len() as u32;
        self.slicer.gates.push(Gate { unit: unit as u32, conditions });
        self.slicer.unconditional.extend((conditions == 0).then_some(unit));
        for (facts, is_guard) in [(triggers, false), (guards, true)] {
            facts.iter().for_each(|&fact| self.slicer.waiting[fact as usize].push((gate, is_guard)));
        }
    }

    fn add_gates(&mut self, index: usize, item: &'a Item, is_redeclared: bool) {
        let tree = self.tree;
        let class = item.parent.filter(|_| tree.class_of(item).is_some()).map(|class| self.slicer.body(class) as Fact);
        let entities = self.entities_of(item).iter().map(|entity| self.entities[entity]).collect_vec();
        let conditions = self.rules.conditions(item);
        if !entities.is_empty() {
            // A dependent call refers to each template of its name, whether or not that could be chosen.
            let is_used_by_headers =
                self.entities_of(item).iter().any(|&entity| self.references.is_used_by_headers(entity));
            let entities = if is_used_by_headers && class.is_some() { &[][..] } else { &entities };
            let is_only_candidate = item.kind == ItemKind::Function
                && item.template.is_some()
                && !self.references.has_instances(tree, item);
            let guards = conditions.iter().filter(|_| is_only_candidate).flat_map(|conditions| &conditions.guards);
            let guards = guards.map(|word| self.mention(word, Mention::AsType)).chain(class).collect_vec();
            self.add_gate(index, entities, &guards);
        }
        let Some(Conditions { mut triggers, guards }) = conditions else { return };
        // The headers that nvcc includes by itself reach their templates' specializations without a word in this text.
        let extends_header = |item: &Item| {
            tree.is_specialization(item)
                && !self.templates.contains_key(tree.text(item.names[0]))
                && self.references.is_revisited(tree, item)
        };
        if extends_header(item) && !guards.is_empty()
            || item.kind != ItemKind::Function && tree.class_of(item).is_some_and(extends_header)
        {
            triggers.clear();
        }
        let is_outside_its_class = tree.is_qualified(item) && item.kind != ItemKind::Using;
        if is_outside_its_class && is_redeclared
            || (is_outside_its_class || tree.is_specialization(item)) && self.references.is_uninstantiated(tree, item)
        {
            return;
        }
        if is_outside_its_class && let Some(declarations) = self.declarations_in_class(item) {
            return self.add_gate(index, &declarations, &[]);
        }
        let home = match class.is_some() || is_outside_its_class {
            true => Mention::InClass,
            false if self.is_in_namespace(item) => Mention::InNamespace,
            false => Mention::InFile,
        };
        let is_never_named = entities.is_empty() || tree.is_specialization(item) || tree.has_no_result(item);
        let kinds = [Some(home), is_never_named.then_some(Mention::Resolved)];
        let triggers = triggers
            .iter()
            .cartesian_product(kinds.into_iter().flatten())
            .map(|(word, kind)| self.mention(word, kind))
            .collect_vec();
        let is_unnamed = matches!(item.kind, ItemKind::Function | ItemKind::Using)
            && (triggers.is_empty() || tree.has_no_result(item));
        let is_layout = tree.has(item.prefix(), "virtual") || tree.has(item.head..item.span.end, "override");
        // The call of a constructor often leaves no record, but its instantiation does.
        let is_compiled = match tree.is_templated(item) {
            true => self.references.is_instantiated(tree, item),
            false => tree.has_no_result(item),
        };
        let is_special = class.is_some() && (is_layout || is_compiled || tree.has(item.head..item.span.end, "default"));
        let extra = (is_unnamed && !is_special && !self.references.is_empty())
            .then(|| self.slicer.extra(Extra::UnnamedFunctions) as Fact);
        let guards =
            guards.iter().map(|word| self.mention(word, Mention::AsType)).chain(class).chain(extra).collect_vec();
        self.add_gate(index, &triggers, &guards);
    }
}

impl Slicer {
    pub fn with_references(tree: &Tree, references: &References) -> Self {
        let is_open =
            tree.items_of(ItemKind::Using).any(|item| item.parent.is_none() && tree.text(item.head + 1) == "namespace");
        let is_separable = |item: &Item| {
            !item.is_local
                && item.body.is_some()
                && (item.kind == ItemKind::Function || references.is_uninstantiated(tree, item))
        };
        let separable = tree.items.iter().positions(|item| !references.is_empty() && is_separable(item)).collect_vec();
        let bodies = separable.iter().copied().zip(tree.items.len()..).collect();
        let first_extra = tree.items.len() + separable.len();
        let mut builder = Builder {
            slicer: Self { is_open, bodies, first_extra, ..Self::default() },
            tree,
            references,
            rules: Rules::new(tree),
            declared: declared_within(tree),
            namespaces: tree.namespace_names(),
            imported: tree.items_of(ItemKind::Using).flat_map(|item| &item.names).map(|&at| tree.text(at)).collect(),
            members: members_by_name(tree),
            templates: templates_by_name(tree),
            entities: FxHashMap::default(),
        };
        builder.new_facts(first_extra + EXTRAS);
        let declarations =
            tree.items.iter().filter(|item| !item.is_local).flat_map(|item| builder.entities_of(item)).counts();
        builder.entities = declarations.keys().map(|&entity| (entity, builder.new_facts(1))).collect();
        let body_start = |item: &Item| item.colon.or(item.body).unwrap_or(item.span.end);
        for (index, item) in tree.items.iter().enumerate() {
            let mut unit = Unit::default();
            if !item.is_local {
                let [mut head, tail] = tree.own_parts(item);
                if builder.slicer.bodies.contains_key(&index) {
                    head.end = body_start(item);
                }
                unit.parent = item.parent.map(|parent| builder.slicer.body(parent) as u32);
                unit.facts = builder.facts(index, index, [head, tail]);
                unit.needs = builder.earlier_declarations(item);
                let is_redeclared = builder.entities_of(item).iter().any(|entity| declarations[entity] > 1);
                builder.add_gates(index, item, is_redeclared);
            }
            builder.slicer.units.push(unit);
        }
        for index in separable {
            let item = &tree.items[index];
            let body = body_start(item)..tree.own_parts(item)[0].end;
            let facts = builder.facts(builder.slicer.units.len(), index, [body, 0..0]);
            builder.slicer.units.push(Unit { parent: Some(index as u32), facts, needs: Vec::new() });
            if !references.is_uninstantiated(tree, item) {
                let is_evaluated =
                    ["constexpr", "consteval", "auto", "decltype"].iter().any(|word| tree.has(item.prefix(), word));
                let extra = (!is_evaluated).then(|| builder.slicer.extra(Extra::Bodies) as Fact);
                builder.add_gate(builder.slicer.body(index), &[index as Fact], extra.as_slice());
            }
        }
        builder
            .slicer
            .units
            .extend((first_extra..).take(EXTRAS).map(|unit| Unit { facts: [unit as Fact].into(), ..Unit::default() }));
        builder.slicer
    }
}

fn members_by_name(tree: &Tree) -> FxHashMap<(&str, &str), Vec<usize>> {
    let mut members: FxHashMap<_, Vec<_>> = FxHashMap::default();
    for (index, item) in tree.items.iter().enumerate().filter(|(_, item)| item.body.is_none() && !item.is_local) {
        if let Some((class, name)) = tree.class_of(item).and_then(Item::name).zip(item.name()) {
            members.entry((tree.text(class), tree.text(name))).or_default().push(index);
        }
    }
    members
}

fn templates_by_name(tree: &Tree) -> FxHashMap<&str, Vec<usize>> {
    let mut templates: FxHashMap<_, Vec<_>> = FxHashMap::default();
    for (index, item) in tree
        .items
        .iter()
        .enumerate()
        .filter(|(_, item)| item.template.is_some() && !item.is_local && !tree.is_specialization(item))
    {
        item.name().into_iter().for_each(|name| templates.entry(tree.text(name)).or_default().push(index));
    }
    templates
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
