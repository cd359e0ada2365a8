//! A user's command line, with an options file, and the plan that `nvcc --dryrun` prints.

#![no_main]

use std::sync::LazyLock;

use ciccada::nvcc::{Arguments, Plan, UserCommand};
use ciccada::process::Workspace;
use ciccada::toolkit::{Arch, Version};

static FOLDER: LazyLock<Workspace> = LazyLock::new(|| Workspace::new().expect("a scratch folder"));

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = (Plan::parse(text), text.parse::<Arch>(), text.parse::<Version>(), ciccada::campaign::parse_duration(text));
    let arguments = Arguments::parse(text.split(' '));
    assert_eq!(arguments.words().join(" "), text);
    for arch in arguments.architectures() {
        arguments.narrowed_to(arch).with_mode("-cubin");
    }
    // Without slashes, a command can name no file outside the folder.
    let text = text.replace('/', "");
    let (line, options) = text.split_once('\n').unwrap_or((&text, ""));
    FOLDER.write("a.cu", options).expect("room for a file");
    if let Ok(command) = UserCommand::parse(&[format!("nvcc a.cu {line}")], FOLDER.path()) {
        let _ = command.recipe(true).map(|recipe| recipe.with_outputs_in(FOLDER.path()));
    }
});
