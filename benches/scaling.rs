//! The minimizer's own time on preprocessed text of two sizes, with an oracle that costs nothing.
//!
//! Usage: `cargo bench --bench scaling`

use anyhow::Result;
use ciccada::minimize::{Reducer, Silent, tokens_of};
use ciccada::nvcc::{Arguments, Driver};
use ciccada::process::{Runner, Workspace, cpu_time};
use ciccada::syntax::{Language, Preprocessed, Source, print};
use ciccada::verdict::Stage;

fn main() -> Result<()> {
    let (workspace, toolkit) = (Workspace::new()?, ciccada::toolkit::find(None)?);
    workspace.write("a.cu", "#include <map>\n#include <string>\n#include <vector>\n")?;
    let headers = Driver { toolkit: &toolkit, runner: &Runner::default() }.preprocess(
        &Arguments::parse(["a.cu"]),
        "a.cu",
        Stage::Cicc,
        workspace.path(),
    )?;
    let library = print(&Preprocessed::parse(&headers, |_| false).body, Language::Cpp);
    for copies in [1, 10] {
        // Each copy has names of its own, as another library would.
        let text: String = (0..copies)
            .map(|copy| format!("namespace n{copy} {{ {} }}\n", library.replace("_M_", &format!("_M{copy}_"))))
            .collect();
        let source = Source::new("a.cu", text + "int needle() { return sizeof(n0::std::map<int, int>); }");
        let oracle =
            |sources: &[Source]| sources[0].text.contains("needle") && sources[0].text.contains("_M0_insert_unique");
        let before = cpu_time();
        let tokens = tokens_of(&[source]);
        let (size, mut reducer) = (tokens.len(), Reducer::new(tokens, &oracle, &Silent, 1)?);
        reducer.run()?;
        println!(
            "{size} tokens: {:.2} CPU seconds, {} tests",
            (cpu_time() - before).as_secs_f64(),
            reducer.oracle_calls()
        );
    }
    Ok(())
}
