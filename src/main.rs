fn main() -> std::process::ExitCode {
    ciccada::cli::main()
}
