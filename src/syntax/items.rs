//! Finds declarations, and the names that they declare.

use super::{Span, TokenKind, Tree, words};

/// Text nested deeper is left as plain tokens, which bounds the parser's stack.
pub(super) const MAX_DEPTH: usize = 256;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ItemKind {
    /// Also `extern "C" { ... }`.
    Namespace,
    Class,
    Enum,
    Function,
    Variable,
    Alias,
    Using,
    /// Declares nothing: a directive, an assertion, an explicit instantiation.
    #[default]
    Other,
}

/// A declaration. Fields hold token positions; for a bracketed part, that of its opener.
#[derive(Clone, Debug, Default)]
pub struct Item {
    pub kind: ItemKind,
    pub span: Span,
    /// Where it starts after its template headers.
    pub head: usize,
    /// An operator's name is the word `operator`.
    pub names: Vec<usize>,
    pub template: Option<usize>,
    pub parameters: Option<usize>,
    /// The `:` before a class's bases or a constructor's initializers.
    pub colon: Option<usize>,
    pub body: Option<usize>,
    /// An index into the tree's items.
    pub parent: Option<usize>,
    pub is_local: bool,
}

impl Item {
    pub fn name(&self) -> Option<usize> {
        self.names.first().copied()
    }

    /// What stands before the name: specifiers and the type.
    pub fn prefix(&self) -> Span {
        self.head..self.name().unwrap_or(self.head)
    }
}

impl Tree {
    pub(super) fn parse_items(&mut self, span: Span, parent: Option<usize>, depth: usize) {
        let mut at = span.start;
        while at < span.end {
            at = self.parse_item(at..span.end, parent, depth);
        }
    }

    /// Records the first declaration in `span` and all within it, and returns its end.
    pub(super) fn parse_item(&mut self, span: Span, parent: Option<usize>, depth: usize) -> usize {
        let mut item = self.scan_item(span.clone());
        item.span.end = item.span.end.clamp(span.start + 1, span.end);
        item.parent = parent;
        item.is_local = self
            .parent(&item)
            .is_some_and(|outer| outer.is_local || !matches!(outer.kind, ItemKind::Namespace | ItemKind::Class));
        let (index, kind, body, span) = (self.items.len(), item.kind, item.body, item.span.clone());
        self.items.push(item);
        match (kind, body) {
            _ if depth > MAX_DEPTH => {}
            (ItemKind::Namespace | ItemKind::Class, Some(open)) => {
                self.parse_items(self.inside(open), Some(index), depth + 1)
            }
            (ItemKind::Function, Some(open)) => self.parse_block(open, index, depth + 1),
            _ => self.parse_nested_blocks(span.clone(), index, depth + 1),
        }
        span.end
    }

    fn scan_item(&self, span: Span) -> Item {
        let start = span.start;
        let mut item = Item { span: start..start + 1, head: start, ..Item::default() };
        let first = start + usize::from(matches!(self.text(start), "inline" | "__extension__"));
        match (self.text(first), self.text(first + 1)) {
            // These pragmas apply to the declaration that follows them.
            (pragma, _) if pragma.starts_with("#pragma") && pragma.ends_with("_disable") => {
                self.scan_declaration(&mut item, start + 1..span.end)
            }
            _ if matches!(self.kind(start), Some(TokenKind::Directive | TokenKind::FileStart)) => {}
            ("public" | "private" | "protected", ":") => item.span.end += 1,
            ("extern", _) if self.kind(first + 1) == Some(TokenKind::Quoted) && self.opens(first + 2, "{") => {
                self.scan_namespace(&mut item, first + 2..span.end);
            }
            ("namespace", _) => self.scan_namespace(&mut item, first..span.end),
            _ => self.scan_declaration(&mut item, span),
        }
        item
    }

    fn scan_namespace(&self, item: &mut Item, span: Span) {
        let stop = self.top_level(span.clone()).find(|&at| matches!(self.text(at), "{" | ";")).unwrap_or(span.end - 1);
        let names_end = self.find(span.start..stop, "=").unwrap_or(stop);
        item.names = self.top_level(span.start..names_end).filter(|&at| self.is_identifier(at)).collect();
        item.body = Some(stop).filter(|&at| self.opens(at, "{"));
        item.kind = if item.body.is_some() { ItemKind::Namespace } else { ItemKind::Alias };
        item.span.end = self.after(stop);
    }

    fn scan_declaration(&self, item: &mut Item, span: Span) {
        let mut at = span.start;
        while self.text(at) == "template" && self.opens(at + 1, "<") {
            item.template = Some(at + 1);
            at = self.skip_requires_clause(self.after(at + 1));
        }
        item.head = at.min(span.end);
        let declares_nothing = matches!(self.text(at), "static_assert" | "template" | ";")
            || words::is_asm(self.text(at))
            || self.text(at) == "extern" && self.text(at + 1) == "template";
        if declares_nothing || self.text(at) == "using" {
            let end = self.find(at..span.end, ";").unwrap_or(span.end - 1);
            item.span.end = end + 1;
            if !declares_nothing {
                self.scan_using(item, at..end);
            }
        } else {
            item.kind = ItemKind::Variable;
            item.span.end = self.scan_declarators(item, at..span.end);
            if self.has(at..item.span.end, "typedef") && item.body.is_none() {
                item.kind = ItemKind::Alias;
            }
        }
    }

    fn scan_using(&self, item: &mut Item, span: Span) {
        if self.has(span.clone(), "=") && !self.has(span.clone(), "operator") {
            item.kind = ItemKind::Alias;
            item.names.push(span.start + 1);
        } else {
            item.kind = ItemKind::Using;
            let last_name = self.top_level(span.clone()).filter(|&at| self.is_identifier(at)).last();
            item.names.extend(self.find(span, "operator").or(last_name));
        }
    }

    /// Walks specifiers and declarators up to the end of the declaration, which it returns.
    fn scan_declarators(&self, item: &mut Item, span: Span) -> usize {
        let mut at = span.start;
        let mut candidate = None;
        let mut named = false;
        while at < span.end {
            let text = self.text(at);
            let is_function = item.kind == ItemKind::Function;
            match text {
                _ if self.kind(at) == Some(TokenKind::FileStart) => return at,
                ";" | "," | "=" | "{" | "[" | ":" if !named && candidate.is_some() && !self.opens_attribute(at) => {
                    item.names.extend(candidate.take());
                    named = true;
                    continue;
                }
                ";" => return at + 1,
                "," if item.colon.is_none() || !is_function => named = false,
                "=" => {
                    let stops = |&at: &usize| matches!(self.text(at), "," | ";");
                    at = self.top_level(at..span.end).find(stops).unwrap_or(span.end);
                    continue;
                }
                "requires" => {
                    at = self.skip_requires_clause(at);
                    continue;
                }
                ":" if is_function => item.colon = item.colon.or(Some(at)),
                "{" if is_function && (item.colon.is_none() || matches!(self.before(at), ")" | "}" | "...")) => {
                    item.body = Some(at).filter(|&at| self.opens(at, "{"));
                    at = self.after(at);
                    while self.text(at) == "catch" {
                        at = self.after(self.after(at + 1));
                    }
                    return at;
                }
                _ if self.opens(at + 1, "(")
                    && self.kind(at) == Some(TokenKind::Word)
                    && takes_own_parentheses(text) =>
                {
                    at += 1
                }
                _ if named => {}
                "operator" => {
                    candidate = Some(at);
                    let mut rest = self.top_level(self.after(at + 1)..span.end);
                    at = rest.find(|&at| matches!(self.text(at), "(" | ";")).unwrap_or(span.end);
                    continue;
                }
                _ if words::is_class_key(text) && item.kind == ItemKind::Variable => {
                    if let Some(end) = self.scan_class(item, at..span.end) {
                        at = end;
                        continue;
                    }
                }
                "(" if self.is_nested_declarator(at) => {
                    item.names.extend(self.top_level(self.inside(at)).filter(|&at| self.is_identifier(at)).last());
                    named = true;
                }
                "(" => {
                    // `R (name)(...)` guards a name against function-like macros.
                    if self.opens(self.after(at), "(") && self.is_identifier(self.after(at) - 2) {
                        candidate = Some(self.after(at) - 2);
                        at = self.after(at);
                    }
                    item.names.extend(candidate.take());
                    named = true;
                    let is_initializer = matches!(self.kind(at + 1), Some(TokenKind::Number | TokenKind::Quoted));
                    if item.kind == ItemKind::Variable && !is_initializer && self.opens(at, "(") {
                        item.kind = ItemKind::Function;
                        item.parameters = Some(at);
                    }
                }
                _ if self.is_identifier(at) => candidate = Some(at),
                _ => {}
            }
            at = self.after(at);
        }
        span.end
    }

    /// Fills in a class or enum that is defined or declared here, and returns where that ends.
    fn scan_class(&self, item: &mut Item, span: Span) -> Option<usize> {
        let is_enum = self.text(span.start) == "enum";
        let (mut name, mut colon) = (None, None);
        for at in self.top_level(span.start + 1..span.end) {
            match self.text(at) {
                ";" | "{" => {
                    item.kind = if is_enum { ItemKind::Enum } else { ItemKind::Class };
                    item.names.extend(name);
                    item.colon = colon;
                    item.body = Some(at).filter(|&at| self.opens(at, "{"));
                    if is_enum {
                        let enumerators = item.body.into_iter().flat_map(|open| self.elements(open));
                        item.names.extend(enumerators.filter(|span| !span.is_empty()).map(|span| span.start));
                    }
                    return Some(item.body.map_or(at, |open| self.after(open)));
                }
                _ if colon.is_some() => {}
                ":" => colon = Some(at),
                "(" if takes_own_parentheses(self.before(at)) => {}
                "[" | "<" | "::" => {}
                _ if self.is_identifier(at) && (name.is_none() || self.before(at) == "::") => name = Some(at),
                text if words::is_keyword(text) => {}
                _ => return None,
            }
        }
        None
    }

    pub fn opens_attribute(&self, at: usize) -> bool {
        self.opens(at, "[") && self.text(at + 1) == "["
    }

    fn skip_requires_clause(&self, mut at: usize) -> usize {
        let mut joints: &[&str] = &["requires"];
        while joints.contains(&self.text(at)) {
            joints = &["&&", "||"];
            at += 1;
            at = match self.text(at) {
                "requires" if self.opens(at + 1, "(") => self.after(self.after(at + 1)),
                "requires" => self.after(at + 1),
                _ => self.name_end(at).max(self.after(at)),
            };
        }
        at
    }
}

fn takes_own_parentheses(word: &str) -> bool {
    words::is_attribute(word) || words::is_typeof(word) || words::is_asm(word) || matches!(word, "explicit" | "throw")
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use crate::syntax::{Language, Tree, lex_cpp};

    fn outline(text: &str) -> String {
        let tree = Tree::new(lex_cpp(text), Language::Cpp);
        let names = |names: &[usize]| names.iter().map(|&at| tree.text(at)).join(",");
        tree.items.iter().map(|item| format!("{:?}:{}", item.kind, names(&item.names))).join(" ")
    }

    #[test]
    fn declarations_are_named() {
        for (text, expected) in [
            ("int a = 1, *b, c[2];", "Variable:a,b,c"),
            ("typedef void (*F)(int);", "Alias:F"),
            ("typedef struct S { int x; } T;", "Class:S,T Variable:x"),
            ("struct S *p;", "Variable:p"),
            ("enum class E : int { A = 1, B };", "Enum:E,A,B"),
            ("template <class T> struct A<T *> : B<T> {};", "Class:A"),
            ("A::A() : x{1}, y(2) {} int z;", "Function:A Variable:z"),
            ("bool operator<(A, A); int operator()(int) { return 1; }", "Function:operator Function:operator"),
            ("template <class T> requires C<T> && requires { 1; } void f(T) {}", "Function:f"),
            ("__attribute__((cold)) auto f() noexcept(true) -> decltype(g()) { int x; }", "Function:f Variable:x"),
            ("namespace a::b { using std::move; using I = int; }", "Namespace:a,b Using:move Alias:I"),
        ] {
            assert_eq!(outline(text), expected, "{text}");
        }
    }
}
