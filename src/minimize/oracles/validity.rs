//! What keeps a reduced case a valid program, where the failing compiler does not.

use std::sync::{Arc, OnceLock};

use anyhow::Result;
use rustc_hash::FxHashSet;

use crate::failure::{Compiler, Input};
use crate::nvcc::{Case, HostCheck};
use crate::syntax::{Item, ItemKind, Language, Source, Tree, lex_cpp, words};
use crate::verdict::{Diagnostic, Stage, normalize};

/// A C++ compiler that may have no complaint about a candidate but those that it had about an earlier case.
pub struct HostWitness {
    pub check: HostCheck,
    earlier: Case,
    /// Found when first needed, since the earlier case may take seconds to compile.
    known: OnceLock<FxHashSet<String>>,
}

impl HostWitness {
    pub fn new(check: HostCheck, earlier: &Case) -> Arc<Self> {
        Arc::new(Self { check, earlier: earlier.clone(), known: OnceLock::new() })
    }

    pub fn new_complaints(&self, compiler: Compiler, case: &Case) -> Result<Vec<Diagnostic>> {
        let complaints = |case| compiler.host_complaints(Input::of(case), Stage::Host, self.check);
        let mut found = complaints(case)?;
        if !found.is_empty() && self.known.get().is_none() {
            let known = complaints(&self.earlier)?.iter().map(|found| normalize(&found.message)).collect();
            self.known.get_or_init(|| known);
        }
        found.retain(|found| self.known.get().is_none_or(|known| !known.contains(&normalize(&found.message))));
        Ok(found)
    }
}

/// What an input does that a later stage or another release would refuse. A candidate may add nothing to it.
#[derive(Clone, Default)]
pub struct DeviceRules {
    /// Builtins that the input calls only from host code. Other releases refuse them in device code.
    host_builtins: FxHashSet<String>,
    /// Functions that must keep a body while they are used on the device.
    defined: FxHashSet<String>,
}

impl DeviceRules {
    pub fn of(sources: &[Source]) -> Self {
        let trees = trees(sources);
        let (on_host, on_device) = (builtins(&trees, false), builtins(&trees, true));
        Self {
            host_builtins: on_host.difference(&on_device).map(|name| (*name).into()).collect(),
            defined: defined(&trees),
        }
    }

    /// Functions are told apart by their names alone, which is not enough for a whole library.
    pub fn with_definitions_of(&self, sources: &[Source]) -> Self {
        Self { host_builtins: self.host_builtins.clone(), defined: defined(&trees(sources)) }
    }

    /// `is_linked_later` says that another file may define what this one only declares.
    pub fn allow(&self, sources: &[Source], is_linked_later: bool) -> bool {
        if self.defined.is_empty() && self.host_builtins.is_empty() {
            return true;
        }
        let trees = trees(sources);
        builtins(&trees, true).iter().all(|name| !self.host_builtins.contains(*name))
            && (is_linked_later || undefined_device_functions(&trees).iter().all(|name| !self.defined.contains(*name)))
    }
}

fn trees(sources: &[Source]) -> Vec<Tree> {
    let cpp = sources.iter().filter(|source| source.language() == Language::Cpp);
    cpp.map(|source| Tree::new(lex_cpp(&source.text), Language::Cpp)).collect()
}

fn defined(trees: &[Tree]) -> FxHashSet<String> {
    let undefined = undefined_device_functions(trees);
    let names =
        trees.iter().flat_map(|tree| tree.definitions().filter_map(|(function, _)| Some(tree.text(function.name()?))));
    names.filter(|name| !undefined.contains(name)).map(String::from).collect()
}

fn is_on_device(tree: &Tree, function: &Item) -> bool {
    ["__device__", "__global__"].iter().any(|space| tree.has(function.prefix(), space))
}

/// What the front end takes on trust: assembly, and that a function is defined somewhere.
pub fn may_fail_later(source: &Source) -> bool {
    let tree = Tree::new(lex_cpp(&source.text), Language::Cpp);
    let is_only_declared = |function: &Item| function.body.is_none() && !function.is_local;
    tree.tokens.iter().any(|token| words::is_asm(&token.text) || token.is("extern"))
        || tree.items_of(ItemKind::Function).any(is_only_declared)
}

/// The `__builtin_` names in device functions, or in the others.
fn builtins(trees: &[Tree], on_device: bool) -> FxHashSet<&str> {
    let mut found = FxHashSet::default();
    for tree in trees {
        let functions = tree.definitions().filter(|(function, _)| is_on_device(tree, function) == on_device);
        let words = functions.flat_map(|(_, body)| tree.group(body)).map(|at| tree.text(at));
        found.extend(words.filter(|word| word.starts_with("__builtin_")));
    }
    found
}

/// The names that are declared as device functions and used, and that have no body in their class or outside it.
fn undefined_device_functions(trees: &[Tree]) -> FxHashSet<&str> {
    let (mut declared, mut defined) = (FxHashSet::default(), FxHashSet::default());
    for tree in trees {
        for function in tree.items_of(ItemKind::Function) {
            let Some(name) = function.name() else { continue };
            let outside = || tree.top_level(tree.name_start(name)..name).filter(|&at| tree.is_identifier(at)).last();
            let class = tree.class_of(function).and_then(Item::name).or_else(outside).map_or("", |at| tree.text(at));
            if function.body.is_some() || tree.has(function.span.clone(), "=") {
                defined.insert((class, tree.text(name)));
            } else if tree.has(function.prefix(), "__device__")
                && (tree.text(name) == "operator" || tree.uses(function, name).next().is_some())
            {
                declared.insert((class, tree.text(name)));
            }
        }
    }
    declared.difference(&defined).map(|(_, name)| *name).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_device_function_that_is_called_keeps_its_body() {
        let source = |text: &str| [Source::new("a.cu", format!("__device__ int elsewhere(); {text}"))];
        let rules =
            DeviceRules::of(&source("__device__ int f() { return 1; } __global__ void k() { f(); elsewhere(); }"));
        assert!(rules.allow(&source("__device__ int f() {} __global__ void k() { f(); elsewhere(); }"), false));
        assert!(rules.allow(&source("__device__ int f(); __global__ void k() {}"), false));
        let without_body = source("__device__ int f(); __global__ void k() { f(); }");
        assert!(!rules.allow(&without_body, false));
        assert!(rules.allow(&without_body, true));
        assert!(!rules.allow(&source("struct A { __device__ int f(); }; __device__ int f() { A().f(); }"), false));
    }
}
