fn main() {
    let [system, processor] =
        ["OS", "ARCH"].map(|part| std::env::var(format!("CARGO_CFG_TARGET_{part}")).unwrap_or_default());
    if (system.as_str(), processor.as_str()) != ("linux", "x86_64") {
        println!(
            "cargo::error=ciccada traces compilers in a way that works only on Linux on x86-64, and this is {system} on {processor}"
        );
    }
    // They are embedded in the binary, and cargo does not see files that are added to them.
    println!("cargo::rerun-if-changed=grammars");
    println!("cargo::rerun-if-changed=corpus");
    println!("cargo::rerun-if-changed=templates");
}
