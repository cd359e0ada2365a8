//! Makes the programs of one setup.

use anyhow::{Context, Result};
use arbitrary::Unstructured;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::candidates::{Candidate, Candidates};
use super::engine::Engine;
use super::rule::{Hole, Piece, Symbol};
use super::scope::Scope;
use super::setup::include_lines;
use super::{Class, Derivation, Grammar, Node, Rule, RuleKey, Setup, Target};
use crate::nvcc::Case;
use crate::syntax::Source;

pub(super) const MOST_SECTIONS: usize = 7;
/// Of 100 programs.
const INVALID_SHARE: u8 = 6;
/// How much a section weighs in a category against the core, however many rules it has there.
const SECTION_WEIGHT: f32 = 6.0;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Options {
    /// Switch most sections off for each program. Checked programs always are made so; it finds fewer crashes.
    pub swarm: bool,
    pub invalid: bool,
    /// Factors on the weights of rules.
    pub damping: FxHashMap<RuleKey, f32>,
}

#[derive(Clone, Debug)]
pub struct Program {
    pub case: Case,
    /// The weakest of its rules.
    pub class: Class,
    pub reaches_host: bool,
    pub derivation: Derivation,
}

pub struct Generator<'a> {
    pub grammar: &'a Grammar,
    pub setup: &'a Setup,
    pub(super) candidates: Candidates<'a>,
    pub(super) context: Vec<Symbol>,
    /// The sections that can be switched on.
    optional: Vec<usize>,
    options: Options,
}

impl<'a> Generator<'a> {
    pub fn new(grammar: &'a Grammar, setup: &'a Setup, options: &Options) -> Self {
        let options =
            Options { swarm: options.swarm || setup.target.weakest_class() < Class::Valid, ..options.clone() };
        let is_allowed = |rule: &&Rule| {
            rule.attributes.class <= setup.target.weakest_class()
                && rule.attributes.needs.iter().all(|need| setup.meets(need))
                && rule.attributes.includes.iter().all(|header| setup.headers.iter().any(|allowed| allowed == header))
        };
        let mut rules = vec![Vec::new(); grammar.symbols.count()];
        grammar.rules.iter().filter(is_allowed).for_each(|rule| rules[rule.category as usize].push(rule));
        let reachable = reachable_rules(grammar, &rules, setup.target.roots()[0]);
        let optional: Vec<usize> = reachable
            .iter()
            .map(|rule| rule.section)
            .filter(|&section| !grammar.sections[section].is_core)
            .sorted()
            .dedup()
            .collect();
        let crowding = if options.swarm { 1.0 } else { (optional.len() as f32 / 4.0).max(1.0) };
        let siblings = rules.iter().flatten().counts_by(|rule| (rule.section, rule.category));
        let weighed = |&rule: &&'a Rule| {
            let share = if grammar.sections[rule.section].is_core {
                1.0
            } else {
                SECTION_WEIGHT / (siblings[&(rule.section, rule.category)] as f32).sqrt() / crowding
            };
            Candidate { rule, weight: rule.attributes.weight * share * options.damping.get(&rule.key).unwrap_or(&1.0) }
        };
        let candidates = Candidates::new(rules.iter().map(|rules| rules.iter().map(weighed).collect()).collect());
        let context = setup.target.context().and_then(|tag| grammar.symbols.get(tag)).into_iter().collect();
        Self { grammar, setup, candidates, context, optional, options }
    }

    pub(super) fn variable(&self, name: &str) -> Option<SmolStr> {
        match name {
            "target_arch" => Some(self.setup.arch.to_string().into()),
            "ptx_version" => Some(self.setup.ptx_version.as_str().into()),
            _ => None,
        }
    }

    pub fn generate(&self, bytes: &mut Unstructured) -> Result<Program> {
        let sections = self.choose_sections(bytes)?;
        let allows_invalid = self.options.invalid && bytes.int_in_range(0..=99)? >= 100 - INVALID_SHARE;
        self.derive(sections, allows_invalid, None, bytes)
    }

    /// The program that follows `guide` wherever that fits this setup.
    pub fn replay(&self, guide: &Derivation, bytes: &mut Unstructured) -> Result<Program> {
        self.derive(guide.sections.clone(), guide.allows_invalid, Some(&guide.root), bytes)
    }

    /// Text of any category, after the declarations that it needs.
    pub fn fragment(&self, category: &str, bytes: &mut Unstructured) -> Result<String> {
        let (declarations, text) = self.fragment_with_declarations(category, bytes)?;
        Ok(declarations + &text)
    }

    pub(super) fn fragment_with_declarations(
        &self,
        category: &str,
        bytes: &mut Unstructured,
    ) -> Result<(String, SmolStr)> {
        const BUDGET: u32 = 12;
        let sections = self.choose_sections(bytes)?;
        let mut engine = self.engine(&sections, false, bytes);
        let (root, text) = self.expand(&mut engine, category, BUDGET, None)?;
        let derivation = Derivation { sections, allows_invalid: false, root };
        Ok((
            self.include_lines(&derivation)
                + &engine.scope.finished.iter().map(|(_, text)| format!("{text}\n")).join(""),
            text,
        ))
    }

    fn choose_sections(&self, bytes: &mut Unstructured) -> Result<Vec<u32>> {
        let count = bytes.int_in_range(2..=MOST_SECTIONS - 2)?;
        Ok((0..count)
            .filter_map(|_| bytes.choose(&self.optional).ok())
            .map(|&section| self.section_key(section))
            .collect())
    }

    fn section_key(&self, section: usize) -> u32 {
        xxhash_rust::xxh3::xxh3_64(self.grammar.sections[section].name.as_bytes()) as u32
    }

    fn engine<'e, 'b>(
        &'e self,
        sections: &[u32],
        allows_invalid: bool,
        bytes: &'e mut Unstructured<'b>,
    ) -> Engine<'a, 'e, 'b> {
        let is_on = |section: usize| {
            self.grammar.sections[section].is_core
                || !self.options.swarm
                || sections.contains(&self.section_key(section))
        };
        let mut sections_on: Vec<bool> = (0..self.grammar.sections.len()).map(is_on).collect();
        for rule in self
            .candidates
            .all
            .iter()
            .flatten()
            .map(|candidate| candidate.rule)
            .filter(|rule| allows_invalid && rule.attributes.class == Class::Invalid)
        {
            sections_on[rule.section] = true;
        }
        Engine {
            generator: self,
            bytes,
            sections_on,
            allows_invalid,
            scope: Scope::default(),
            next_id: 0,
            names: 0,
            units: 0,
            steps: 0,
        }
    }

    fn expand(
        &self,
        engine: &mut Engine<'a, '_, '_>,
        category: &str,
        budget: u32,
        guide: Option<&Node>,
    ) -> Result<(Node, SmolStr)> {
        let root = self.grammar.symbols.get(category).and_then(|category| engine.root(category, budget, guide));
        root.with_context(|| format!("the grammar cannot complete a `{category}` within its limits of depth and size"))
    }

    fn used_rules(&self, derivation: &Derivation) -> impl Iterator<Item = &'a Rule> {
        derivation.rules().into_iter().filter_map(|key| self.grammar.rule(key))
    }

    fn include_lines(&self, derivation: &Derivation) -> String {
        include_lines(
            self.used_rules(derivation)
                .flat_map(|rule| &rule.attributes.includes)
                .map(SmolStr::as_str)
                .sorted()
                .dedup(),
        )
    }

    fn derive(
        &self,
        sections: Vec<u32>,
        allows_invalid: bool,
        guide: Option<&Node>,
        bytes: &mut Unstructured,
    ) -> Result<Program> {
        let target = self.setup.target;
        // A program that is run has to compute enough for a wrong value to show.
        let budget = bytes.int_in_range(if target.weakest_class() < Class::Valid { 100..=400 } else { 10..=70 })?;
        let mut engine = self.engine(&sections, allows_invalid, bytes);
        engine.next_id = guide.map_or(0, Node::highest_id) & 0xff_ffff;
        let (root, text) = self.expand(&mut engine, target.roots()[0], budget, guide)?;
        let derivation = Derivation { sections, allows_invalid, root };
        let mut finished = engine.scope.finished;
        finished.push((0, text.into()));
        let units =
            finished.into_iter().into_group_map().into_iter().sorted().enumerate().map(|(index, (_, texts))| {
                let name = match (index, target) {
                    (0, Target::Ptx | Target::DefinedPtx) => "repro.ptx".into(),
                    (0, _) => "repro.cu".into(),
                    _ => format!("repro{}.cu", index + 1),
                };
                let declarations = texts.iter().map(|text| text.trim()).filter(|text| !text.is_empty()).unique();
                Source::new(
                    name,
                    self.include_lines(&derivation) + &declarations.map(|text| format!("{text}\n")).join(""),
                )
            });
        let mode = match target {
            Target::Cuda => "-c",
            Target::Linked => "-dlink",
            _ => "-cubin",
        };
        let mut case = Case::new(units.collect(), [mode.to_owned()].into_iter().chain(self.setup.options()));
        case.recipe.nvrtc = target == Target::Nvrtc;
        let class = self.used_rules(&derivation).map(|rule| rule.attributes.class).max().unwrap_or_default();
        let reaches_host = self.used_rules(&derivation).any(|rule| rule.attributes.reaches_host);
        Ok(Program { case, class, reaches_host, derivation })
    }
}

fn reachable_rules<'a>(grammar: &Grammar, rules: &[Vec<&'a Rule>], root: &str) -> Vec<&'a Rule> {
    let mut seen = vec![false; rules.len()];
    let mut pending: Vec<Symbol> = grammar.symbols.get(root).into_iter().collect();
    let mut reached = Vec::new();
    while let Some(category) = pending.pop() {
        if !std::mem::replace(&mut seen[category as usize], true) {
            reached.extend(&rules[category as usize]);
            pending.extend(rules[category as usize].iter().flat_map(|rule| &rule.pieces).filter_map(
                |piece| match piece {
                    Piece::Hole(_, Hole::Expand { category, .. }) => Some(*category),
                    Piece::Hole(_, Hole::Type(_)) => grammar.symbols.get("type"),
                    _ => None,
                },
            ));
        }
    }
    reached
}
