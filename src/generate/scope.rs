//! What is visible at a point of the program being written, and the text so far.

use smol_str::SmolStr;

use super::rule::{ContextChange, Symbol};

pub(super) type TypeId = usize;

#[derive(Clone)]
pub(super) enum Value {
    Type(TypeId),
    Text(SmolStr),
}

pub(super) type Bindings = Vec<(SmolStr, Value)>;

pub(super) struct Type {
    pub spelling: SmolStr,
    pub tags: Vec<Symbol>,
    /// The variables of the rule that made it.
    pub bindings: Bindings,
    pub origin: u32,
    pub unit: usize,
}

#[derive(Clone)]
pub(super) enum Entry {
    Offer(Offer),
    Hide(Symbol),
    Spelling(TypeId, SmolStr),
    /// File scope begins here: nothing before it is visible.
    Barrier,
}

#[derive(Clone)]
pub(super) struct Offer {
    pub category: Symbol,
    pub of_type: Option<TypeId>,
    pub text: SmolStr,
    pub origin: u32,
    pub unit: usize,
}

#[derive(Default)]
pub(super) struct Scope {
    pub types: Vec<Type>,
    pub entries: Vec<Entry>,
    pub context: Vec<Symbol>,
    /// For each open brace or block, the number of entries and the context to return to.
    marks: Vec<(usize, Vec<Symbol>)>,
    globals: Vec<Offer>,
    /// Finished declarations, each with its translation unit.
    pub finished: Vec<(usize, String)>,
    pub unit: usize,
}

/// Lengths to cut back to when a rule cannot be completed.
pub(super) struct Checkpoint([usize; 6], Vec<Symbol>);

impl Scope {
    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint(
            [
                self.types.len(),
                self.entries.len(),
                self.marks.len(),
                self.globals.len(),
                self.finished.len(),
                self.unit,
            ],
            self.context.clone(),
        )
    }

    pub fn restore(&mut self, Checkpoint([types, entries, marks, globals, finished, unit], context): Checkpoint) {
        self.types.truncate(types);
        self.entries.truncate(entries);
        self.marks.truncate(marks);
        self.globals.truncate(globals);
        self.finished.truncate(finished);
        (self.unit, self.context) = (unit, context);
    }

    pub fn change_context(&mut self, change: &ContextChange) {
        for &(tag, is_added) in change {
            self.context.retain(|present| *present != tag);
            self.context.extend(is_added.then_some(tag));
        }
    }

    pub fn depth(&self) -> usize {
        self.marks.len()
    }

    pub fn open(&mut self) {
        self.marks.push((self.entries.len(), self.context.clone()));
    }

    pub fn close(&mut self) {
        if let Some((entries, context)) = self.marks.pop() {
            self.entries.truncate(entries);
            self.context = context;
        }
    }

    pub fn open_file_scope(&mut self, context: &[Symbol]) {
        self.open();
        self.entries.push(Entry::Barrier);
        self.context = context.to_vec();
    }

    /// What the declaration offered outside its braces is visible from now on.
    pub fn close_file_scope(&mut self, text: String) {
        let own = self.entries.iter().rev().take_while(|entry| !matches!(entry, Entry::Barrier));
        self.globals
            .extend(own.filter_map(|entry| if let Entry::Offer(offer) = entry { Some(offer.clone()) } else { None }));
        self.finished.push((self.unit, text));
        self.close();
    }

    fn visible(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().rev().take_while(|entry| !matches!(entry, Entry::Barrier))
    }

    /// Innermost first.
    pub fn offers(&self, category: Symbol, of_type: Option<TypeId>) -> Vec<&Offer> {
        let unhidden = self.visible().take_while(|entry| !matches!(entry, Entry::Hide(hidden) if *hidden == category));
        let local = unhidden.filter_map(|entry| if let Entry::Offer(offer) = entry { Some(offer) } else { None });
        local
            .chain(&self.globals)
            .filter(|offer| offer.category == category && offer.of_type == of_type && offer.unit == self.unit)
            .collect()
    }

    pub fn spelling(&self, id: TypeId) -> &SmolStr {
        let local = self.visible().find_map(|entry| match entry {
            Entry::Spelling(spelled, text) if *spelled == id => Some(text),
            _ => None,
        });
        local.unwrap_or(&self.types[id].spelling)
    }

    /// Two types with one spelling are one type.
    pub fn add_type(&mut self, new: Type) -> TypeId {
        self.types.iter().position(|known| known.spelling == new.spelling && known.unit == new.unit).unwrap_or_else(
            || {
                self.types.push(new);
                self.types.len() - 1
            },
        )
    }
}
