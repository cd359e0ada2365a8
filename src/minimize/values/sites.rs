//! Finds the types and constants that the compiler has to compute, and where it can be asked about each.

use rustc_hash::FxHashSet;

use crate::syntax::{Item, ItemKind, Span, StatementKind, Tree, words};

/// In a larger text, the arguments within a computed name are not asked about.
const MOST_TOKENS_FOR_ARGUMENTS: usize = 20_000;

pub struct Site<'a> {
    /// Empty where only the template's arguments are of interest.
    pub span: Span,
    /// Where a declaration can stand that is compiled whenever the site is.
    pub probe_at: usize,
    /// The declaration whose template parameters are in scope, with those around it.
    pub scope: &'a Item,
    /// A type that is written without `typename`, as a base class is.
    pub is_base: bool,
}

impl<'a> Site<'a> {
    /// For the arguments with which a class or function is instantiated.
    pub fn of_body(scope: &'a Item, body: usize) -> Self {
        Self { span: body..body, probe_at: body + 1, scope, is_base: false }
    }
}

struct Finder<'a> {
    tree: &'a Tree,
    namespaces: FxHashSet<&'a str>,
    sites: Vec<Site<'a>>,
}

pub fn sites(tree: &Tree) -> Vec<Site<'_>> {
    let mut finder = Finder { tree, namespaces: tree.namespace_names(), sites: Vec::new() };
    tree.items.iter().for_each(|item| finder.in_declaration(item));
    let owners = tree.owners();
    for statement in
        tree.statements.iter().filter(|statement| matches!(tree.before(statement.span.start), ";" | "{" | "}"))
    {
        let start = statement.span.start;
        let Some(scope) = owners[start].map(|owner| &tree.items[owner as usize]) else { continue };
        match (statement.kind, statement.header) {
            (StatementKind::Simple, _) => finder.in_text(statement.span.clone(), start, scope),
            (StatementKind::Control, Some(open)) if tree.before(open) == "constexpr" => {
                finder.add(tree.inside(open), start, scope)
            }
            (StatementKind::Control, Some(open)) => finder.in_text(tree.inside(open), start, scope),
            _ => {}
        }
    }
    finder.sites
}

impl<'a> Finder<'a> {
    fn in_declaration(&mut self, item: &'a Item) {
        let tree = self.tree;
        let own_body = item.body.filter(|_| matches!(item.kind, ItemKind::Class | ItemKind::Function));
        self.sites.extend(own_body.filter(|_| tree.is_templated(item)).map(|body| Site::of_body(item, body)));
        let probe_at = match (own_body, tree.class_of(item).and_then(|class| class.body)) {
            (Some(body), _) if item.template.is_some() || item.kind == ItemKind::Class => body + 1,
            _ if item.template.is_some() => return,
            (_, Some(class_body)) => tree.after(class_body) - 1,
            _ => item.span.end,
        };
        let end = tree.end_before_semicolon(item);
        let equals = tree.find(item.head..end, "=");
        let is_constant =
            ["const", "constexpr"].iter().any(|word| tree.has(item.prefix(), word)) && item.names.len() == 1;
        match (item.kind, item.name(), equals) {
            (ItemKind::Class, ..) => {
                for base in
                    item.colon.zip(item.body).into_iter().flat_map(|(colon, body)| tree.split(colon + 1..body, ","))
                {
                    let is_access =
                        |at: &usize| matches!(tree.text(*at), "public" | "protected" | "private" | "virtual");
                    let span = base.clone().find(|at| !is_access(at)).unwrap_or(base.start)..base.end;
                    self.in_arguments(span.clone(), probe_at, item);
                    self.sites.push(Site { span, probe_at, scope: item, is_base: true });
                }
            }
            (ItemKind::Enum, ..) => {
                for enumerator in item.body.into_iter().flat_map(|body| tree.elements(body)) {
                    tree.find(enumerator.clone(), "=")
                        .into_iter()
                        .for_each(|at| self.add(at + 1..enumerator.end, probe_at, item));
                }
            }
            (ItemKind::Alias, _, Some(equals)) => self.add(equals + 1..end, probe_at, item),
            (ItemKind::Alias, Some(name), None) if tree.text(item.head) == "typedef" => {
                self.add(item.head + 1..name, probe_at, item)
            }
            (ItemKind::Variable, Some(name), Some(equals)) if is_constant => {
                self.in_text(item.head..name, probe_at, item);
                self.add(equals + 1..end, probe_at, item);
            }
            (ItemKind::Variable | ItemKind::Function, Some(name), _) => {
                self.in_text(item.head..tree.name_start(name), probe_at, item);
                // Default arguments, constraints and initializers are compiled later than the class, when it is complete.
                for parameter in item.parameters.into_iter().flat_map(|open| tree.parameters(open)) {
                    self.in_text(parameter.declaration, probe_at, item);
                }
                let after_parameters =
                    item.parameters.map_or(end, |open| tree.after(open))..item.colon.or(item.body).unwrap_or(end);
                if let Some(arrow) = tree.find(after_parameters.clone(), "->") {
                    self.in_text(
                        arrow + 1..tree.find(after_parameters.clone(), "requires").unwrap_or(after_parameters.end),
                        probe_at,
                        item,
                    );
                }
            }
            _ => {}
        }
    }

    fn add(&mut self, span: Span, probe_at: usize, scope: &'a Item) {
        if span.clone().any(|at| self.tree.is_identifier(at)) && !self.tree.has(span.clone(), "{") {
            self.in_arguments(span.clone(), probe_at, scope);
            self.sites.push(Site { span, probe_at, scope, is_base: false });
        }
    }

    fn in_arguments(&mut self, span: Span, probe_at: usize, scope: &'a Item) {
        let tree = self.tree;
        for open in
            tree.top_level(span).filter(|&at| tree.opens(at, "<") && tree.tokens.len() <= MOST_TOKENS_FOR_ARGUMENTS)
        {
            for argument in tree
                .elements(open)
                .into_iter()
                .filter(|argument| argument.len() > 1 && tree.before(argument.end) != "...")
            {
                self.add(argument, probe_at, scope);
            }
        }
    }

    /// The names that have template arguments or a class for their scope, and each `decltype`.
    fn in_text(&mut self, span: Span, probe_at: usize, scope: &'a Item) {
        let (tree, mut at) = (self.tree, span.start);
        while at < span.end {
            let first = at + usize::from(tree.text(at) == "typename");
            let end = match words::is_typeof(tree.text(first)) {
                true if tree.text(tree.after(first + 1)) == "::" => tree.name_end(tree.after(first + 1)),
                true => tree.after(first + 1),
                false => tree.name_end(first),
            };
            let is_scope = |at: usize| tree.text(at + 1) == "::" && !self.namespaces.contains(tree.text(at));
            let is_computed =
                (first..end.saturating_sub(1)).any(|at| matches!(tree.text(at), "<" | "(") || is_scope(at));
            if is_computed && end <= span.end && !matches!(tree.before(at), "." | "->" | "template") {
                match first == at && tree.text(end) == "(" {
                    true => self.in_arguments(at..end, probe_at, scope),
                    false => self.add(at..end, probe_at, scope),
                }
            }
            let is_block = tree.opens(at, "{") && tree.has(tree.inside(at), ";");
            at = if is_block { tree.after(at) } else { end.max(at + 1) };
        }
    }
}
