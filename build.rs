fn main() {
    // They are embedded in the binary, and cargo does not see files that are added to them.
    println!("cargo::rerun-if-changed=grammars");
    println!("cargo::rerun-if-changed=corpus");
    println!("cargo::rerun-if-changed=templates");
}
