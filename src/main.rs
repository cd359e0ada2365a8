/// glibc's keeps some 100 MB in each of up to eight arenas a core, once a job has read nvcc's headers there.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    ciccada::cli::main()
}
