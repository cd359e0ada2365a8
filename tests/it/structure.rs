use crate::support::repository;

#[test]
fn a_module_imports_only_from_those_before_it() {
    let library = std::fs::read_to_string(repository().join("src/lib.rs")).unwrap();
    let order: Vec<&str> =
        library.lines().filter_map(|line| line.strip_prefix("pub mod ")?.strip_suffix(';')).collect();
    assert!(order.contains(&"cli"));
    for (position, module) in order.iter().enumerate() {
        for file in walkdir::WalkDir::new(repository().join("src").join(module))
            .into_iter()
            .flatten()
            .filter(|entry| entry.file_type().is_file())
        {
            let text = std::fs::read_to_string(file.path()).unwrap();
            let later = order[position + 1..].iter().find(|later| text.contains(&format!("crate::{later}")));
            assert_eq!(later, None, "{}", file.path().display());
        }
    }
}
