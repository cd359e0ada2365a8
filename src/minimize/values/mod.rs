//! Asks the compiler what computed types and constants come to, and with which arguments it instantiates templates.
//!
//! Next to each one goes an alias of a template that takes it as an argument, along with the template
//! parameters in scope. The cross-reference listing then spells those arguments out for each instantiation.

mod sites;
mod spelling;

use anyhow::Result;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use self::sites::{Site, sites};
pub use self::spelling::Bindings;
use self::spelling::{Instance, shortest_forms};
use super::edit::Edit;
use super::tester::Tester;
use crate::syntax::{Event, Item, PROBE, Parameter, Token, TokenKind, Tree, spell};

/// Probes treble a text, and the names in a larger one get very long.
const MOST_TOKENS: usize = 80_000;
const MOST_INSTANCES: usize = 24;
const DECLARATIONS: &str = "template <class...> struct ciccada_probe; template <class...> struct ciccada_types;
#if __cplusplus >= 201703L
template <auto> struct ciccada_value; template <auto V> ciccada_value<V> ciccada_is();
#else
template <long long> struct ciccada_value; template <long long V> ciccada_value<V> ciccada_is();
#endif
template <class T> ciccada_types<T> ciccada_is();";

/// What can be written for the tokens from one id to another.
pub struct Value {
    pub first: u32,
    pub last: u32,
    pub text: Vec<Token>,
    /// Whether it is right for every instantiation.
    pub always_holds: bool,
}

#[derive(Default)]
pub struct Values {
    pub computed: Vec<Value>,
    /// For the id of a body's opening brace, its instantiations.
    pub instantiations: FxHashMap<u32, Vec<Bindings>>,
}

impl Values {
    pub(super) fn probe(tester: &Tester, tree: &Tree) -> Result<Self> {
        Self::at(tester, tree, if tree.tokens.len() <= MOST_TOKENS { sites(tree) } else { Vec::new() })
    }

    /// Only the instantiations of these definitions, each with its opening brace.
    pub(super) fn of_bodies(tester: &Tester, tree: &Tree, bodies: &[(&Item, usize)]) -> Result<Self> {
        let templates = bodies.iter().filter(|(item, _)| tree.is_templated(item));
        Self::at(tester, tree, templates.map(|(item, body)| Site::of_body(item, *body)).collect())
    }

    fn at(tester: &Tester, tree: &Tree, mut sites: Vec<Site>) -> Result<Self> {
        let mut values = Self::default();
        if sites.is_empty() {
            return Ok(values);
        }
        sites.sort_by_key(|site| site.probe_at);
        let files = tree.tokens.iter().positions(|token| token.kind == TokenKind::FileStart);
        let declarations = files.map(|at| Edit::write(at + 1..at + 1, DECLARATIONS));
        let probes = sites
            .iter()
            .enumerate()
            .map(|(index, site)| Edit::write(site.probe_at..site.probe_at, &probe(tree, site, index)));
        let tokens = Edit::all(declarations.chain(probes)).apply(&tree.tokens);
        let probes = (1..tokens.len()).filter(|&at| tokens[at].is(PROBE) && tokens[at - 1].is("::"));
        let by_position: FxHashMap<usize, usize> = probes.zip(0..).collect();
        let mut spellings = vec![Vec::new(); sites.len()];
        for (xref, positions) in tester.cross_reference(&tokens, "values")? {
            for record in xref.records.into_iter().filter(|record| record.event == Event::Reference) {
                let site = positions.get((record.line as usize).wrapping_sub(1)).and_then(|at| by_position.get(at));
                site.zip(record.probe).into_iter().for_each(|(&site, spelling)| spellings[site].push(spelling));
            }
        }
        for (site, spellings) in sites.iter().zip(spellings) {
            values.add(tree, site, &spellings);
        }
        Ok(values)
    }

    fn add(&mut self, tree: &Tree, site: &Site, spellings: &[Box<str>]) {
        let names = parameters(tree, site.scope).map(|(name, is_pack, _)| (tree.text(name), is_pack)).collect_vec();
        let namespaces = tree.namespaces_around(site.scope);
        let instances = spellings.iter().unique().filter_map(|text| Instance::parse(text, &names, &namespaces));
        let instances = instances.take(MOST_INSTANCES).collect_vec();
        let (first, last) = (tree.tokens[site.span.start].id, tree.tokens[site.span.end - 1].id);
        if site.span.is_empty() {
            self.instantiations.insert(first, instances.into_iter().map(|instance| instance.bindings).collect());
            return;
        }
        let present = &tree.tokens[site.span.clone()];
        let forms = shortest_forms(&instances, !site.is_base).into_iter();
        let changed = forms
            .take_while(|(text, _)| !text.iter().map(|token| &token.text).eq(present.iter().map(|token| &token.text)));
        self.computed.extend(changed.map(|(text, always_holds)| Value { first, last, text, always_holds }));
    }
}

/// The named type and value parameters in scope: the name's position, whether it is a pack, and whether a type.
fn parameters<'a>(tree: &'a Tree, scope: &'a Item) -> impl Iterator<Item = (usize, bool, bool)> {
    let all = tree.ancestry(scope).flat_map(|item| tree.template_headers(item)).flat_map(|open| tree.parameters(open));
    all.filter_map(|Parameter { declaration, name, .. }| {
        let first = tree.text(declaration.start);
        let is_pack = tree.has(declaration.clone(), "...");
        let is_type = matches!(first, "class" | "typename") && declaration.len() == 2 + usize::from(is_pack);
        (first != "template").then_some((name?, is_pack, is_type))
    })
}

fn probe(tree: &Tree, site: &Site, index: usize) -> String {
    let as_type = |text: &str| format!("decltype(::ciccada_is<{text}>())");
    let argument = |(name, is_pack, is_type)| {
        let one = if is_type { tree.text(name).to_owned() } else { as_type(tree.text(name)) };
        if is_pack { format!("::ciccada_types<{one}...>") } else { one }
    };
    let arguments = parameters(tree, site.scope).map(argument).collect_vec();
    let is_qualified = site.is_base && tree.has(site.span.clone(), "::") && tree.text(site.span.start) != "decltype";
    let text = spell(&tree.tokens[site.span.clone()]);
    let subject = match text.as_str() {
        "" => format!("sizeof(::ciccada_types<{}> *)", arguments.join(", ")),
        _ if is_qualified => format!("typename {text}"),
        _ if site.span.clone().any(|at| tree.text(at) == ">" && tree.opener(at).is_none()) => format!("({text})"),
        _ => text,
    };
    format!("using ciccada_{index} = ::{PROBE}<{}>;", [as_type(&subject)].iter().chain(&arguments).join(", "))
}
