//! Guesses at how declarations are used.

use rustc_hash::FxHashSet;

use super::{Item, ItemKind, Span, StatementKind, TokenKind, Tree, words};

impl Tree {
    /// Where the name at `name`, which `item` declares, stands outside the item and in its scope.
    pub fn uses<'a>(&'a self, item: &'a Item, name: usize) -> impl Iterator<Item = usize> {
        let function = self.ancestry(item).skip(1).find(|outer| !outer.is_local).filter(|_| item.is_local);
        let (start, end) = function.map_or((0, self.tokens.len()), |function| (item.span.start, function.span.end));
        let [before, after] =
            [start..item.span.start, item.span.end..end].map(|span| self.occurrences_in(self.text(name), span));
        before.iter().chain(after).copied()
    }

    /// The brackets of each call or declaration of the function named at `name`, among the first `most` mentions.
    pub fn argument_lists(&self, name: usize, most: usize) -> Vec<usize> {
        let list_of = |&at: &usize| {
            let after = if self.opens(at + 1, "<") { self.after(at + 1) } else { at + 1 };
            // A launch has its configuration in between, and a constructor's call the variable.
            let open = if self.opens(after, "<<<") || self.is_identifier(after) { self.after(after) } else { after };
            self.opens(open, "(").then_some(open)
        };
        let mentions = || self.occurrences(self.text(name)).iter().take(most).filter(|_| self.text(name) != "operator");
        // A field is named in its class's initializers, where a constructor of its type is called.
        let field_of = |&at: &usize| {
            let after_type =
                if self.opens(at + 1, "<") || self.opens(at + 1, "{") { self.after(at + 1) } else { at + 1 };
            (self.is_identifier(after_type) && self.text(after_type + 1) == ";")
                .then(|| self.occurrences(self.text(after_type)))
        };
        let initializers =
            mentions().filter_map(field_of).flatten().filter(|&&at| matches!(self.before(at), ":" | ","));
        mentions().chain(initializers.take(most)).filter_map(list_of).collect()
    }

    /// Where the chain of calls, subscripts and member accesses that reaches `at` begins.
    pub fn operand_start(&self, mut at: usize) -> usize {
        loop {
            let is_postfix = matches!(self.text(at), "(" | "[" | "{" | "<" | "<<<" | "." | "->" | "::");
            let previous = at.wrapping_sub(1);
            at = match self.opener(previous) {
                Some(open)
                    if is_postfix
                        && !words::is_control(self.before(open))
                        && (self.text(open) != "{" || self.text(at) == ".") =>
                {
                    open
                }
                _ if is_postfix && (self.is_identifier(previous) || self.text(previous) == "this") => previous,
                _ if !is_postfix && matches!(self.text(previous), "." | "->" | "::") => previous,
                _ => return at,
            };
        }
    }

    /// Whether it is declared with a scope before its name, as a member outside its class is.
    pub fn is_qualified(&self, item: &Item) -> bool {
        item.name().is_some_and(|name| self.before(name - usize::from(self.before(name) == "~")) == "::")
    }

    /// Whether it is a template or a member of one.
    pub fn is_templated(&self, item: &Item) -> bool {
        self.ancestry(item).any(|outer| self.template_headers(outer).any(|open| !self.inside(open).is_empty()))
    }

    pub fn has_templates(&self) -> bool {
        !self.occurrences("template").is_empty()
    }

    /// With the aliases of namespaces.
    pub fn namespace_names(&self) -> FxHashSet<&str> {
        let namespaces =
            self.items.iter().filter(|item| item.kind == ItemKind::Namespace || self.text(item.head) == "namespace");
        namespaces.flat_map(|item| &item.names).map(|&at| self.text(at)).collect()
    }

    /// The outermost first.
    pub fn namespaces_around(&self, item: &Item) -> Vec<&str> {
        let namespaces: Vec<_> = self.ancestry(item).filter(|outer| outer.kind == ItemKind::Namespace).collect();
        namespaces.into_iter().rev().flat_map(|namespace| &namespace.names).map(|&at| self.text(at)).collect()
    }

    /// The opening bracket of each `template <...>` before it. A member outside its class can have several.
    pub fn template_headers(&self, item: &Item) -> impl Iterator<Item = usize> {
        self.top_level(item.span.start..item.head).filter(|&at| self.before(at) == "template" && self.opens(at, "<"))
    }

    /// Whether its name is followed by template arguments.
    pub fn is_specialization(&self, item: &Item) -> bool {
        item.template.is_some()
            && item.name().is_some_and(|name| self.text(name) != "operator" && self.opens(name + 1, "<"))
    }

    /// Whether it is a constructor, a destructor, a conversion or a deduction guide.
    pub fn has_no_result(&self, item: &Item) -> bool {
        item.kind == ItemKind::Function && self.declared_type(item).is_empty()
    }

    /// For each token, the index of the innermost declaration outside functions that holds it.
    pub fn owners(&self) -> Vec<Option<u32>> {
        let mut owners = vec![None; self.tokens.len()];
        for (index, item) in self.items.iter().enumerate().filter(|(_, item)| !item.is_local) {
            self.own_parts(item).into_iter().for_each(|part| owners[part].fill(Some(index as u32)));
        }
        owners
    }

    /// An item that lacks its `;` ends in a token of its own, which may be a bracket.
    pub fn end_before_semicolon(&self, item: &Item) -> usize {
        item.span.end - usize::from(self.before(item.span.end) == ";")
    }

    /// A variable's type or a function's result, without specifiers and attributes. Empty for a constructor.
    pub fn declared_type(&self, item: &Item) -> Span {
        let name = item.name().map_or(item.head, |name| self.name_start(name - usize::from(self.before(name) == "~")));
        let is_ahead = |at: usize| {
            words::is_specifier(self.text(at))
                || words::is_attribute(self.text(at))
                || words::is_attribute(self.before(at)) && self.text(at) == "("
                || self.opens_attribute(at)
                || matches!(self.kind(at), Some(TokenKind::Quoted | TokenKind::Directive))
        };
        let parts: Vec<usize> =
            self.top_level(item.head..name).filter(|&at| !is_ahead(at) && self.after(at) <= name).collect();
        parts.first().zip(parts.last()).map_or(name..name, |(&first, &last)| first..self.after(last))
    }

    /// For each token, the smallest statement or declaration that holds it, blocks aside.
    pub fn innermost_spans(&self) -> Vec<Span> {
        let statements = self
            .statements
            .iter()
            .filter(|statement| statement.kind != StatementKind::Block)
            .map(|statement| &statement.span);
        let items = self.items.iter().filter(|item| item.kind != ItemKind::Namespace).map(|item| &item.span);
        let mut spans: Vec<&Span> = statements.chain(items).collect();
        spans.sort_by_key(|span| (span.start, usize::MAX - span.end));
        let (mut spans, mut open) = (spans.into_iter().peekable(), Vec::<&Span>::new());
        let innermost = |at: usize| {
            while open.pop_if(|span| span.end <= at).is_some() {}
            open.extend(std::iter::from_fn(|| spans.next_if(|span| span.start <= at)));
            open.last().map_or(at..at + 1, |span| (*span).clone())
        };
        (0..self.tokens.len()).map(innermost).collect()
    }
}
