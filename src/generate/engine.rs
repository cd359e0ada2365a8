//! Expands rules into text. Each choice comes from the guide if that still fits, else from the bytes.

use std::ops::RangeInclusive;

use arbitrary::Unstructured;
use smol_str::SmolStr;

use super::Generator;
use super::candidates::{Candidate, Question};
use super::derivation::{EXISTING, Filling, Node};
use super::rule::{Filter, Hole, Part, Path, Piece, Rule, Symbol, Text};
use super::scope::{Bindings, Entry, Offer, Scope, Type, TypeId, Value};

/// How deep rules may nest, whatever the grammar says.
pub const MAX_DEPTH: usize = 48;
const MAX_STEPS: usize = 20_000;
const MAX_TEXT_BYTES: usize = 1 << 20;
const TRIES_PER_HOLE: usize = 12;
/// Below this depth a rule too large for its budget is still taken now and then, so that large features nest too.
const LENIENT_DEPTH: usize = 7;
const OVERSIZE_SHARE: f32 = 0.2;
/// A rule of a section that is off serves only where no other fits.
const SWITCHED_OFF_SHARE: f32 = 1e-6;
/// Of 100. Reuse is what makes values flow from one feature into another.
const REUSE_OFFER: u8 = 75;
const REUSE_TYPE: u8 = 45;
const TYPE_BUDGET: u32 = 4;

pub(super) struct Engine<'a, 'e, 'b> {
    pub generator: &'e Generator<'a>,
    pub bytes: &'e mut Unstructured<'b>,
    pub sections_on: Vec<bool>,
    pub allows_invalid: bool,
    pub scope: Scope,
    pub next_id: u32,
    pub names: u32,
    pub units: usize,
    pub steps: usize,
}

/// What a hole asks for.
#[derive(Clone, Copy)]
struct Request<'a> {
    category: Symbol,
    argument: Option<TypeId>,
    /// For a type: its tags.
    filter: Option<&'a Filter>,
    budget: u32,
    depth: usize,
}

/// One rule being expanded.
struct Expansion {
    id: u32,
    bindings: Bindings,
    /// The text being written last; before it, those that a `top` interrupted, each with its unit.
    texts: Vec<(String, usize)>,
    /// Braces that the rule did not open are not its to close.
    floor: Vec<usize>,
}

impl<'a> Engine<'a, '_, '_> {
    pub fn root(&mut self, category: Symbol, budget: u32, guide: Option<&Node>) -> Option<(Node, SmolStr)> {
        self.scope.context = self.generator.context.clone();
        let (node, value) = self.expand(Request { category, argument: None, filter: None, budget, depth: 0 }, guide)?;
        Some((node, self.spell(&value)))
    }

    fn expand(&mut self, request: Request<'a>, guide: Option<&Node>) -> Option<(Node, Value)> {
        self.steps += 1;
        if request.depth > MAX_DEPTH || self.steps > MAX_STEPS {
            return None;
        }
        let guided_rule = guide.and_then(|guide| self.generator.grammar.rule(guide.0));
        let mut candidates = self.candidates(request);
        if let Some(index) =
            guided_rule.and_then(|rule| candidates.iter().position(|candidate| candidate.rule.key == rule.key))
            && let Some(result) = self.try_rule(candidates.swap_remove(index).rule, request, guide)
        {
            return Some(result);
        }
        let mut existing = self.existing(request);
        if !existing.is_empty() {
            let wanted = guide.filter(|guide| guide.0 == EXISTING);
            let likelihood = if request.filter.is_some() { REUSE_TYPE } else { REUSE_OFFER };
            if wanted.is_some() || candidates.is_empty() || self.number(0..=99) < likelihood.into() {
                let same = wanted.and_then(|guide| existing.iter().position(|(origin, _)| *origin == guide.1));
                let index = same.unwrap_or_else(|| self.number(0..=existing.len() as i64 - 1) as usize);
                let (origin, value) = existing.swap_remove(index);
                return Some((Node(EXISTING, origin, Vec::new()), value));
            }
        }
        for _ in 0..TRIES_PER_HOLE.min(candidates.len()) {
            let rule = candidates.remove(self.pick(&candidates, request)).rule;
            if let Some(result) = self.try_rule(rule, request, None) {
                return Some(result);
            }
        }
        existing.pop().map(|(origin, value)| (Node(EXISTING, origin, Vec::new()), value))
    }

    fn candidates(&self, Request { category, argument, filter, .. }: Request<'a>) -> Vec<Candidate<'a>> {
        let argument = argument.map(|id| self.scope.types[id].tags.clone());
        let mut context = self.scope.context.clone();
        context.sort_unstable();
        self.generator
            .candidates
            .fitting(Question { category, argument, filter, context, allows_invalid: self.allows_invalid })
            .to_vec()
    }

    fn existing(&self, request: Request) -> Vec<(u32, Value)> {
        let Some(filter) = request.filter else {
            let offers = self.scope.offers(request.category, request.argument);
            return offers.into_iter().map(|offer| (offer.origin, Value::Text(offer.text.clone()))).collect();
        };
        let types = self
            .scope
            .types
            .iter()
            .enumerate()
            .filter(|(_, known)| known.unit == self.scope.unit && filter.admits(&known.tags));
        types.map(|(id, known)| (known.origin, Value::Type(id))).collect()
    }

    fn pick(&mut self, candidates: &[Candidate], request: Request) -> usize {
        let least = candidates.iter().map(|candidate| candidate.rule.size).min().unwrap_or(1);
        if self.bytes.is_empty() {
            return candidates.iter().position(|candidate| candidate.rule.size == least).unwrap_or(0);
        }
        let weight = |&Candidate { rule, weight }: &Candidate| {
            let fit = match rule.size <= request.budget.max(least) {
                true => 1.0,
                false if request.depth < LENIENT_DEPTH => OVERSIZE_SHARE,
                false => SWITCHED_OFF_SHARE * SWITCHED_OFF_SHARE,
            };
            weight * fit * if self.sections_on[rule.section] { 1.0 } else { SWITCHED_OFF_SHARE }
        };
        let weights: Vec<f32> = candidates.iter().map(weight).collect();
        let mut rest = weights.iter().sum::<f32>() * (self.number(0..=0xffff) as f32 + 0.5) / 65536.0;
        let chosen = weights.iter().position(|weight| {
            rest -= weight;
            rest <= 0.0
        });
        chosen.unwrap_or(0)
    }

    fn number(&mut self, range: RangeInclusive<i64>) -> i64 {
        self.bytes.int_in_range(range.clone()).unwrap_or(*range.start())
    }

    fn try_rule(&mut self, rule: &'a Rule, request: Request<'a>, guide: Option<&Node>) -> Option<(Node, Value)> {
        let checkpoint = self.scope.checkpoint();
        let result = self.apply(rule, request, guide);
        if result.is_none() {
            self.scope.restore(checkpoint);
        }
        result
    }

    fn apply(&mut self, rule: &'a Rule, request: Request<'a>, guide: Option<&Node>) -> Option<(Node, Value)> {
        self.next_id = self.next_id.wrapping_add(1);
        let id = guide.map_or(self.next_id, |guide| guide.1);
        let pattern_variable =
            rule.pattern.as_ref().and_then(|(variable, _)| variable.clone()).zip(request.argument.map(Value::Type));
        let texts = vec![(String::new(), self.scope.unit)];
        let mut expansion =
            Expansion { id, bindings: pattern_variable.into_iter().collect(), texts, floor: vec![self.scope.depth()] };
        let context = self.scope.context.clone();
        let holes =
            rule.pieces.iter().filter(|piece| matches!(piece, Piece::Hole(_, Hole::Expand { .. }))).count() as u32;
        let inner =
            Request { budget: request.budget.saturating_sub(1) / holes.max(1), depth: request.depth + 1, ..request };
        let mut fillings = Vec::new();
        for (position, piece) in rule.pieces.iter().enumerate() {
            match piece {
                Piece::Hole(variable, hole) => {
                    let (filling, value) =
                        self.fill(hole, inner, guide.and_then(|guide| guide.2.get(fillings.len())), &mut expansion)?;
                    fillings.push(filling);
                    match variable {
                        Some(variable) => expansion.bindings.push((variable.clone(), value)),
                        None => expansion.texts.last_mut()?.0.push_str(&self.spell(&value)),
                    }
                }
                _ => self.perform(piece, position, &mut expansion)?,
            }
        }
        self.scope.context = context;
        let text: SmolStr =
            expansion.texts.pop().filter(|(text, _)| text.len() <= MAX_TEXT_BYTES)?.0.trim_matches(' ').into();
        let value = if rule.attributes.tags.is_empty() {
            Value::Text(text)
        } else {
            self.new_type(rule, text, expansion, request.filter)?
        };
        Some((Node(rule.key, id, fillings), value))
    }

    fn new_type(
        &mut self,
        rule: &Rule,
        spelling: SmolStr,
        expansion: Expansion,
        filter: Option<&Filter>,
    ) -> Option<Value> {
        let parts = expansion
            .bindings
            .iter()
            .filter_map(|(_, value)| if let Value::Type(id) = value { Some(&self.scope.types[*id]) } else { None });
        let spread = parts.flat_map(|part| &part.tags).filter(|tag| self.generator.grammar.spreading.contains(tag));
        let tags: Vec<Symbol> = rule.attributes.tags.iter().chain(spread).copied().collect();
        filter.is_none_or(|filter| filter.admits(&tags)).then_some(())?;
        Some(Value::Type(self.scope.add_type(Type {
            spelling,
            tags,
            bindings: expansion.bindings,
            origin: expansion.id,
            unit: self.scope.unit,
        })))
    }

    fn fill(
        &mut self,
        hole: &'a Hole,
        inner: Request<'a>,
        guide: Option<&Filling>,
        expansion: &mut Expansion,
    ) -> Option<(Filling, Value)> {
        let guides = if let Some(Filling::Nodes(nodes)) = guide { Some(nodes.as_slice()) } else { None };
        let number = |engine: &mut Self, range: RangeInclusive<i64>| match guide {
            Some(Filling::Number(number)) if range.contains(number) => *number,
            _ => engine.number(range),
        };
        match hole {
            Hole::Number(range) => {
                let number = number(self, range.clone());
                Some((Filling::Number(number), Value::Text(number.to_string().into())))
            }
            Hole::Choice(choices) => {
                let index = number(self, 0..=choices.len() as i64 - 1);
                Some((Filling::Number(index), Value::Text(self.render(&choices[index as usize], expansion)?.into())))
            }
            Hole::Type(filter) => {
                let category = self.generator.grammar.symbols.get("type")?;
                let budget = if inner.filter.is_some() { inner.budget.min(1) } else { TYPE_BUDGET };
                let request = Request { category, argument: None, filter: Some(filter), budget, depth: inner.depth };
                let (node, value) = self.expand(request, guides.and_then(<[Node]>::first))?;
                Some((Filling::Nodes(vec![node]), value))
            }
            Hole::Expand { category, argument, context, repeat } => {
                let argument = match argument {
                    Some(path) => Some(self.type_at(path, expansion)?),
                    None => None,
                };
                let count = match (&repeat.count_in, guides.map(|guides| guides.len() as i64)) {
                    (Some(path), _) => {
                        self.lookup(path, expansion).and_then(|value| self.spell(&value).parse().ok())?
                    }
                    (None, Some(count)) if repeat.count.contains(&count) => count,
                    (None, _) => self.number(repeat.count.clone()),
                };
                let request = Request {
                    category: *category,
                    argument,
                    filter: None,
                    budget: inner.budget / count.clamp(1, 1000) as u32,
                    ..inner
                };
                let outer_context = self.scope.context.clone();
                self.scope.change_context(context);
                let (mut nodes, mut values) = (Vec::new(), Vec::new());
                for index in 0..count as usize {
                    let (node, value) = self.expand(request, guides.and_then(|guides| guides.get(index)))?;
                    nodes.push(node);
                    values.push(value);
                }
                self.scope.context = outer_context;
                let joined = |values: &[Value]| {
                    values.iter().map(|value| self.spell(value)).collect::<Vec<_>>().join(&repeat.separator)
                };
                Some((
                    Filling::Nodes(nodes),
                    if let [only] = &values[..] { only.clone() } else { Value::Text(joined(&values).into()) },
                ))
            }
        }
    }

    fn perform(&mut self, piece: &Piece, position: usize, expansion: &mut Expansion) -> Option<()> {
        match piece {
            Piece::Hole(..) => {}
            Piece::Text(text) => {
                for part in text {
                    let rendered = self.render_part(part, expansion)?;
                    for brace in rendered.bytes().filter(|_| matches!(part, Part::Literal(_))) {
                        match brace {
                            b'{' => self.scope.open(),
                            b'}' if self.scope.depth() > *expansion.floor.last()? => self.scope.close(),
                            _ => {}
                        }
                    }
                    expansion.texts.last_mut()?.0.push_str(&rendered);
                }
            }
            Piece::Offer { categories, of_type, text } => {
                let of_type = match of_type {
                    Some(path) => Some(self.type_at(path, expansion)?),
                    None => None,
                };
                let (text, origin): (SmolStr, _) =
                    (self.render(text, expansion)?.into(), expansion.id ^ (position as u32) << 24);
                let unit = self.scope.unit;
                self.scope.entries.extend(
                    categories
                        .iter()
                        .map(|&category| Entry::Offer(Offer { category, of_type, text: text.clone(), origin, unit })),
                );
            }
            Piece::Hide(categories) => self.scope.entries.extend(categories.iter().copied().map(Entry::Hide)),
            Piece::Context(change) => self.scope.change_context(change),
            Piece::Spell(path, text) => {
                let entry = Entry::Spelling(self.type_at(path, expansion)?, self.render(text, expansion)?.into());
                self.scope.entries.push(entry);
            }
            Piece::Top | Piece::OtherUnit => {
                expansion.texts.push((String::new(), self.scope.unit));
                self.scope.open_file_scope(&self.generator.context);
                expansion.floor.push(self.scope.depth());
                if matches!(piece, Piece::OtherUnit) {
                    self.units += 1;
                    self.scope.unit = self.units;
                }
            }
            Piece::End => {
                let ((text, unit), floor) = expansion.texts.pop().zip(expansion.floor.pop())?;
                while self.scope.depth() > floor {
                    self.scope.close();
                }
                self.scope.close_file_scope(text);
                self.scope.unit = unit;
            }
        }
        Some(())
    }

    fn render(&mut self, text: &Text, expansion: &mut Expansion) -> Option<String> {
        text.iter().map(|part| self.render_part(part, expansion)).collect()
    }

    fn render_part(&mut self, part: &Part, expansion: &mut Expansion) -> Option<String> {
        match part {
            Part::Literal(text) => Some(text.clone()),
            Part::Variable(path) => self.lookup(path, expansion).map(|value| self.spell(&value).into()),
        }
    }

    /// A text variable that nothing has bound becomes a fresh name.
    fn lookup(&mut self, path: &Path, expansion: &mut Expansion) -> Option<Value> {
        let find = |bindings: &Bindings, name: &SmolStr| {
            bindings.iter().rfind(|(bound, _)| bound == name).map(|(_, value)| value.clone())
        };
        let first = find(&expansion.bindings, &path[0])
            .or_else(|| self.generator.variable(&path[0]).map(Value::Text))
            .unwrap_or_else(|| {
                self.names += 1;
                let fresh = Value::Text(format!("{}_{}", path[0], self.names).into());
                expansion.bindings.push((path[0].clone(), fresh.clone()));
                fresh
            });
        path[1..].iter().try_fold(first, |value, name| {
            if let Value::Type(id) = value { find(&self.scope.types[id].bindings, name) } else { None }
        })
    }

    fn type_at(&mut self, path: &Path, expansion: &mut Expansion) -> Option<TypeId> {
        if let Value::Type(id) = self.lookup(path, expansion)? { Some(id) } else { None }
    }

    fn spell(&self, value: &Value) -> SmolStr {
        match value {
            Value::Type(id) => self.scope.spelling(*id).clone(),
            Value::Text(text) => text.clone(),
        }
    }
}
