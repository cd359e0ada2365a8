//! Writes fresh kernels that reach one function directly, so that its callers can fall away.

use itertools::Itertools;

use crate::minimize::edit::{Edit, substitute};
use crate::minimize::values::Bindings;
use crate::syntax::{Item, ItemKind, Language, Span, Token, Tree, lex_cpp, spell, words};

pub(super) fn is_device_function(tree: &Tree, function: &Item) -> bool {
    !function.is_local && ["__device__", "constexpr"].iter().any(|word| tree.has(function.prefix(), word))
}

/// A lambda's type has no name, so an entry uses this in its place.
pub(super) const STAND_IN_LAMBDA: &str = "struct ciccada_lambda { template <class... T> __host__ __device__ constexpr bool operator()(T...) const { return 0; } };";

/// The compiler spells that type as `lambda [](int)->bool`.
fn without_lambdas(argument: &[Token]) -> Vec<Token> {
    let tree = Tree::new(argument.to_vec(), Language::Lists);
    let lambda = |&at: &usize| {
        let is_end = |&at: &usize| tree.text(at) == "," || tree.opener(at).is_some();
        Edit::write(at..tree.top_level(at..argument.len()).find(is_end).unwrap_or(argument.len()), " ::ciccada_lambda")
    };
    Edit::all(tree.occurrences("lambda").iter().filter(|&&at| tree.text(at + 1) == "[").map(lambda)).apply(argument)
}

/// A function or a class, with the template arguments of one of its instantiations.
pub(super) struct Entry<'a> {
    tree: &'a Tree,
    function: &'a Item,
    parameters: usize,
    bindings: Vec<(String, String)>,
    /// Its class, with that class's template arguments.
    owner: Option<String>,
    /// Names the kernel, its helper and its result apart from those of earlier entries.
    suffix: String,
}

impl<'a> Entry<'a> {
    /// A template has no entry without an `instantiation`.
    pub fn new(tree: &'a Tree, function: &'a Item, instantiation: Option<&Bindings>) -> Option<Self> {
        function.name().filter(|&name| tree.before(name) != "~")?;
        let bindings = match instantiation {
            Some(bindings) => bindings
                .iter()
                .map(|binding| (binding.name.clone(), spell(&without_lambdas(&binding.argument))))
                .collect(),
            None if tree.is_templated(function) => return None,
            None => Vec::new(),
        };
        let mut entry = Self {
            tree,
            function,
            parameters: function.parameters.or(function.body)?,
            bindings,
            owner: None,
            suffix: tree.tokens.len().to_string(),
        };
        let classes = tree.ancestry(function).skip(1).take_while(|outer| outer.kind == ItemKind::Class).collect_vec();
        let outside = tree.name_start(function.name()?)..function.name()?.saturating_sub(1);
        entry.owner = match classes.is_empty() {
            true => tree.is_qualified(function).then(|| entry.bound(outside).replace("template ", "")),
            false => {
                Some(classes.iter().rev().map(|class| entry.class_name(class)).collect::<Option<Vec<_>>>()?.join("::"))
            }
        };
        Some(entry)
    }

    /// For entries that go into one text.
    pub fn numbered(self, number: usize) -> Self {
        Self { suffix: format!("{}_{number}", self.suffix), ..self }
    }

    /// Functions that call the function, or make an object of the class. For a failure `on_device`, only those that can run there.
    pub fn users(&self, on_device: bool) -> Vec<Vec<Token>> {
        let (tree, is_class) = (self.tree, self.function.kind == ItemKind::Class);
        let space = match on_device {
            false => "",
            true if !is_class && tree.has(self.function.prefix(), "__device__") => "__global__",
            // Such a function may use what is only for the host, where a kernel would be an error.
            true if is_class || is_device_function(tree, self.function) => "__host__ __device__",
            true => return Vec::new(),
        };
        let mut users = if is_class { self.constructors() } else { Vec::from_iter(self.callers().pop()) };
        for (index, user) in users.iter_mut().enumerate() {
            if let Some(at) = user.iter().position(|token| token.is("__global__")) {
                user.splice(at..=at, lex_cpp(&format!(" {space} ")));
            }
            let name =
                user.iter_mut().find(|token| token.text.starts_with("entry") && token.text.ends_with(&self.suffix));
            name.into_iter().for_each(|name| name.text = format!("{}_{index}", name.text).into());
        }
        users
    }

    fn constructors(&self) -> Vec<Vec<Token>> {
        let Some(name) = self.class_name(self.function) else { return Vec::new() };
        let name = self.owner.iter().chain([&name]).join("::");
        let bodies = ["sizeof *p;".to_owned(), format!("{name} object{{}};")];
        bodies
            .iter()
            .map(|body| self.placed(&format!("__global__ void entry{}({name} *p) {{ {body} }}", self.suffix)))
            .collect()
    }

    fn class_name(&self, class: &Item) -> Option<String> {
        let (tree, name) = (self.tree, class.name()?);
        if tree.opens(name + 1, "<") {
            return Some(self.bound(name..tree.after(name + 1)));
        }
        let argument = |at: Option<usize>| {
            self.bindings
                .iter()
                .find(|(parameter, _)| Some(parameter.as_str()) == at.map(|at| tree.text(at)))
                .map(|(_, argument)| argument)
        };
        let given = |open| {
            tree.parameters(open)
                .iter()
                .map_while(|parameter| argument(parameter.name))
                .filter(|text| !text.is_empty())
                .join(", ")
        };
        let arguments = class.template.map(given);
        Some(arguments.map_or(tree.text(name).into(), |arguments| format!("{}<{arguments}>", tree.text(name))))
    }

    /// The text of `span`, with arguments in place of template parameters and members' names spelled in full.
    fn bound(&self, span: Span) -> String {
        let tree = self.tree;
        let mut edits = self
            .bindings
            .iter()
            .map(|(name, argument)| substitute(tree, span.clone(), name, &lex_cpp(argument)))
            .collect_vec();
        edits.extend(
            span.clone()
                .filter(|&at| tree.text(at) == "..." && !self.bindings.is_empty())
                .map(|at| Edit::delete(at..at + 1)),
        );
        if let (Some(owner), Some(class)) = (&self.owner, tree.class_of(self.function)) {
            let is_plain = |at: usize| !matches!(tree.before(at), "::" | "." | "->") && !tree.opens(at + 1, "<");
            let shared = self.siblings().filter(|member| {
                !matches!(member.kind, ItemKind::Variable | ItemKind::Function) || tree.has(member.prefix(), "static")
            });
            for name in shared.filter_map(Item::name).chain(class.name()).map(|at| tree.text(at)).unique() {
                let full = if class.name().is_some_and(|at| tree.text(at) == name) {
                    owner.clone()
                } else {
                    format!("{owner}::{name}")
                };
                edits.extend(
                    tree.occurrences_in(name, span.clone())
                        .iter()
                        .filter(|&&at| is_plain(at))
                        .map(|&at| Edit::write(at..at + 1, &full)),
                );
            }
        }
        spell(&Edit::all(edits).apply_within(&tree.tokens, span))
    }

    fn siblings(&self) -> impl Iterator<Item = &'a Item> {
        let parent = self.function.parent.filter(|_| self.tree.class_of(self.function).is_some());
        self.tree.items.iter().filter(move |item| parent.is_some() && item.parent == parent)
    }

    /// The type of each parameter as a kernel can take it, with a name, and whether it was a reference.
    fn arguments(&self) -> Vec<(String, String, bool)> {
        let tree = self.tree;
        let parameters = tree.parameters(self.parameters).into_iter().enumerate();
        let arguments = parameters.map(|(index, parameter)| {
            let spelled = self.bound(parameter.declaration.start..parameter.name.unwrap_or(parameter.declaration.end));
            let plain = spelled.trim_end_matches(['&', ' ']);
            (
                plain.to_owned(),
                parameter.name.map_or(format!("p{index}"), |at| tree.text(at).into()),
                plain.len() < spelled.trim_end().len(),
            )
        });
        arguments.filter(|(spelled, ..)| !spelled.is_empty() && spelled != "void").collect()
    }

    /// At the end of the file, in the function's own namespace.
    fn placed(&self, text: &str) -> Vec<Token> {
        let namespaces = self
            .tree
            .ancestry(self.function)
            .filter(|outer| outer.kind == ItemKind::Namespace && !outer.names.is_empty());
        let heads = namespaces.map(|namespace| spell(&self.tree.tokens[self.tree.own_parts(namespace)[0].clone()]));
        lex_cpp(&heads.fold(text.to_owned(), |inner, head| format!("{head} {inner} }}")))
    }

    fn result(&self) -> String {
        self.bound(self.tree.declared_type(self.function))
    }

    /// A kernel that calls `callee` with values that the compiler cannot know, and keeps the result.
    fn kernel(&self, callee: &str, first_parameters: &[String], arguments: &[(String, String, bool)]) -> String {
        let out = format!("out{}", self.suffix);
        let declared = arguments
            .iter()
            .map(|(spelled, name, is_reference)| format!("{spelled} {}{name}", if *is_reference { "*" } else { "" }));
        let parameters = first_parameters.iter().cloned().chain(declared).chain([format!("void *{out}")]).join(", ");
        let call = format!(
            "{callee}({})",
            arguments
                .iter()
                .map(|(_, name, is_reference)| format!("{}{name}", if *is_reference { "*" } else { "" }))
                .join(", ")
        );
        let body = match self.result().as_str() {
            "void" => format!("{call};"),
            "" => format!("(void){call};"),
            _ => format!("auto {out}_ = {call}; *(decltype({out}_) *){out} = {out}_;"),
        };
        format!("__global__ void entry{}({parameters}) {{ {body} }}", self.suffix)
    }

    /// Kernels that call the function where it is: on an unknown object, and on a fresh one.
    pub fn callers(&self) -> Vec<Vec<Token>> {
        let Some(name) = self.function.name() else { return Vec::new() };
        let (name, arguments) = (self.bound_name(name), self.arguments());
        let kernels = match &self.owner {
            Some(_) if self.tree.has(self.function.prefix(), "friend") => vec![self.kernel(&name, &[], &arguments)],
            Some(owner) if self.result().is_empty() && !name.starts_with("operator") => {
                vec![self.kernel(owner, &[], &arguments)]
            }
            Some(owner) => vec![
                self.kernel(&format!("{owner}{{}}.{name}"), &[], &arguments),
                self.kernel(&format!("self->{name}"), &[format!("{owner} *self")], &arguments),
            ],
            None => vec![self.kernel(&name, &[], &arguments)],
        };
        kernels.iter().map(|kernel| self.placed(kernel)).collect()
    }

    /// With the function's own template arguments, in case they cannot be deduced.
    fn bound_name(&self, name: usize) -> String {
        let tree = self.tree;
        let is_deduced = |at: &usize| !tree.occurrences_in(tree.text(*at), tree.group(self.parameters)).is_empty();
        let parameters = self
            .function
            .template
            .into_iter()
            .flat_map(|open| tree.parameters(open))
            .filter(|parameter| parameter.default.is_none());
        let names = parameters.filter_map(|parameter| parameter.name).collect_vec();
        let plain = spell(&tree.tokens[name..self.parameters]);
        if names.iter().all(is_deduced) {
            plain
        } else {
            format!("{plain}<{}>", names.iter().map(|&at| self.bound(at..at + 1)).join(", "))
        }
    }

    /// The function's body in a kernel, in a free function that a kernel calls, and in one that nothing calls.
    pub fn copies(&self) -> Vec<Vec<Token>> {
        let (tree, Some(open)) = (self.tree, self.function.body) else { return Vec::new() };
        let is_used_field = |field: &&Item| {
            let is_used = field.name().is_some_and(|at| {
                tree.occurrences_in(tree.text(at), tree.group(open)).iter().any(|&at| tree.before(at) != ".")
            });
            field.kind == ItemKind::Variable && !tree.has(field.prefix(), "static") && is_used
        };
        let fields = self.siblings().filter(is_used_field).filter_map(|field| {
            Some((self.bound(tree.declared_type(field)), tree.text(field.name()?).to_owned(), false))
        });
        let arguments = fields.chain(self.arguments()).collect_vec();
        let declared = arguments
            .iter()
            .map(|(spelled, name, is_reference)| format!("{spelled} {}{name}", if *is_reference { "&" } else { "" }))
            .join(", ");
        let body = self.bound(tree.group(open)).replace("this->", "");
        let result = Some(self.result()).filter(|result| !result.is_empty()).unwrap_or("void".into());
        let is_kept = |&at: &usize| {
            words::is_execution_space(tree.text(at)) || matches!(tree.text(at), "constexpr" | "__noinline__")
        };
        let specifiers = tree.top_level(self.function.prefix()).filter(is_kept).map(|at| tree.text(at)).join(" ");
        let helper = format!("copy{}", self.suffix);
        let free = format!("{specifiers} {result} {helper}({declared}) {body}");
        let mut copies = Vec::new();
        if is_device_function(tree, self.function) {
            let is_void = result == "void";
            let parameters =
                [declared.replace('&', ""), if is_void { String::new() } else { format!("{result} *result") }];
            let stored = Tree::new(lex_cpp(&body), Language::Text);
            let stored = if is_void {
                stored.tokens.clone()
            } else {
                substitute(&stored, 0..stored.tokens.len(), "return", &lex_cpp("*result =")).apply(&stored.tokens)
            };
            copies.push(format!(
                "__global__ void {helper}({}) {}",
                parameters.iter().filter(|part| !part.is_empty()).join(", "),
                spell(&stored)
            ));
            copies.push(format!("{free} {}", self.kernel(&helper, &[], &arguments)));
        }
        let original = &tree.tokens[self.function.head..tree.after(open)];
        copies.iter().chain([&free]).map(|text| with_origins_of(original, self.placed(text))).collect()
    }
}

/// A copy that was made by way of text gets the origins of the tokens that it has in common with its original.
fn with_origins_of(original: &[Token], mut copy: Vec<Token>) -> Vec<Token> {
    let [old, new] = [original, &copy].map(|tokens| tokens.iter().map(|token| token.text.clone()).collect_vec());
    for operation in similar::capture_diff_slices(similar::Algorithm::Myers, &old, &new) {
        if operation.tag() == similar::DiffTag::Equal {
            operation
                .old_range()
                .zip(operation.new_range())
                .for_each(|(old, new)| copy[new].origin = original[old].origin);
        }
    }
    copy
}
