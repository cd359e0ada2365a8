//! Reads the compiler's spelling of a probe, and finds a text that stands for its value in every instantiation.

use itertools::Itertools;

use crate::syntax::{Language, Span, Token, Tree, lex_cpp};

/// Longer spellings are of no use as replacements.
const LONGEST: usize = 8_000;
const MOST_FORMS: usize = 2;

#[derive(Clone)]
pub struct Binding {
    pub name: String,
    pub is_pack: bool,
    /// For a pack, with commas between its elements.
    pub argument: Vec<Token>,
}

/// The arguments of one instantiation.
pub type Bindings = Vec<Binding>;

pub struct Instance {
    value: Vec<Token>,
    pub bindings: Bindings,
}

impl Instance {
    /// `names` are the parameters that the probe lists, and whether each is a pack. `None` if the value is not known.
    pub fn parse(text: &str, names: &[(&str, bool)], namespaces: &[&str]) -> Option<Self> {
        if text.len() > LONGEST || text.contains("<expression>") || text.contains("<error") {
            return None;
        }
        let tree = Tree::new(
            without_qualifiers(lex_cpp(&text.replace("<unnamed>::", "").replace("__nv_bool", "bool")), namespaces),
            Language::Lists,
        );
        let elements = tree.elements(1);
        let (value, arguments) = elements.split_first().filter(|(_, arguments)| arguments.len() == names.len())?;
        let binding = |(&(name, is_pack), span): (&(&str, bool), &Span)| Binding {
            name: name.into(),
            is_pack,
            argument: unwrapped(&tree, span.clone()),
        };
        Some(Self {
            value: unwrapped(&tree, value.clone()),
            bindings: names.iter().zip(arguments).map(binding).collect(),
        })
    }

    /// The value, with the parameters' names in place of their arguments.
    fn generalized(&self) -> Vec<Token> {
        let (mut text, mut at): (Vec<Token>, _) = (Vec::new(), 0);
        while at < self.value.len() {
            let is_here = |binding: &&Binding| {
                let end = at + binding.argument.len();
                let is_whole = text.last().is_none_or(|before| !before.is("::"))
                    && self.value.get(end).is_none_or(|after| !after.is("<"));
                end > at && is_whole && self.value.get(at..end).is_some_and(|here| is_same(here, &binding.argument))
            };
            match self.bindings.iter().rev().filter(is_here).max_by_key(|binding| binding.argument.len()) {
                Some(binding) => {
                    text.extend(lex_cpp(&format!("{}{}", binding.name, if binding.is_pack { "..." } else { "" })));
                    at += binding.argument.len();
                }
                None => {
                    text.push(self.value[at].clone());
                    at += 1;
                }
            }
        }
        text
    }

    fn has_value(&self, form: &[Token]) -> bool {
        let bound = form.iter().filter(|token| !token.is("...")).flat_map(|token| {
            let binding = self.bindings.iter().find(|binding| token.is(&binding.name));
            binding.map_or(std::slice::from_ref(token), |binding| &binding.argument)
        });
        bound.map(|token| &token.text).eq(self.value.iter().map(|token| &token.text))
    }
}

fn is_same(first: &[Token], second: &[Token]) -> bool {
    first.iter().map(|token| &token.text).eq(second.iter().map(|token| &token.text))
}

/// Within a namespace, what it declares needs no qualifier. `namespaces` are the path to it.
fn without_qualifiers(tokens: Vec<Token>, namespaces: &[&str]) -> Vec<Token> {
    let qualifier = namespaces.iter().flat_map(|name| [*name, "::"]).collect_vec();
    let mut kept: Vec<Token> = Vec::with_capacity(tokens.len());
    for token in tokens {
        kept.push(token);
        let Some(start) = kept.len().checked_sub(qualifier.len()) else { continue };
        let is_outermost = start == 0 || !kept[start - 1].is("::");
        if is_outermost && kept[start..].iter().map(|token| token.text.as_str()).eq(qualifier.iter().copied()) {
            kept.truncate(start);
        }
    }
    kept
}

/// Without the templates that carry values and packs.
fn unwrapped(tree: &Tree, span: Span) -> Vec<Token> {
    if !tree.text(span.start).starts_with("ciccada_") {
        return tree.tokens[span].to_vec();
    }
    let elements = tree.elements(span.start + 1).into_iter().map(|element| unwrapped(tree, element));
    Itertools::intersperse(elements, lex_cpp(",")).flatten().collect()
}

/// The texts that are right for the most instances, each with whether it is right for all.
pub fn shortest_forms(instances: &[Instance], takes_typename: bool) -> Vec<(Vec<Token>, bool)> {
    let can_be_written = |form: &Vec<Token>| {
        !form.iter().any(|token| token.is("lambda") || token.is("unnamed"))
            && form.last().is_some_and(|last| !last.is("..."))
    };
    let forms =
        instances.iter().flat_map(|instance| [instance.value.clone(), instance.generalized()]).filter(can_be_written);
    let forms = forms.unique_by(|form| form.iter().map(|token| token.text.clone()).collect_vec());
    let misses = |form: &[Token]| instances.iter().filter(|instance| !instance.has_value(form)).count();
    let ranked = forms.map(|form| (misses(&form), form)).sorted_by_key(|(misses, form)| (*misses, form.len()));
    let mut best = ranked.take(MOST_FORMS).map(|(misses, form)| (form, misses == 0)).collect_vec();
    best.truncate(if best.first().is_some_and(|(_, always_holds)| *always_holds) { 1 } else { MOST_FORMS });
    for (form, _) in best.iter_mut().filter(|(form, _)| takes_typename && is_member_of_template(form)) {
        form.splice(0..0, lex_cpp("typename"));
    }
    best
}

fn is_member_of_template(form: &[Token]) -> bool {
    let tree = Tree::new(form.to_vec(), Language::Lists);
    tree.is_identifier(0) && tree.top_level(0..form.len()).any(|at| tree.text(at) == "::" && tree.before(at) == ">")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::spell;

    fn forms(spellings: &[&str]) -> Vec<(String, bool)> {
        let instances = spellings
            .iter()
            .filter_map(|text| Instance::parse(text, &[("T", false), ("R", true)], &["n"]))
            .collect_vec();
        shortest_forms(&instances, true).iter().map(|(form, holds)| (spell(form).replace(' ', ""), *holds)).collect()
    }

    #[test]
    fn a_value_is_written_with_the_parameters_that_it_follows() {
        let spellings = [
            "ciccada_probe<decltype((<expression>)), T, ciccada_types<R...>>",
            "ciccada_probe<ciccada_types<n::B<int, int, char, long>>, int, ciccada_types<char, long>>",
            "ciccada_probe<ciccada_types<n::B<n::<unnamed>::Q, int, bool>>, n::<unnamed>::Q, ciccada_types<bool>>",
        ];
        assert_eq!(forms(&spellings), [("B<T,int,R...>".to_owned(), true)]);
    }

    #[test]
    fn values_that_differ_are_each_offered() {
        let spellings = [
            "ciccada_probe<ciccada_value<true>, int, ciccada_types<>>",
            "ciccada_probe<ciccada_value<false>, char, ciccada_types<>>",
        ];
        assert_eq!(forms(&spellings), [("true".to_owned(), false), ("false".to_owned(), false)]);
    }
}
