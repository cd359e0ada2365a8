//! Finds the first launch that gives another result, and writes a `main` that makes only that launch.
//!
//! A test of a whole program takes seconds, and most of its text is containers and the code that fills them.

use std::fmt::Write;

use anyhow::Result;
use itertools::Itertools;
use serde::Deserialize;

use super::builds::{Built, applied};
use crate::failure::{Compiler, Input};
use crate::nvcc::Recipe;
use crate::process::{Workspace, join};
use crate::syntax::{Language, Span, Tree, lex_cpp, spell};
use crate::verdict::Reference;

const RECORDER: &str = include_str!("recorder.cpp");
const WRAPPED: [&str; 5] = [
    "cudaLaunchKernel",
    "cudaLaunchKernel_ptsz",
    "__cudaLaunchKernel",
    "__cudaLaunchKernel_ptsz",
    "cudaGetFuncBySymbol",
];
const NUMBERS: [(&str, Number); 14] = [
    ("bool", Number::Unsigned(1)),
    ("char", Number::Signed(1)),
    ("signed char", Number::Signed(1)),
    ("unsigned char", Number::Unsigned(1)),
    ("short", Number::Signed(2)),
    ("unsigned short", Number::Unsigned(2)),
    ("int", Number::Signed(4)),
    ("unsigned int", Number::Unsigned(4)),
    ("long", Number::Signed(8)),
    ("unsigned long", Number::Unsigned(8)),
    ("long long", Number::Signed(8)),
    ("unsigned long long", Number::Unsigned(8)),
    ("float", Number::Float(4)),
    ("double", Number::Float(8)),
];

#[derive(Deserialize)]
struct Launch {
    symbol: String,
    grid: [u32; 3],
    block: [u32; 3],
    shared: usize,
    parameters: Vec<Parameter>,
    buffers: Vec<Buffer>,
}

#[derive(Deserialize)]
struct Parameter {
    bytes: Vec<u8>,
    /// The buffer that it points into, and how far.
    target: Option<(usize, usize)>,
}

/// Its contents are `None` if it is too large.
#[derive(Deserialize)]
struct Buffer {
    before: Option<Vec<u8>>,
    after: Option<Vec<u8>>,
}

/// With its size in bytes.
#[derive(Clone, Copy)]
enum Number {
    Signed(usize),
    Unsigned(usize),
    Float(usize),
}

impl Number {
    fn named(name: &str) -> Option<Self> {
        NUMBERS.iter().find(|(own, _)| *own == name).map(|(_, number)| *number)
    }

    fn size(self) -> usize {
        let (Self::Signed(size) | Self::Unsigned(size) | Self::Float(size)) = self;
        size
    }

    /// `None` for a value that no literal has.
    fn literal(self, bytes: &[u8]) -> Option<String> {
        let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        let spare = 64usize.checked_sub(8 * bytes.len()).filter(|&spare| spare < 64)?;
        match self {
            Self::Signed(_) => {
                Some((bits << spare) as i64 >> spare).filter(|&value| value != i64::MIN).map(|value| value.to_string())
            }
            Self::Unsigned(_) => Some(format!("{bits}{}", if bits > i32::MAX as u64 { "u" } else { "" })),
            Self::Float(4) => {
                Some(f32::from_bits(bits as u32)).filter(|value| value.is_finite()).map(|value| format!("{value:?}f"))
            }
            Self::Float(_) => {
                Some(f64::from_bits(bits)).filter(|value| value.is_finite()).map(|value| format!("{value:?}"))
            }
        }
    }

    /// How `printf` shows it exactly.
    fn format(self) -> &'static str {
        match self {
            Self::Float(_) => "%a",
            _ if self.size() == 8 => "%ld",
            _ => "%d",
        }
    }
}

/// `None` if no launch differs, or if the first that does has a parameter that cannot be written down.
pub fn main_for_wrong_launch(compiler: Compiler, input: Input, reference: &Reference) -> Result<Option<String>> {
    let (believed_compiler, believed) = applied(compiler, input.recipe, reference)?;
    let (own, expected) =
        join(compiler.jobs, || launches(compiler, input), || launches(believed_compiler, input.under(&believed)))?;
    let wrong_buffer = |(own, expected): (&Launch, &Launch)| {
        own.buffers.iter().zip(&expected.buffers).position(|(own, expected)| own.after != expected.after)
    };
    let wrong = own.iter().zip(&expected).find_map(|pair| Some((pair.1, wrong_buffer(pair)?)));
    tracing::debug!("{} launches; the first wrong one is {:?}", own.len(), wrong.map(|(launch, _)| &launch.symbol));
    Ok(wrong.and_then(|(launch, buffer)| launch.main(buffer)))
}

fn launches(compiler: Compiler, input: Input) -> Result<Vec<Launch>> {
    let workspace = Workspace::new()?;
    workspace.write("recorder.cpp", RECORDER)?;
    let wraps = WRAPPED.iter().flat_map(|name| ["-Xlinker".to_owned(), format!("--wrap={name}")]);
    let added = wraps.chain(["-ldl".into(), workspace.path().join("recorder.cpp").to_string_lossy().into_owned()]);
    let mut recipe: Recipe = input.recipe.clone();
    let link = recipe.steps.pop().unwrap_or_default().with(added);
    recipe.steps.push(link);
    let built = Built::of(compiler.real(), input.under(&recipe))?;
    let text = std::fs::read_to_string(built.program.folder().join("launches")).unwrap_or_default();
    Ok(text.lines().map_while(|line| serde_json::from_str(line).ok()).collect())
}

/// The kernel's name with its scopes and template arguments, and the types of its parameters.
fn signature(symbol: &str) -> Option<(String, Vec<String>)> {
    let options = cpp_demangle::DemangleOptions::new().no_return_type();
    let text = cpp_demangle::Symbol::new(symbol).ok()?.demangle_with_options(&options).ok()?;
    let tree = Tree::new(lex_cpp(&text.replace("(anonymous namespace)::", "")), Language::Cpp);
    let open = (0..tree.tokens.len()).find(|&at| tree.text(at) == "(" && tree.group(at).end >= tree.tokens.len())?;
    let type_of = |span: Span| {
        let tokens = tree.tokens[span].iter().filter(|token| !token.is("restrict"));
        let depths = tokens.scan(0, |depth, token| {
            *depth += i32::from(token.is("<")) - i32::from(token.is(">"));
            Some((*depth, token))
        });
        let unqualified =
            depths.filter(|(depth, token)| *depth > 0 || !token.is("const")).map(|(_, token)| token.clone());
        spell(&unqualified.collect_vec()).trim().to_owned()
    };
    let types = tree.parameters(open).into_iter().map(|parameter| type_of(parameter.declaration)).collect();
    Some((spell(&tree.tokens[..open]).trim().to_owned(), types))
}

impl Launch {
    /// It prints the buffer with the index `shown`.
    fn main(&self, shown: usize) -> Option<String> {
        let (name, types) = signature(&self.symbol).filter(|(_, types)| types.len() == self.parameters.len())?;
        let (mut data, mut copies, mut printing) = (String::new(), String::new(), String::new());
        let mut pointees = Vec::new();
        for (index, buffer) in self.buffers.iter().enumerate() {
            let bytes = buffer.before.as_ref()?;
            let user = self.parameters.iter().position(|one| one.target.is_some_and(|(target, _)| target == index))?;
            let pointee = types[user].strip_suffix('*')?.trim();
            let (element, number, literals) = [pointee, "int", "unsigned char"].into_iter().find_map(|element| {
                let number = Number::named(element).filter(|number| bytes.len() % number.size() == 0)?;
                let used = bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last / number.size() + 1);
                let literals = bytes.chunks(number.size()).take(used).map(|bytes| number.literal(bytes));
                Some((element, number, literals.collect::<Option<Vec<_>>>()?))
            })?;
            let (size, count) = (bytes.len(), bytes.len() / number.size());
            let (host, device) = (format!("on_host_{index}"), format!("on_device_{index}"));
            writeln!(data, "{element} {host}[{count}] {{{}}};", literals.join(", ")).ok()?;
            writeln!(copies, "{pointee} *{device}; cudaMalloc(&{device}, {size});").ok()?;
            writeln!(copies, "cudaMemcpy({device}, {host}, {size}, cudaMemcpyDefault);").ok()?;
            if index == shown {
                writeln!(printing, "cudaMemcpy({host}, {device}, {size}, cudaMemcpyDefault);").ok()?;
                writeln!(printing, r#"for (int i = 0; i < {count}; i++) printf("{}\n", {host}[i]);"#, number.format())
                    .ok()?;
            }
            pointees.push(pointee);
        }
        let argument = |(parameter, own_type): (&Parameter, &String)| match (parameter.target, Number::named(own_type))
        {
            (Some((index, 0)), _) if own_type.starts_with(pointees[index]) => Some(format!("on_device_{index}")),
            (Some((index, offset)), _) => Some(format!("({own_type}) ((char *) on_device_{index} + {offset})")),
            (None, Some(number)) => number.literal(&parameter.bytes),
            (None, None) if parameter.bytes.iter().all(|&byte| byte == 0) => Some("{}".into()),
            // An enumeration. For a class, the case does not compile, and is given up.
            (None, None) => Some(format!("({own_type}) {}", Number::Signed(0).literal(&parameter.bytes)?)),
        };
        let arguments = self.parameters.iter().zip(&types).map(argument).collect::<Option<Vec<_>>>()?.join(", ");
        let shape = |size: [u32; 3]| match size {
            [x, 1, 1] => x.to_string(),
            [x, y, z] => format!("dim3({x}, {y}, {z})"),
        };
        let shared = (self.shared > 0).then(|| self.shared.to_string());
        let configuration = [shape(self.grid), shape(self.block)].into_iter().chain(shared).join(", ");
        Some(format!(
            "#include <cstdio>\n{data}int main() {{\n{copies}{name}<<<{configuration}>>>({arguments});\n{printing}}}\n"
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_launch_is_written_with_its_types_and_data() {
        let record = r#"{"symbol":"_ZN1n1kILi2EEEvPKsPNS_1MEfs","grid":[2,3,1],"block":[64,1,1],"shared":0,
            "parameters":[{"bytes":[1,0,0,0,0,0,0,0],"target":[0,0]},{"bytes":[9,0,0,0,0,0,0,0],"target":[1,4]},
                {"bytes":[0,0,192,63]},{"bytes":[254,255]}],
            "buffers":[{"before":[7,0,0,128,0,0],"after":null},{"before":[0,0,0,0,0,0,0,0],"after":null}]}"#;
        let main = serde_json::from_str::<Launch>(record).unwrap().main(1).unwrap().replace(' ', "");
        for line in [
            "shorton_host_0[3]{7,-32768};",
            "inton_host_1[2]{};",
            "n::M*on_device_1;cudaMalloc(&on_device_1,8);",
            "n::k<2><<<dim3(2,3,1),64>>>(on_device_0,(n::M*)((char*)on_device_1+4),1.5f,-2);",
            r#"for(inti=0;i<2;i++)printf("%d\n",on_host_1[i]);"#,
        ] {
            assert!(main.contains(line), "{line} is not in {main}");
        }
    }
}
