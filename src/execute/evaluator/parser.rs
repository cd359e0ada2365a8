//! Reads a module's declarations, and each function's statements as tokens.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::decoder::{Body, Statement, Symbol, Symbols, literal};
use super::memory::{self, Byte, FUNCTIONS, MOST_BYTES, MOST_REGIONS, Region, Space};
use super::module::{Module, Slot};
use super::value::{Type, Value};
use super::{Evaluation, GaveUp};
use crate::syntax::{Language, TokenKind, pieces};

const LINKAGES: [&str; 4] = [".visible", ".weak", ".extern", ".common"];
const MOST_STATIC_BYTES: usize = 16 << 20;

pub fn parse(text: &str) -> Evaluation<Module> {
    let is_code = |(kind, _): &(TokenKind, &str)| !matches!(kind, TokenKind::Space | TokenKind::Directive);
    let mut tokens = pieces(text, Language::Ptx).filter(is_code).map(|(_, text)| text);
    // Debugging sections come last, and are most of a module that has them.
    let tokens = tokens.by_ref().take_while(|token| *token != ".section").collect_vec();
    let mut parser = Parser { rest: &tokens, module: Module::default(), globals: FxHashMap::default() };
    while let Some(first) = parser.rest.first() {
        parser.item().ok_or_else(|| GaveUp::Unknown(format!("a declaration that begins with {first}")))?;
    }
    Ok(parser.module)
}

struct Parser<'a> {
    rest: &'a [&'a str],
    module: Module,
    globals: Symbols<'a>,
}

struct Variable<'a> {
    name: &'a str,
    element: Type,
    alignment: usize,
    bytes: usize,
    initializer: &'a [&'a str],
}

impl<'a> Variable<'a> {
    /// From what follows the state space.
    fn parse(mut tokens: &'a [&'a str]) -> Option<Self> {
        let (mut element, mut alignment) = (None, 1);
        let name = loop {
            tokens = match tokens {
                [".align", number, rest @ ..] => {
                    alignment = number.parse().ok().filter(|bytes: &usize| bytes.is_power_of_two())?;
                    rest
                }
                [".attribute", "(", _, ")", rest @ ..] => rest,
                // What follows is said of the memory that a parameter points to.
                [".ptr", .., name] => {
                    tokens = &[];
                    break name;
                }
                [word, rest @ ..] if element.is_none() => {
                    element = Some(Type::parse(word.strip_prefix('.')?)?);
                    rest
                }
                [name, rest @ ..] => {
                    tokens = rest;
                    break name;
                }
                [] => return None,
            };
        };
        let element = element?;
        let mut bytes = element.bytes();
        while let ["[", count, "]", rest @ ..] = tokens {
            bytes = bytes.checked_mul(count.parse().ok()?)?;
            tokens = rest;
        }
        let initializer = if tokens.is_empty() { tokens } else { tokens.strip_prefix(&["="])? };
        let alignment = alignment.max(element.bytes());
        (bytes.max(alignment) <= MOST_BYTES).then_some(Self { name, element, alignment, bytes, initializer })
    }
}

impl<'a> Parser<'a> {
    fn next(&mut self) -> Option<&'a str> {
        self.rest.split_off_first().copied()
    }

    fn eat(&mut self, token: &str) -> bool {
        self.rest.first() == Some(&token) && self.next().is_some()
    }

    /// Also passes `end`.
    fn until(&mut self, end: &str) -> Option<&'a [&'a str]> {
        let (before, after) = self.rest.split_at(self.rest.iter().position(|token| *token == end)?);
        self.rest = &after[1..];
        Some(before)
    }

    fn item(&mut self) -> Option<()> {
        match self.next()? {
            linkage if LINKAGES.contains(&linkage) => Some(()),
            ".entry" => self.function(true),
            ".func" => self.function(false),
            ".pragma" | ".alias" => self.until(";").map(drop),
            space => {
                let (space, tokens) = (Space::parse(space.strip_prefix('.')?)?, self.until(";")?);
                // One that cannot be read stays undeclared, which matters only to code that uses it.
                let variable = self.variable(space, tokens);
                self.globals.extend(variable);
                Some(())
            }
        }
    }

    fn variable(&mut self, space: Space, tokens: &'a [&'a str]) -> Option<(&'a str, Symbol<'a>)> {
        let Variable { name, element, alignment, bytes, initializer } = Variable::parse(tokens)?;
        let variables = &self.module.variables;
        let total: usize = variables.iter().map(|variable| variable.bytes.len()).sum();
        if variables.len() >= MOST_REGIONS || total > MOST_STATIC_BYTES || space == Space::Local {
            return None;
        }
        let mut bytes = vec![if space == Space::Shared { Byte::UNSET } else { Byte::ZERO }; bytes];
        let list = initializer.strip_prefix(&["{"]).and_then(|list| list.strip_suffix(&["}"])).unwrap_or(initializer);
        let values = list.split(|token| *token == ",").filter(|value| !value.is_empty());
        for (bytes, value) in bytes.chunks_mut(element.bytes()).zip(values) {
            memory::write(bytes, Value::from(self.initial_value(value, element)?));
        }
        let symbol = Symbol::Variable(space, memory::address_of(variables.len()));
        self.module.variables.push(Region { space, alignment, is_writable: space != Space::Const, bytes });
        Some((name, symbol))
    }

    fn initial_value(&self, tokens: &[&str], element: Type) -> Option<u64> {
        let address = |name: &str, is_generic: bool| match self.globals.get(name)? {
            Symbol::Variable(space, address) => Some(address + if is_generic { space.window() } else { 0 }),
            Symbol::Function(index) => Some(FUNCTIONS + *index as u64),
            _ => None,
        };
        match tokens {
            [base @ .., "+", offset] => {
                Some(self.initial_value(base.get(..4).unwrap_or(base), element)?.wrapping_add(offset.parse().ok()?))
            }
            ["generic", "(", name, ")"] => address(name, true),
            [name] if self.globals.contains_key(name) => address(name, false),
            _ => literal(tokens, Some(element)),
        }
    }

    fn parameters(&mut self, body: &mut Body<'a>) -> Option<Vec<Slot>> {
        let list = if self.eat("(") { self.until(")")? } else { &[] };
        let declarations = list.split(|token| *token == ",").filter(|declaration| !declaration.is_empty());
        declarations.map(|declaration| local(body, declaration.strip_prefix(&[".param"])?)).collect()
    }

    fn function(&mut self, is_kernel: bool) -> Option<()> {
        let mut body = Body::new();
        body.function.results = self.parameters(&mut body)?;
        let name = self.next()?;
        body.function.parameters = self.parameters(&mut body)?;
        let functions = &mut self.module.functions;
        let Symbol::Function(index) = *self.globals.entry(name).or_insert(Symbol::Function(functions.len())) else {
            return None;
        };
        functions.resize_with(functions.len().max(index + 1), || None);
        loop {
            match self.next()? {
                ";" => return Some(()),
                "{" => break,
                _ => {}
            }
        }
        self.block(&mut body)?;
        self.module.functions[index] = Some(body.decode(&self.globals));
        self.module.kernels.extend(is_kernel.then(|| (name.to_owned(), index)));
        Some(())
    }

    /// Up to the brace that closes the function.
    fn block(&mut self, body: &mut Body<'a>) -> Option<()> {
        loop {
            match self.next()? {
                "{" => body.open_scope()?,
                "}" if body.close_scope() => {}
                "}" => return Some(()),
                ".pragma" => drop(self.until(";")?),
                ".reg" => registers(body, self.until(";")?)?,
                ".local" | ".param" => _ = local(body, self.until(";")?)?,
                ".shared" => {
                    let tokens = self.until(";")?;
                    let (name, symbol) = self.variable(Space::Shared, tokens)?;
                    body.declare(name, symbol);
                }
                label if self.eat(":") => {
                    let symbol = if self.eat(".branchtargets") {
                        Symbol::Targets(self.until(";")?)
                    } else if self.eat(".callprototype") || self.eat(".calltargets") {
                        self.until(";")?;
                        continue;
                    } else {
                        Symbol::Label(body.statements.len())
                    };
                    body.declare(label, symbol);
                }
                first => {
                    let guard = if first == "@" { Some((self.eat("!"), self.next()?)) } else { None };
                    let opcode = if guard.is_some() { self.next()? } else { first };
                    body.statements.push(Statement { scope: body.scope, guard, opcode, operands: self.until(";")? });
                }
            }
        }
    }
}

/// Declares a variable of the frame.
fn local<'a>(body: &mut Body<'a>, tokens: &'a [&'a str]) -> Option<Slot> {
    let (variable, function) = (Variable::parse(tokens)?, &mut body.function);
    let start = function.frame_bytes.next_multiple_of(variable.alignment);
    function.frame_bytes = start + variable.bytes;
    function.frame_alignment = function.frame_alignment.max(variable.alignment);
    let slot = start..function.frame_bytes;
    body.declare(variable.name, Symbol::Frame(slot.clone()));
    Some(slot)
}

fn registers<'a>(body: &mut Body<'a>, tokens: &'a [&'a str]) -> Option<()> {
    let (of_type, names) = tokens.split_first()?;
    // Those of other types stay undeclared.
    let Some(width) = Type::parse(of_type.strip_prefix('.')?).map(Type::width) else { return Some(()) };
    for name in names.split(|token| *token == ",") {
        match name {
            [name] => body.declare(name, Symbol::Register { width }),
            [prefix, "<", count, ">"] => body.declare_numbered(prefix, count.parse().ok()?, width),
            _ => return None,
        }
    }
    Some(())
}
