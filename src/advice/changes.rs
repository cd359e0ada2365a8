//! Small changes to source text that often get round a compiler's bug. Each says what it costs.

use itertools::Itertools;

use super::builtins::write_out_builtin;
use super::input::name_of;
use super::workarounds::Harm;
use crate::minimize::Edit;
use crate::syntax::{Item, ItemKind, Span, StatementKind, TokenKind, Tree, spell, words};

/// In a splice, it stands for the text that the change moves.
pub(super) const MOVED: &str = "\u{0}";

pub(super) struct Change {
    /// With the anchor, it tells the same change in two texts.
    pub kind: usize,
    /// The token that it is about.
    pub anchor: usize,
    pub splices: Vec<(Span, String)>,
    pub moved: Option<Span>,
    pub summary: String,
    pub harm: Harm,
    pub cost: &'static str,
    /// It only holds the optimizer back.
    pub is_for_optimizer: bool,
}

impl Change {
    pub fn new(anchor: usize, summary: impl Into<String>, harm: Harm, cost: &'static str) -> Self {
        let (splices, summary) = (Vec::new(), summary.into());
        Self { kind: 0, anchor, splices, moved: None, summary, harm, cost, is_for_optimizer: false }
    }

    fn for_optimizer(anchor: usize, summary: impl Into<String>) -> Self {
        Self { is_for_optimizer: true, ..Self::new(anchor, summary, Harm::SlowerThere, MAY_BE_SLOWER) }
    }

    pub fn writing(mut self, span: Span, text: impl Into<String>) -> Self {
        self.splices.push((span, text.into()));
        self
    }

    /// Gives `span` a name of its own, in a declaration that goes before the token at `before`.
    fn naming(self, tree: &Tree, span: Span, before: usize, keyword: &str, stem: &str) -> Option<Self> {
        let mut names = [stem.to_owned()].into_iter().chain((2..).map(|number| format!("{stem}{number}")));
        let name = names.find(|name| tree.occurrences(name).is_empty())?;
        let declared = self.writing(before..before, format!("{keyword} {name} = {MOVED};\n"));
        Some(Self { moved: Some(span.clone()), ..declared.writing(span, name) })
    }

    pub fn edit(&self, tree: &Tree) -> Edit {
        let moved = self.moved.clone().map(|span| spell(&tree.tokens[span])).unwrap_or_default();
        Edit::all(self.splices.iter().map(|(span, with)| Edit::write(span.clone(), &with.replace(MOVED, &moved))))
    }
}

const KEEPS_MEANING: &str = "the meaning stays the same";
const MAY_BE_SLOWER: &str = "the meaning stays the same, but this code may be slower";

/// Each looks at one token, and at what encloses it.
const KINDS: [fn(&Tree, usize) -> Option<Change>; 13] = [
    name_type,
    spell_out_increment,
    make_constant,
    stop_inlining,
    stop_unrolling,
    make_volatile,
    write_out_builtin,
    drop_attribute,
    name_temporary,
    drop_constexpr,
    make_static,
    compute_where_used,
    capture_by_reference,
];

/// Those that concern the tokens at `positions`.
pub(super) fn changes(tree: &Tree, positions: &[usize]) -> Vec<Change> {
    let found = KINDS.iter().enumerate().cartesian_product(positions);
    let found = found.filter_map(|((kind, propose), &at)| Some(Change { kind, ..propose(tree, at)? }));
    found.unique_by(|change| (change.kind, change.anchor)).collect()
}

fn function_around(tree: &Tree, at: usize) -> Option<&Item> {
    tree.definitions().map(|(function, _)| function).filter(|function| function.span.contains(&at)).last()
}

/// The variable whose only name this is.
fn variable_at(tree: &Tree, at: usize) -> Option<&Item> {
    tree.is_identifier(at).then(|| tree.items_of(ItemKind::Variable).find(|item| item.names == [at]))?
}

fn starts_statement(tree: &Tree, at: usize) -> bool {
    matches!(tree.before(at), ";" | "{" | "}") || tree.kind(at - 1) == Some(TokenKind::FileStart)
}

/// The smallest statement that holds the token, if another may be put before it.
fn statement_around(tree: &Tree, at: usize) -> Option<Span> {
    let around = tree.statements.iter().filter(|statement| statement.span.start < at && at < statement.span.end);
    let smallest = around.min_by_key(|statement| statement.span.len())?;
    let is_plain = matches!(smallest.kind, StatementKind::Simple | StatementKind::Declaration);
    (is_plain && starts_statement(tree, smallest.span.start)).then(|| smallest.span.clone())
}

fn stop_inlining(tree: &Tree, at: usize) -> Option<Change> {
    let function = function_around(tree, at)?;
    let says = |word| tree.has(function.prefix(), word);
    if says("__global__") || !says("__device__") && !says("constexpr") || says("__noinline__") {
        return None;
    }
    let change = Change::for_optimizer(function.body?, format!("mark {} as __noinline__", name_of(tree, function)?));
    let start = tree.declared_type(function).start;
    Some(match tree.top_level(function.prefix()).find_map(|at| forced_inlining(tree, at)) {
        Some(span) => change.writing(span, "inline __noinline__"),
        None => change.writing(start..start, "__noinline__ "),
    })
}

/// `__forceinline__`, or what it expands to.
fn forced_inlining(tree: &Tree, at: usize) -> Option<Span> {
    let is_expanded = tree.text(at) == "__inline__" && tree.text(at + 4) == "always_inline";
    (tree.text(at) == "__forceinline__" || is_expanded)
        .then(|| at..if is_expanded { tree.after(at + 2) } else { at + 1 })
}

fn stop_unrolling(tree: &Tree, at: usize) -> Option<Change> {
    let is_loop = |span: &&Span| matches!(tree.text(span.start), "for" | "while" | "do") && span.contains(&at);
    let start = tree.statements.iter().map(|statement| &statement.span).rfind(is_loop)?.start;
    let change = Change::for_optimizer(start, "keep the loop from being unrolled");
    match tree.before(start).split_whitespace().collect_vec()[..] {
        ["#pragma", "unroll", "1"] => None,
        ["#pragma", "unroll", ..] => Some(change.writing(start - 1..start, "#pragma unroll 1")),
        _ => Some(change.writing(start..start, "#pragma unroll 1\n")),
    }
}

fn make_volatile(tree: &Tree, at: usize) -> Option<Change> {
    let variable = variable_at(tree, at).filter(|variable| variable.is_local)?;
    let declared = tree.declared_type(variable);
    let is_number = !declared.is_empty() && declared.clone().all(|at| words::is_builtin_type(tree.text(at)));
    let change = Change::for_optimizer(at, format!("make {} volatile", tree.text(at)));
    is_number.then(|| change.writing(declared.start..declared.start, "volatile "))
}

/// What is lost without an attribute. One that is not listed may decide what the program computes, and stays.
pub(super) fn cost_of_dropping(attribute: &str) -> Option<(Harm, &'static str)> {
    match attribute.trim_matches('_') {
        "nodiscard" | "maybe_unused" | "unused" | "deprecated" | "fallthrough" => Some((Harm::None, KEEPS_MEANING)),
        "forceinline" | "always_inline" | "noinline" | "flatten" | "restrict" | "likely" | "unlikely" | "hot"
        | "cold" | "pure" | "noreturn" | "assume" => Some((Harm::SlowerThere, MAY_BE_SLOWER)),
        "launch_bounds" | "maxnreg" => {
            Some((Harm::Restricts, "the kernel may use more registers, and then fail to launch with large blocks"))
        }
        "no_unique_address" | "aligned" | "align" | "alignas" | "packed" => Some((
            Harm::ChangesBehaviour,
            "sizes, offsets or alignments change, so all code that shares these types must be built in the same way",
        )),
        _ => None,
    }
}

/// The brackets of an attribute that has this word and no other.
pub(super) fn attribute_at(tree: &Tree, at: usize) -> Option<Span> {
    let end = if tree.opens(at + 1, "(") { tree.after(at + 1) } else { at + 1 };
    let start = tree.name_start(at);
    let is_between = |open: &str, close: &str| {
        [1, 2].iter().all(|&step| tree.text(start.wrapping_sub(step)) == open && tree.text(end + step - 1) == close)
    };
    match tree.text(at) {
        "__restrict__" | "__restrict" | "__noinline__" => Some(at..at + 1),
        word if words::is_attribute(word) => Some(at..end),
        _ if is_between("[", "]") => Some(start - 2..end + 2),
        _ if is_between("(", ")") && tree.text(start.wrapping_sub(3)) == "__attribute__" => Some(start - 3..end + 2),
        _ => None,
    }
}

fn drop_attribute(tree: &Tree, at: usize) -> Option<Change> {
    let (harm, cost) = cost_of_dropping(tree.text(at))?;
    let change = Change::new(at, format!("drop the attribute {}", tree.text(at)), harm, cost);
    Some(match [at, at.saturating_sub(4)].into_iter().find_map(|at| forced_inlining(tree, at)) {
        Some(span) => change.writing(span, "inline"),
        None => change.writing(attribute_at(tree, at)?, ""),
    })
}

fn drop_constexpr(tree: &Tree, at: usize) -> Option<Change> {
    let word = Some(tree.text(at)).filter(|word| matches!(*word, "constexpr" | "consteval"))?;
    let function = function_around(tree, at).filter(|function| function.prefix().contains(&at))?;
    let is_inline = tree.class_of(function).is_some() || tree.has(function.prefix(), "inline");
    let (instead, cost) = match word {
        "consteval" => ("constexpr", "calls may be made at run time"),
        _ => (
            if is_inline { "" } else { "inline" },
            "it can no longer be evaluated at compile time, in any file that uses it",
        ),
    };
    let summary = format!("take {word} off {}", name_of(tree, function)?);
    Some(Change::new(at, summary, Harm::Restricts, cost).writing(at..at + 1, instead))
}

/// A variable outside functions and classes that has an initializer, and that other files could name.
fn global_at(tree: &Tree, at: usize) -> Option<&Item> {
    let variable = variable_at(tree, at).filter(|variable| !variable.is_local && tree.class_of(variable).is_none())?;
    let is_plain = !["static", "extern", "inline", "constexpr"].iter().any(|word| tree.has(variable.prefix(), word));
    (is_plain && ["=", "{"].iter().any(|sign| tree.has(at..variable.span.end, sign))).then_some(variable)
}

fn make_constant(tree: &Tree, at: usize) -> Option<Change> {
    let declared = tree.declared_type(global_at(tree, at)?);
    let place = if tree.before(at) == "*" { at } else { declared.start };
    let cost = "nothing may write to it, and other files can no longer name it";
    let change = Change::new(at, format!("make {} const", tree.text(at)), Harm::Restricts, cost);
    (tree.text(place) != "const" && tree.before(at) != "const").then(|| change.writing(place..place, "const "))
}

fn make_static(tree: &Tree, at: usize) -> Option<Change> {
    let start = tree.declared_type(global_at(tree, at)?).start;
    let cost = "other files can no longer name it";
    Some(
        Change::new(at, format!("make {} static", tree.text(at)), Harm::Restricts, cost)
            .writing(start..start, "static "),
    )
}

/// For a variable in device memory, whose initializer is a constant, and which this file only reads.
fn compute_where_used(tree: &Tree, at: usize) -> Option<Change> {
    let variable = global_at(tree, at).filter(|_| tree.text(at + 1) == "=" && tree.text(at + 2) != "{")?;
    let value = at + 2..tree.end_before_semicolon(variable);
    let is_in_value = |name: usize| !tree.occurrences_in(tree.text(name), value.clone()).is_empty();
    let hides_a_name = |function: &Item| {
        let locals = tree.items.iter().filter(|item| item.is_local && function.span.contains(&item.span.start));
        let parameters = function.parameters.into_iter().flat_map(|open| tree.parameters(open));
        locals.flat_map(|item| item.names.clone()).chain(parameters.filter_map(|one| one.name)).any(is_in_value)
    };
    // The value has no address, so the compiler refuses any write. A whole argument could still be taken by reference.
    let is_plain_read = |&at: &usize| {
        !(matches!(tree.before(at), "(" | ",") && matches!(tree.text(at + 1), ")" | ","))
            && function_around(tree, at)
                .is_some_and(|function| function.parent == variable.parent && !hides_a_name(function))
    };
    // A library that was read before it means something else by that name.
    let uses = tree.uses(variable, at).filter(|&other| other > at || !tree.tokens[other].library).collect_vec();
    let is_on_device = ["__device__", "__constant__"].iter().any(|word| tree.has(variable.prefix(), word));
    let declared = spell(&tree.tokens[tree.declared_type(variable)]);
    if !is_on_device || declared.contains('&') || !uses.iter().all(is_plain_read) {
        return None;
    }
    let written =
        if declared.contains("auto") { format!("({MOVED})") } else { format!("static_cast<{declared}>({MOVED})") };
    let cost = "the variable is gone, so no other file may read or write it";
    let change = Change::new(at, format!("compute {} where it is used", tree.text(at)), Harm::Restricts, cost);
    let change = Change { moved: Some(value.clone()), ..change.writing(variable.span.clone(), "") };
    Some(uses.into_iter().fold(change, |change, at| change.writing(at..at + 1, &written)))
}

fn capture_by_reference(tree: &Tree, at: usize) -> Option<Change> {
    let cost = "the lambda then shares the variables that it copied, and must not outlive them";
    let change = Change::new(at, "let the lambda capture by reference", Harm::ChangesBehaviour, cost);
    ([tree.before(at), tree.text(at), tree.text(at + 1)] == ["[", "=", "]"]).then(|| change.writing(at..at + 1, "&"))
}

/// Only where the value is not used.
fn spell_out_increment(tree: &Tree, at: usize) -> Option<Change> {
    let sign = tree.text(at).strip_prefix(['+', '-']).filter(|rest| matches!(*rest, "+" | "-"))?;
    let is_prefix = tree.is_identifier(at + 1);
    let start = if is_prefix { at } else { at - 1 };
    let operand = Some(if is_prefix { at + 1 } else { at - 1 }).filter(|&at| tree.is_identifier(at))?;
    let stands_alone = starts_statement(tree, start) && matches!(tree.text(start + 2), ";" | ")");
    let written = format!("{} {sign}= 1", tree.text(operand));
    let cost = "for a number or a pointer the meaning stays the same; a class has another operator called";
    let change = Change::new(at, format!("write {written}"), Harm::None, cost);
    stands_alone.then(|| change.writing(start..start + 2, written))
}

/// `T{...}` or a lambda, as an argument or an operand that is always evaluated.
fn name_temporary(tree: &Tree, at: usize) -> Option<Change> {
    let span = match tree.text(at) {
        "{" => {
            let name = tree.opener(at - 1).filter(|_| tree.before(at) == ">").unwrap_or(at) - 1;
            tree.is_identifier(name).then(|| tree.name_start(name)..tree.after(at))?
        }
        "[" if matches!(tree.before(at), "(" | ",") && !tree.opens_attribute(at) => {
            let mut rest = tree.top_level(at..tree.tokens.len());
            let body =
                rest.find(|&at| matches!(tree.text(at), "{" | ")" | "," | ";")).filter(|&at| tree.opens(at, "{"))?;
            at..tree.after(body)
        }
        _ => return None,
    };
    let statement =
        statement_around(tree, at).filter(|_| matches!(tree.before(span.start), "(" | "," | "=" | "return"))?;
    let may_be_skipped = |at| matches!(tree.text(at), "&&" | "||" | "?" | "sizeof" | "decltype" | "noexcept");
    if (statement.start..span.start).any(may_be_skipped) {
        return None;
    }
    let cost = "it is made before the rest of the statement, is passed as an lvalue, and lives to the end of the block";
    Change::new(at, "name the temporary", Harm::Restricts, cost).naming(tree, span, statement.start, "auto", "named")
}

/// `decltype(...)` or `Template<...>`, in a declaration that is no template.
fn name_type(tree: &Tree, at: usize) -> Option<Change> {
    let start = match tree.text(at) {
        "decltype" if tree.text(at + 2) != "auto" => at,
        "<" if tree.opens(at, "<") && tree.is_identifier(at - 1) => tree.name_start(at - 1),
        _ => return None,
    };
    let end = tree.after(if start == at { at + 1 } else { at });
    let is_type = start == at || tree.is_identifier(end) || matches!(tree.text(end), "{" | "::" | "*" | "&");
    let declaration = || {
        let item = tree.items.iter().rfind(|item| item.span.contains(&at))?;
        let is_in_body = item.body.is_some_and(|body| at > body);
        (item.template.is_none() && !is_in_body && starts_statement(tree, item.span.start)).then_some(item.span.start)
    };
    let before = statement_around(tree, at).map(|span| span.start).or_else(declaration).filter(|_| is_type)?;
    Change::new(at, "name the type", Harm::None, KEEPS_MEANING).naming(tree, start..end, before, "using", "Named")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::advice::input::tree_of;
    use crate::minimize::tokens_of;
    use crate::syntax::{Source, lex_cpp};

    /// Each text that one change gives, without its spacing.
    fn changed(text: &str) -> Vec<String> {
        let tree = tree_of(tokens_of(&[Source::new("a.cu", text)]));
        let all = changes(&tree, &(1..tree.tokens.len()).collect_vec());
        all.iter()
            .map(|change| change.edit(&tree).apply(&tree.tokens)[1..].iter().map(|token| &token.text).join(" "))
            .collect()
    }

    #[test]
    fn each_kind_makes_its_change() {
        for (text, expected) in [
            ("__device__ int f() {}", "__device__ __noinline__ int f() {}"),
            ("__device__ __forceinline__ int f() {}", "__device__ inline __noinline__ int f() {}"),
            ("__device__ __inline__ __attribute__((always_inline)) int f();", "__device__ inline int f();"),
            ("void f() {\n#pragma unroll 8\nfor (;;); }", "void f() {\n#pragma unroll 1\nfor (;;); }"),
            ("void f() { long a = 1; }", "void f() { volatile long a = 1; }"),
            ("struct alignas(64) A {};", "struct A {};"),
            ("struct [[gnu::packed]] A {};", "struct A {};"),
            ("constexpr int f() {}", "inline int f() {}"),
            ("__device__ int *p = a;", "__device__ int *const p = a;"),
            ("__device__ int *p = a;", "__device__ static int *p = a;"),
            ("__device__ int *p = a; void f() { g(p[1]); }", "void f() { g(static_cast<int *>(a)[1]); }"),
            ("void f() { [=] {}; }", "void f() { [&] {}; }"),
            ("void f() { a--; }", "void f() { a -= 1; }"),
            ("void f() { g(1, [] { h(); }); }", "void f() { auto named = [] { h(); }; g(1, named); }"),
            ("int Named; n::A<int> a;", "int Named; using Named2 = n::A<int>; Named2 a;"),
        ] {
            let expected = lex_cpp(expected).iter().map(|token| &token.text).join(" ");
            assert!(changed(text).contains(&expected), "{text}: {:#?}", changed(text));
        }
    }

    #[test]
    fn what_would_change_the_result_is_not_proposed() {
        for text in [
            "void f() { b = a++; }",
            "void f() { a && g(A{}); }",
            "void f() { if (a) g(A{}); }",
            "typedef int V __attribute__((vector_size(16)));",
            "void f() { if constexpr (a) g(); }",
            "void f() noexcept {}",
        ] {
            assert_eq!(changed(text), [""; 0], "{text}");
        }
    }
}
