//! Fixes a template's parameter to one argument, until it is a template no more.

use itertools::Itertools;

use super::types::types_in_use;
use super::{Edit, Input, MOST_USES};
use crate::minimize::edit::substitute;
use crate::syntax::{Item, ItemKind, Span, Token, Tree};

const MOST_ARGUMENTS: usize = 3;

/// For a parameter that nothing uses, or that the compiler only ever gave one argument.
pub fn certain(input: &Input) -> Vec<Edit> {
    let mut edits = Vec::new();
    for template in templates(input) {
        for index in 0..template.parameters() {
            match template.known_arguments(template.primary, index).as_slice() {
                _ if !template.uses(index) => edits.push(template.fixed(index, &[])),
                [only] => edits.extend(template.fixed_anywhere(index, only)),
                _ => {}
            }
        }
    }
    edits
}

pub fn possible(input: &Input) -> Vec<Edit> {
    let (tree, guesses) = (input.tree, types_in_use(input.tree));
    let mut edits = Vec::new();
    for template in templates(input) {
        for (index, parameter) in
            tree.parameters(template.header).into_iter().enumerate().filter(|(index, _)| template.uses(*index))
        {
            let written = template
                .lists
                .iter()
                .filter_map(|&list| tree.elements(list).get(index).cloned())
                .chain(parameter.default);
            let given = template
                .known_arguments(template.primary, index)
                .into_iter()
                .chain(written.map(|span| tree.tokens[span].to_vec()));
            let given = given.unique_by(|tokens| spelling(tokens)).take(MOST_ARGUMENTS).collect_vec();
            // An argument that is deduced is written nowhere, so the file's own types are tried.
            let arguments = if given.is_empty() { &guesses[..] } else { &guesses[..1] };
            edits.extend(given.iter().chain(arguments).flat_map(|argument| template.fixed_anywhere(index, argument)));
        }
        edits.extend(
            template
                .others
                .iter()
                .filter(|other| tree.is_specialization(other))
                .map(|other| template.replaced_by(other)),
        );
    }
    edits
}

fn spelling(tokens: &[Token]) -> String {
    tokens.iter().map(|token| &token.text).join(" ")
}

struct Template<'a> {
    input: &'a Input<'a>,
    /// Its definition, if it has one.
    primary: &'a Item,
    header: usize,
    /// Its other declarations, its specializations, and its members outside the class.
    others: Vec<&'a Item>,
    /// The argument lists after its name.
    lists: Vec<usize>,
}

fn templates<'a>(input: &'a Input) -> Vec<Template<'a>> {
    let tree = input.tree;
    let family = |item: &Item| {
        let name = item.name()?;
        let owner = tree
            .top_level(tree.name_start(name - usize::from(tree.before(name) == "~"))..name)
            .find(|&at| tree.opens(at + 1, "<"));
        Some(match owner {
            Some(owner) => (tree.text(owner), 0),
            // Functions of one name are different templates.
            None => (tree.text(name), if item.kind == ItemKind::Function { name } else { 0 }),
        })
    };
    let members =
        tree.items.iter().filter(|item| item.template.is_some()).filter_map(|item| Some((family(item)?, item)));
    let families = members.into_group_map().into_iter().sorted_by_key(|(_, items)| items[0].span.start);
    let template = |((name, _), mut others): ((&str, usize), Vec<&'a Item>)| {
        let candidates = others.iter().positions(|item| !tree.is_specialization(item) && !tree.is_qualified(item));
        let primary = others.remove(candidates.max_by_key(|&index| others[index].body.is_some())?);
        let mentions = tree.occurrences(name).iter().take(MOST_USES);
        let lists = mentions.map(|at| at + 1).filter(|&at| name != "operator" && tree.opens(at, "<")).collect();
        Some(Template { input, primary, header: primary.template?, others, lists })
    };
    families.filter_map(template).collect()
}

impl Template<'_> {
    fn parameters(&self) -> usize {
        self.input.tree.elements(self.header).len()
    }

    fn uses(&self, index: usize) -> bool {
        let tree = self.input.tree;
        let name = tree.parameters(self.header)[index].name;
        name.is_some_and(|at| tree.occurrences_in(tree.text(at), self.primary.span.clone()).len() > 1)
    }

    /// The different arguments that the compiler gave to a parameter in the item's own header.
    fn known_arguments(&self, item: &Item, index: usize) -> Vec<Vec<Token>> {
        let tree = self.input.tree;
        let name = item.template.and_then(|open| tree.parameters(open)[index].name).map(|at| tree.text(at));
        let instantiations =
            item.body.and_then(|body| self.input.knowledge.values.instantiations.get(&tree.tokens[body].id));
        let bindings =
            instantiations.into_iter().flatten().flatten().filter(|binding| Some(binding.name.as_str()) == name);
        bindings.map(|binding| binding.argument.clone()).unique_by(|tokens| spelling(tokens)).collect()
    }

    /// Also with the argument's class moved ahead of the template, if it comes later.
    fn fixed_anywhere(&self, index: usize, argument: &[Token]) -> Vec<Edit> {
        let tree = self.input.tree;
        let start = tree
            .ancestry(self.primary)
            .take_while(|outer| outer.kind != ItemKind::Namespace)
            .last()
            .unwrap_or(self.primary)
            .span
            .start;
        let names = argument.iter().filter(|token| token.is_identifier());
        let later = names
            .filter_map(|name| tree.occurrences(&name.text).first().filter(|&&at| at > self.primary.span.end))
            .unique();
        let classes =
            later.filter_map(|&at| tree.items_of(ItemKind::Class).find(|class| class.name() == Some(at))).collect_vec();
        let ahead = |text: &dyn Fn(&Item) -> Edit| {
            Edit::all(classes.iter().map(|class| text(class))).and(self.fixed(index, argument))
        };
        let moved = |class: &Item| {
            Edit::replace(start..start, &tree.tokens[class.span.clone()]).and(Edit::delete(class.span.clone()))
        };
        let declared = |class: &Item| {
            Edit::replace(start..start, &tree.tokens[class.span.start..=class.names[0]])
                .and(Edit::write(start..start, ";"))
        };
        if classes.is_empty() { vec![self.fixed(index, argument)] } else { vec![ahead(&moved), ahead(&declared)] }
    }

    fn fixed(&self, index: usize, argument: &[Token]) -> Edit {
        let tree = self.input.tree;
        let is_last = self.parameters() == 1;
        let is_pack = tree.has(tree.elements(self.header)[index].clone(), "...");
        let arguments = self.lists.iter().map(|&list| match tree.elements(list) {
            _ if is_last => Edit::delete(tree.group(list)).and(without_template_keyword(tree, list - 1)),
            elements if is_pack && (1..elements.len()).contains(&index) => {
                Edit::delete(elements[index - 1].end..tree.inside(list).end)
            }
            elements if index < elements.len() => Edit::delete_element(&elements, index),
            _ => Edit::default(),
        });
        let declarations =
            self.others.iter().chain([&self.primary]).map(|item| match tree.template_headers(item).next() {
                Some(_) if tree.is_specialization(item) && is_last => Edit::delete(item.span.clone()),
                Some(_) if tree.is_specialization(item) => self.without_undeducible(item, index),
                Some(open) if index < tree.elements(open).len() => {
                    bound(tree, item, open, &[(index, argument.to_vec())], true)
                }
                _ => Edit::default(),
            });
        Edit::all(arguments.chain(declarations))
    }

    /// A specialization cannot keep the parameters that only the argument at `index` mentions.
    fn without_undeducible(&self, item: &Item, index: usize) -> Edit {
        let (tree, Some(open)) = (self.input.tree, item.template) else { return Edit::default() };
        let mut kept = tree.elements(item.names[0] + 1);
        kept.drain(index.min(kept.len())..(index + 1).min(kept.len()));
        let is_lost =
            |name: usize| kept.iter().all(|span: &Span| tree.occurrences_in(tree.text(name), span.clone()).is_empty());
        let lost = tree.parameters(open).into_iter().positions(|parameter| parameter.name.is_none_or(is_lost));
        bound(
            tree,
            item,
            open,
            &lost.map(|lost| (lost, self.known_arguments(item, lost).pop().unwrap_or_default())).collect_vec(),
            false,
        )
    }

    /// The specialization becomes the template, with its own parameters.
    fn replaced_by(&self, specialization: &Item) -> Edit {
        let tree = self.input.tree;
        let (name, parameters) =
            (specialization.names[0], specialization.template.map(|open| tree.parameters(open)).unwrap_or_default());
        let pattern = tree.elements(name + 1);
        let is_variable = |span: &Span| {
            parameters.iter().any(|parameter| parameter.name.is_some_and(|at| tree.text(at) == tree.text(span.start)))
        };
        let uses = self.lists.iter().filter(|&&list| list != name + 1).map(|&list| {
            let elements = tree.elements(list);
            let kept = elements
                .iter()
                .zip(&pattern)
                .filter(|(_, pattern)| is_variable(pattern))
                .map(|(element, _)| tree.tokens[element.clone()].to_vec());
            match Itertools::intersperse(kept, crate::syntax::lex_cpp(",")).concat() {
                _ if parameters.is_empty() => Edit::delete(tree.group(list)),
                kept if kept.is_empty() => Edit::default(),
                kept => Edit::replace(tree.inside(list), kept),
            }
        });
        let rivals = self
            .others
            .iter()
            .chain([&self.primary])
            .filter(|item| item.span != specialization.span && !tree.is_qualified(item));
        let header = if parameters.is_empty() { specialization.span.start..specialization.head } else { name..name };
        Edit::all(
            rivals
                .map(|item| Edit::delete(item.span.clone()))
                .chain(uses)
                .chain([Edit::delete(tree.group(name + 1)), Edit::delete(header)]),
        )
    }
}

/// Takes parameters out of the header that opens at `open`, and writes their arguments in the item.
fn bound(tree: &Tree, item: &Item, open: usize, arguments: &[(usize, Vec<Token>)], may_lose_header: bool) -> Edit {
    let (parameters, elements) = (tree.parameters(open), tree.elements(open));
    let is_gone = |index: usize| arguments.iter().any(|(gone, _)| *gone == index);
    let header = match (0..elements.len()).rfind(|&index| !is_gone(index)) {
        None if may_lose_header => {
            Edit::delete(open - 1..if item.template == Some(open) { item.head } else { tree.after(open) })
        }
        None => Edit::delete(tree.inside(open)),
        Some(last) => {
            let earlier = (0..last).filter(|&index| is_gone(index)).map(|index| Edit::delete_element(&elements, index));
            Edit::all(earlier).and(Edit::delete(elements[last].end..tree.inside(open).end))
        }
    };
    let uses = arguments.iter().map(|(index, argument)| {
        let scope = elements[*index].end..item.span.end;
        let is_pack = tree.has(elements[*index].clone(), "...");
        let expansions =
            scope.clone().filter(|&at| is_pack && tree.text(at) == "...").map(|at| Edit::delete(at..at + 1));
        Edit::all(
            parameters[*index]
                .name
                .map(|at| substitute(tree, scope.clone(), tree.text(at), argument))
                .into_iter()
                .chain(expansions),
        )
    });
    Edit::all(uses).and(header)
}

fn without_template_keyword(tree: &Tree, name: usize) -> Edit {
    Edit::delete(name - usize::from(tree.before(name) == "template")..name)
}
