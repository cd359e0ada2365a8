//! Tests slices of one text, and puts back what the compiler misses in them.

use anyhow::Result;
use itertools::Itertools;
use parking_lot::RwLock;
use rustc_hash::FxHashMap;

use crate::minimize::Answer;
use crate::minimize::knowledge::{deleting_dead, handle, units_by_token};
use crate::minimize::tester::{Complaint, Tester};
use crate::syntax::{Extra, Layout, Slicer, Span, Token, Tree};

const MOST_REPAIRS: usize = 10;
/// The message, its line, the lines that led there, and what those name.
const WIDEST_REACH: usize = 3;

pub struct Slices<'a> {
    tree: &'a Tree,
    pub slicer: RwLock<Slicer>,
    by_name: FxHashMap<&'a str, Vec<usize>>,
    units: FxHashMap<u32, usize>,
    /// Roots that are given up when an error leads to them, each with whether that has happened.
    expendable: RwLock<FxHashMap<usize, bool>>,
    /// What the repairs have found, as `Knowledge` keeps it.
    pub needs: RwLock<Vec<(u32, u32)>>,
}

#[derive(Clone, Copy)]
struct Missing {
    item: usize,
    /// The item is there but for its body.
    is_body: bool,
}

impl Missing {
    fn unit(self, slicer: &Slicer) -> usize {
        if self.is_body { slicer.body(self.item) } else { self.item }
    }
}

/// Those of one slice. They are guesses until it compiles.
#[derive(Default)]
struct Repairs {
    /// Each with the id of a token on the line that lacked it.
    found: Vec<(u32, Missing)>,
    widest_reach: usize,
}

impl<'a> Slices<'a> {
    pub fn new(tree: &'a Tree, slicer: Slicer) -> Self {
        let named = tree.items.iter().enumerate().filter(|(_, item)| !item.is_local);
        let mut by_name: FxHashMap<&str, Vec<usize>> = FxHashMap::default();
        for (index, item) in named {
            item.names.iter().for_each(|&at| by_name.entry(tree.text(at)).or_default().push(index));
        }
        Self {
            tree,
            units: units_by_token(tree, &slicer),
            slicer: slicer.into(),
            by_name,
            expendable: RwLock::default(),
            needs: RwLock::default(),
        }
    }

    pub fn with_expendable(self, roots: impl Iterator<Item = usize>) -> Self {
        Self { expendable: roots.map(|root| (root, false)).collect::<FxHashMap<_, _>>().into(), ..self }
    }

    /// Gives up the expendable root that the error comes from, and says whether that is news.
    fn give_up_cause(&self, complaint: &Complaint, tokens: &[Token], slicer: &Slicer) -> bool {
        let mut expendable = self.expendable.write();
        let units =
            complaint.context.iter().chain([&complaint.line]).filter_map(|line| self.units.get(&tokens[line.start].id));
        let cause = units.map(|&unit| slicer.body(unit)).find(|unit| expendable.contains_key(unit));
        cause.is_some_and(|unit| expendable.insert(unit, true) == Some(false))
    }

    /// The slice for `roots`, if it is interesting or can be repaired so that it is.
    pub fn interesting(
        &self,
        tester: &Tester,
        roots: &[usize],
        is_wanted: impl Fn() -> bool,
    ) -> Result<Option<Vec<Token>>> {
        // The widest slice is the last resort. What a narrower one lacks is most often a function that no message names.
        let is_widest = roots.contains(&self.slicer.read().extra(Extra::UnnamedFunctions));
        let mut repairs = Repairs { widest_reach: if is_widest { WIDEST_REACH } else { 0 }, ..Repairs::default() };
        for _ in (0..MOST_REPAIRS).take_while(|_| is_wanted()) {
            let slicer = self.slicer.read();
            let kept = roots.iter().copied().filter(|root| self.expendable.read().get(root) != Some(&true));
            let live = slicer.live(kept.chain(repairs.found.iter().map(|(_, missing)| missing.unit(&slicer))), &[]);
            let tokens = deleting_dead(self.tree, &slicer, &live).apply(&self.tree.tokens);
            drop(slicer);
            let (answer, complaints) = tester.diagnose(&tokens, Layout::Readable, "slice")?;
            if answer != Answer::Rejected {
                self.remember(&repairs);
                return Ok((answer == Answer::Interesting).then_some(tokens));
            }
            if !self.repair(&tokens, &complaints, &live, &mut repairs) {
                break;
            }
        }
        Ok(None)
    }

    fn remember(&self, repairs: &Repairs) {
        let mut slicer = self.slicer.write();
        for (user, missing) in &repairs.found {
            let Some(&unit) = self.units.get(user) else { continue };
            let needed = missing.unit(&slicer);
            slicer.add_need(unit, needed);
            self.needs.write().push((*user, handle(self.tree, &self.tree.items[missing.item], missing.is_body)));
        }
    }

    /// Puts back what the messages name, and says whether that is anything.
    fn repair(&self, tokens: &[Token], complaints: &[Complaint], live: &[bool], repairs: &mut Repairs) -> bool {
        let (slicer, known) = (self.slicer.read(), repairs.found.len());
        let (given_up, others): (Vec<_>, Vec<_>) =
            complaints.iter().partition(|complaint| self.give_up_cause(complaint, tokens, &slicer));
        if !given_up.is_empty() {
            return true;
        }
        for complaint in others.into_iter().unique_by(|complaint| (complaint.line.start, &complaint.message)) {
            let user = tokens[complaint.line.start].id;
            // Later errors often follow from earlier ones, and need no wide search of their own.
            let widest = if repairs.found.len() == known { repairs.widest_reach } else { 0 };
            let owner =
                self.units.get(&user).copied().filter(|&unit| unit < self.tree.items.len() && !live[slicer.body(unit)]);
            repairs.found.extend(owner.map(|item| (user, Missing { item, is_body: true })));
            let within = |reach| {
                let words = self.words_of(complaint, tokens, reach, live).into_iter();
                Some(words.flat_map(|word| self.missing(word, &slicer, live)).collect_vec())
                    .filter(|missing| !missing.is_empty())
            };
            repairs.found.extend((0..=widest).find_map(within).into_iter().flatten().map(|missing| (user, missing)));
        }
        repairs.found.len() > known
    }

    fn words_of<'b>(
        &'b self,
        complaint: &'b Complaint,
        tokens: &'b [Token],
        reach: usize,
        live: &[bool],
    ) -> Vec<&'b str> {
        let words = |line: &Span| tokens[line.clone()].iter().map(|token| token.text.as_str());
        let mut found = complaint.subjects();
        if reach >= 1 {
            found.extend(words(&complaint.line));
        }
        if reach >= 2 {
            found.extend(complaint.context.iter().flat_map(words));
        }
        if reach >= 3 {
            let named =
                found.iter().unique().filter_map(|word| self.by_name.get(word)).flatten().filter(|&&index| live[index]);
            let heads = named.flat_map(|&index| self.tree.own_parts(&self.tree.items[index])[0].clone()).collect_vec();
            found.extend(heads.into_iter().map(|at| self.tree.text(at)));
        }
        // Every operator has the same name, so that says too little.
        found.into_iter().unique().filter(|word| *word != "operator").collect()
    }

    /// The declarations of this name that the slice lacks, but not those of classes that it has no use for.
    fn missing(&self, name: &str, slicer: &Slicer, live: &[bool]) -> Vec<Missing> {
        let lack = |&index: &usize| {
            let item = &self.tree.items[index];
            let is_reached = self.tree.class_of(item).and(item.parent).is_none_or(|class| live[class]);
            match live[index] {
                false => is_reached.then_some(Missing { item: index, is_body: false }),
                true => (!live[slicer.body(index)]).then_some(Missing { item: index, is_body: true }),
            }
        };
        self.by_name.get(name).into_iter().flatten().filter_map(lack).collect()
    }
}
